package org.falconet;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** An ONNX model. It may be closed while its sessions live. */
public final class Model extends Resource {
  /** An input or an output, as the file declares it. */
  public static final class Value {
    public final String name;
    public final DType dtype;

    /** An open size is -1. It is empty if the file gives no shape. */
    public final long[] shape;

    private Value(String name, long[] type) {
      this.name = name;
      this.dtype = DType.values()[(int) type[0]];
      this.shape = Arrays.copyOfRange(type, 1, type.length);
    }
  }

  public final List<Value> inputs;
  public final List<Value> outputs;

  private Model(long handle) {
    super(handle);
    inputs = values(false);
    outputs = values(true);
  }

  public static Model open(String path) {
    return new Model(Native.openModel(Native.encode(path)));
  }

  /** Maps part of an open file, such as an asset in an APK. The descriptor may be closed after. */
  public static Model fromDescriptor(int descriptor, long offset, long length) {
    return new Model(Native.mapModel(descriptor, offset, length));
  }

  /** Keeps the remaining bytes of a direct buffer, without a copy. They must not change. */
  public static Model fromBuffer(ByteBuffer bytes) {
    return new Model(Native.readModel(bytes.slice()));
  }

  private List<Value> values(boolean areOutputs) {
    List<Value> values = new ArrayList<>();
    for (byte[] name; (name = Native.valueName(handle, areOutputs, values.size())) != null; ) {
      long[] type = Native.valueType(handle, areOutputs, values.size());
      values.add(new Value(Native.decode(name), type));
    }
    return Collections.unmodifiableList(values);
  }
}
