package org.falconet;

/**
 * Holds native memory until it is closed. A call that is under way on another thread finishes
 * first; any later one throws {@link IllegalStateException}. Closing twice does nothing.
 */
public abstract class Resource implements AutoCloseable {
  final long handle;

  Resource(long handle) {
    this.handle = handle;
  }

  static long handleOrZero(Resource resource) {
    return resource == null ? 0 : resource.handle;
  }

  @Override
  public final void close() {
    Native.close(handle);
  }
}
