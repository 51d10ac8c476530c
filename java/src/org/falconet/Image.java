package org.falconet;

import java.nio.ByteBuffer;

/** Pixels in the remaining bytes of direct buffers, which are not copied. Strides are in bytes. */
public final class Image {
  public enum Format { RGB, BGR, RGBA, BGRA, GREY }

  public enum YuvSpace { BT601_VIDEO, BT601_FULL, BT709_VIDEO, BT709_FULL }

  public final int width;
  public final int height;
  private final ByteBuffer[] planes;
  private final long[] strides;
  private final int format;
  private final int space;

  private Image(
      int width, int height, int format, int space, long[] strides, ByteBuffer... planes) {
    this.width = width;
    this.height = height;
    this.format = format;
    this.space = space;
    this.strides = strides;
    this.planes = new ByteBuffer[planes.length];
    for (int index = 0; index < planes.length; index++) {
      this.planes[index] = planes[index].slice();
    }
  }

  public static Image packed(
      ByteBuffer pixels, Format format, int width, int height, int rowStride) {
    int pixelStride = format == Format.GREY ? 1 : format.compareTo(Format.RGBA) < 0 ? 3 : 4;
    return new Image(
        width, height, format.ordinal(), 0, new long[] {rowStride, pixelStride}, pixels);
  }

  /** The three planes of Android's YUV_420_888, which also describe NV21, NV12 and I420. */
  public static Image yuv420(
      ByteBuffer y, ByteBuffer u, ByteBuffer v, int width, int height, int lumaRowStride,
      int chromaRowStride, int chromaPixelStride, YuvSpace space) {
    long[] strides = {lumaRowStride,    1, chromaRowStride, chromaPixelStride, chromaRowStride,
                      chromaPixelStride};
    return new Image(width, height, Format.GREY.ordinal(), space.ordinal(), strides, y, u, v);
  }

  /**
   * Samples and normalises the pixels into a tensor, in one pass.
   *
   * @return the 3x3 matrix, row by row, from the tensor's coordinates back to this image's
   */
  public double[] toTensor(Tensor tensor, PictureOptions options) {
    int[] image = {format, space, width, height};
    return Native.toTensor(
        planes, strides, image, tensor.handle, options.choices(), options.levels());
  }
}
