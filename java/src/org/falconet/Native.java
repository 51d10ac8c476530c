package org.falconet;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The calls of java/native. Objects cross as handles, text as UTF-8, and choices as ordinals. */
final class Native {
  static {
    System.loadLibrary("falconet_jni");
  }

  private Native() {}

  static byte[] encode(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  static native void close(long handle);

  static native long openDevice(byte[] name, byte[] cacheDirectory);

  static native long openModel(byte[] path);

  static native long mapModel(int descriptor, long offset, long length);

  static native long readModel(ByteBuffer bytes);

  /** Null past the last. */
  static native byte[] valueName(long model, boolean isOutput, int index);

  /** The type, and then the shape. */
  static native long[] valueType(long model, boolean isOutput, int index);

  static native long createToken();

  static native void setToken(long token, boolean isCancelled);

  static native long createSession(long model, long device, int threads, int precision);

  static native long cloneSession(long session);

  static native void prepare(long session, long timeoutMillis, long token);

  static native void trim(long session);

  /** Gives a new handle for each output whose own is zero. */
  static native long[] run(
      long session,
      byte[][] inputNames,
      long[] inputs,
      byte[][] outputNames,
      long[] outputs,
      long timeoutMillis,
      long token);

  static native long wrap(ByteBuffer bytes, boolean isWritable, int dtype, long[] shape);

  static native long zeros(int dtype, long[] shape, long device);

  static native long view(long tensor, long offset, long[] shape, long[] strides);

  /** The type, and then the shape. */
  static native long[] tensorType(long tensor);

  static native void convert(long source, long destination, double scale, double shift);

  /**
   * Each of one or three planes has a row stride and a pixel stride. The image is its format, YUV
   * space, width and height. PictureOptions spells out the rest.
   */
  static native double[] toTensor(
      ByteBuffer[] planes, long[] strides, int[] image, long tensor, int[] choices, float[] levels);

  /** For each detection its box, score and label, and then its keypoints. */
  static native float[] detect(long output, int[] sizes, float[] limits, double[] back);
}
