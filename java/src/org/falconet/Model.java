package org.falconet;

import java.nio.ByteBuffer;
import java.util.List;

/** An ONNX model. It may be closed while its sessions live. */
public final class Model extends Resource {
  private Model(long handle) {
    super(handle);
  }

  /**
   * Sessions give the results of the model as it is now, whatever happens to the file. A call that
   * needs weights which its session has not yet read, and which have been overwritten, throws.
   */
  public static Model open(String path) {
    return open(path, new ModelOptions());
  }

  public static native Model open(String path, ModelOptions options);

  /** Opens part of an open file. The descriptor may be closed after. */
  public static Model fromDescriptor(int descriptor, long offset, long length) {
    return fromDescriptor(descriptor, offset, length, new ModelOptions());
  }

  public static native Model fromDescriptor(
      int descriptor, long offset, long length, ModelOptions options);

  /** Keeps the remaining bytes of a direct buffer, without a copy. They must not change. */
  public static Model fromBuffer(ByteBuffer bytes) {
    return fromBuffer(bytes, new ModelOptions());
  }

  public static native Model fromBuffer(ByteBuffer bytes, ModelOptions options);

  public native List<ValueInfo> inputs();

  public native List<ValueInfo> outputs();

  public native ModelMetadata metadata();
}
