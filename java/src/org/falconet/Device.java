package org.falconet;

/** Where tensors live and sessions run. */
public final class Device extends Resource {
  /**
   * @param name such as "cpu", "opencl" or "vulkan"
   * @param cacheDirectory where a GPU may keep its programs, or null for the default
   */
  public Device(String name, String cacheDirectory) {
    super(
        Native.openDevice(
            Native.encode(name), Native.encode(cacheDirectory == null ? "" : cacheDirectory)));
  }
}
