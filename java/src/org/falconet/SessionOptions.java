package org.falconet;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** For making a {@link Session}. */
public final class SessionOptions {
  /** Null for the CPU. */
  public Device device;

  /** Those that work on a run, the caller's included. Zero means as many as really help. */
  public int threads;

  public Cores cores = Cores.BIG;
  public Precision precision = Precision.FP32;

  /** When false, a node that the device cannot run is an error. */
  public boolean fallback = true;

  /** Values inside the model's main graph to offer as outputs, after the model's own. */
  public String[] extraOutputs = {};

  /**
   * Inputs that the session feeds itself, each with the output of the run before that it takes.
   * State is neither fed nor returned. It starts as zeros: an open batch axis takes the inputs'
   * size, and any other open axis starts at 0. An empty output leaves its state as it was, and so
   * does a run that fails.
   */
  public Map<String, String> state = new LinkedHashMap<>();

  /** Also pairs each input that is named like "past" with the output named like "present". */
  public boolean autoState;

  /** For the native side: each input's name, and then its output's. */
  String[] statePairs() {
    List<String> names = new ArrayList<>();
    for (Map.Entry<String, String> pair : state.entrySet()) {
      names.add(pair.getKey());
      names.add(pair.getValue());
    }
    return names.toArray(new String[0]);
  }
}
