package org.falconet;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Elements in a direct buffer, in the engine's own memory, or on a device. */
public final class Tensor extends Resource {
  Tensor(long handle) {
    super(handle);
  }

  /**
   * Shares the remaining bytes of a direct buffer, which hold the elements in row-major order and
   * in
   * {@link ByteOrder#nativeOrder}. The buffer outlives the tensor, so reading it is always safe.
   */
  public static Tensor wrap(ByteBuffer bytes, DType dtype, long... shape) {
    if (dtype.bytes > 1 && bytes.order() != ByteOrder.nativeOrder()) {
      throw new IllegalArgumentException("the buffer's order must be ByteOrder.nativeOrder()");
    }
    return new Tensor(Native.wrap(bytes.slice(), !bytes.isReadOnly(), dtype.ordinal(), shape));
  }

  /**
   * @param device null for the CPU
   */
  public static Tensor zeros(Device device, DType dtype, long... shape) {
    return new Tensor(Native.zeros(dtype.ordinal(), shape, handleOrZero(device)));
  }

  public DType dtype() {
    return DType.values()[(int) Native.tensorType(handle)[0]];
  }

  public long[] shape() {
    long[] type = Native.tensorType(handle);
    return Arrays.copyOfRange(type, 1, type.length);
  }

  /** Any elements of the memory behind this tensor. The offset and the strides count elements. */
  public Tensor view(long offset, long[] shape, long[] strides) {
    return new Tensor(Native.view(handle, offset, shape, strides));
  }

  /** Writes {@code x * scale + shift} in the destination's type. Integers round and saturate. */
  public void convertInto(Tensor destination, double scale, double shift) {
    Native.convert(handle, destination.handle, scale, shift);
  }

  /** A copy of the elements as floats, in row-major order. */
  public float[] toFloats() {
    long[] shape = shape();
    long count = 1;
    for (long extent : shape) {
      count *= extent;
    }
    if (count > Integer.MAX_VALUE / 4) {
      throw new IllegalStateException(count + " floats do not fit a buffer");
    }
    ByteBuffer bytes = ByteBuffer.allocateDirect(4 * (int) count).order(ByteOrder.nativeOrder());
    try (Tensor floats = wrap(bytes, DType.F32, shape)) {
      convertInto(floats, 1, 0);
    }
    float[] values = new float[(int) count];
    bytes.asFloatBuffer().get(values);
    return values;
  }
}
