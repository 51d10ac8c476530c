package org.falconet;

/**
 * How a picture goes into a tensor: cropped, rotated, mirrored and fitted, in that order. An
 * element is {@code (pixel - mean) / deviation}, by the tensor's channels.
 */
public final class PictureOptions {
  public enum Fit { STRETCH, LETTERBOX, LETTERBOX_TOP_LEFT, CROP }

  public enum Sampling { NEAREST, BILINEAR, AREA }

  public enum Layout { AUTOMATIC, NCHW, NHWC }

  /** Left, top, width and height, or null for all of the picture. */
  public int[] crop;

  /** Degrees clockwise, a multiple of 90. */
  public int rotation;

  public boolean mirror;
  public Fit fit = Fit.STRETCH;
  public Sampling sampling = Sampling.BILINEAR;
  public Layout layout = Layout.AUTOMATIC;

  /** Whether the tensor has blue first. */
  public boolean bgr;

  public float[] mean = {0, 0, 0};

  /** Null means 255 for floats, and 1 for bytes. */
  public float[] deviation;

  public float[] padding = {114, 114, 114};

  /** Any crop comes last. */
  int[] choices() {
    int[] choices = new int[crop == null ? 6 : 10];
    choices[0] = rotation;
    choices[1] = mirror ? 1 : 0;
    choices[2] = fit.ordinal();
    choices[3] = sampling.ordinal();
    choices[4] = layout.ordinal();
    choices[5] = bgr ? 1 : 0;
    if (crop != null) {
      check(crop.length == 4, "crop takes four values");
      System.arraycopy(crop, 0, choices, 6, 4);
    }
    return choices;
  }

  /** Any deviation comes last. */
  float[] levels() {
    float[][] parts = {mean, padding, deviation};
    float[] levels = new float[deviation == null ? 6 : 9];
    for (int part = 0; part < levels.length / 3; part++) {
      check(parts[part].length == 3, "mean, deviation and padding take three values each");
      System.arraycopy(parts[part], 0, levels, 3 * part, 3);
    }
    return levels;
  }

  private static void check(boolean holds, String rule) {
    if (!holds) {
      throw new IllegalArgumentException(rule);
    }
  }
}
