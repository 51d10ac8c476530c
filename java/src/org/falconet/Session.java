package org.falconet;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Runs a model on a device. Calls from several threads take turns; a {@link #copy} serves another.
 */
public final class Session extends Resource {
  /** The narrowest arithmetic allowed. A device that lacks it computes wider. */
  public enum Precision { FP32, FP16, BF16 }

  public static final long NO_TIMEOUT = -1;

  private final List<Model.Value> outputs;

  public Session(Model model) {
    this(model, null, 0, Precision.FP32);
  }

  /**
   * @param device null for the CPU
   * @param threads the caller's included; zero takes as many as really help
   */
  public Session(Model model, Device device, int threads, Precision precision) {
    this(
        Native.createSession(model.handle, handleOrZero(device), threads, precision.ordinal()),
        model.outputs);
  }

  private Session(long handle, List<Model.Value> outputs) {
    super(handle);
    this.outputs = outputs;
  }

  /** Another session with the same options, which shares this one's packed weights. */
  public synchronized Session copy() {
    return new Session(Native.cloneSession(handle), outputs);
  }

  /** Plans and packs now rather than in the first run, for a model of fixed shapes. */
  public synchronized void prepare(long timeoutMillis, CancelToken cancel) {
    Native.prepare(handle, timeoutMillis, handleOrZero(cancel));
  }

  /** Hands back working memory. */
  public synchronized void trim() {
    Native.trim(handle);
  }

  /** Computes all outputs into new tensors, which the caller closes. */
  public Map<String, Tensor> run(Map<String, Tensor> inputs) {
    Map<String, Tensor> wanted = new LinkedHashMap<>();
    for (Model.Value output : outputs) {
      wanted.put(output.name, null);
    }
    return run(inputs, wanted, NO_TIMEOUT, null);
  }

  /**
   * Computes the named outputs.
   *
   * @param outputs for each, a tensor of its type and shape to fill, or null for a new one
   * @param cancel may be null
   * @return the tensors that were given and the new ones, by name
   */
  public synchronized Map<String, Tensor> run(
      Map<String, Tensor> inputs, Map<String, Tensor> outputs, long timeoutMillis,
      CancelToken cancel) {
    Map<String, Tensor> results = new LinkedHashMap<>(outputs);
    long[] made = Native.run(
        handle, names(inputs), handles(inputs), names(results), handles(results), timeoutMillis,
        handleOrZero(cancel));
    int index = 0;
    for (Map.Entry<String, Tensor> result : results.entrySet()) {
      if (result.getValue() == null) {
        result.setValue(new Tensor(made[index]));
      }
      index++;
    }
    return results;
  }

  private static byte[][] names(Map<String, Tensor> tensors) {
    byte[][] names = new byte[tensors.size()][];
    int index = 0;
    for (String name : tensors.keySet()) {
      names[index++] = Native.encode(name);
    }
    return names;
  }

  private static long[] handles(Map<String, Tensor> tensors) {
    long[] handles = new long[tensors.size()];
    int index = 0;
    for (Tensor tensor : tensors.values()) {
      handles[index++] = handleOrZero(tensor);
    }
    return handles;
  }
}
