package org.falconet;

import android.content.res.AssetManager;

/** What only a build for Android has. */
public final class Android {
  static {
    Native.load();
  }

  private Android() {}

  /**
   * Opens a model among an app's assets, without a copy unless the APK compresses it. External data
   * is found beside it.
   */
  public static native Model openAsset(AssetManager assets, String path);

  /** Sends the engine's messages to logcat under the tag "falconet", in place of any listener. */
  public static native void logToLogcat();
}
