package org.falconet;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Decodes a detector's output, suppresses overlapping boxes, and maps the rest back. */
public final class Detector {
  public enum Head { YOLOX, YOLOV5, YOLOV8 }

  /** In the picture's own pixels. */
  public static final class Detection {
    public final float left;
    public final float top;
    public final float right;
    public final float bottom;
    public final float score;
    public final int label;

    /** An x, a y and a score for each. */
    public final float[] keypoints;

    private Detection(float[] values) {
      left = values[0];
      top = values[1];
      right = values[2];
      bottom = values[3];
      score = values[4];
      label = (int) values[5];
      keypoints = Arrays.copyOfRange(values, 6, values.length);
    }
  }

  public float minScore = 0.25f;

  /** Intersection over union within a class. */
  public float maxOverlap = 0.45f;

  /** How many keypoints follow the classes, as in YOLOv8-pose. */
  public int keypoints;

  /** How many other values come last, as in YOLOv8-seg. */
  public int extras;

  private final Head head;
  private final int inputWidth;
  private final int inputHeight;

  public Detector(Head head, int inputWidth, int inputHeight) {
    this.head = head;
    this.inputWidth = inputWidth;
    this.inputHeight = inputHeight;
  }

  /**
   * @param back what {@link Image#toTensor} gave for {@code image}
   * @return the best first
   */
  public List<Detection> detect(Tensor output, double[] back, Image image) {
    int[] sizes = {head.ordinal(), inputWidth,  inputHeight, keypoints,
                   extras,         image.width, image.height};
    float[] values = Native.detect(output.handle, sizes, new float[] {minScore, maxOverlap}, back);
    List<Detection> detections = new ArrayList<>();
    for (int first = 0, length = 6 + 3 * sizes[3]; first < values.length; first += length) {
      detections.add(new Detection(Arrays.copyOfRange(values, first, first + length)));
    }
    return detections;
  }
}
