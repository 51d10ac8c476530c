package org.falconet;

/** Stops the runs that are given it, from any thread. It stays set until it is reset. */
public final class CancelToken extends Resource {
  public CancelToken() {
    super(Native.createToken());
  }

  public void cancel() {
    Native.setToken(handle, true);
  }

  public void reset() {
    Native.setToken(handle, false);
  }
}
