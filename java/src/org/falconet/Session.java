package org.falconet;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Runs a model on a device. Calls from several threads take turns; a {@link #copy} serves another.
 * After any exception, the inputs are intact and the session still works.
 */
public final class Session extends Resource {
  private final CallLock lock = new CallLock();
  private final List<ValueInfo> outputs = declared(true);

  public Session(Model model) {
    this(model, new SessionOptions());
  }

  public Session(Model model, SessionOptions options) {
    this(create(model, options, options.statePairs()));
  }

  private Session(long handle) {
    super(handle);
  }

  /** The model's, without those that are state. */
  public List<ValueInfo> inputs() {
    return declared(false);
  }

  /** The same, and then the extra ones. */
  public List<ValueInfo> outputs() {
    return declared(true);
  }

  /** Plans and packs now rather than in the first run, for a model of fixed shapes. */
  public void prepare() {
    prepare(Collections.<String, long[]>emptyMap(), new RunOptions());
  }

  /** The same with a shape for each input that the model leaves open. */
  public void prepare(Map<String, long[]> shapes, RunOptions options) {
    Map<String, long[]> given = new LinkedHashMap<>(shapes);
    lock.lock();
    try {
      prepareLocked(namesOf(given), given.values().toArray(new long[0][]), options);
    } finally {
      lock.unlock();
    }
  }

  /** Computes all outputs into new memory. An optional input may be left out. */
  public Outputs run(Map<String, ? extends Value> inputs) {
    return run(inputs, new RunOptions());
  }

  public Outputs run(Map<String, ? extends Value> inputs, RunOptions options) {
    return run(inputs, Collections.<String, Tensor>emptyMap(), options);
  }

  /** Writes the outputs that have a destination into it. It must have their type and shape. */
  public Outputs run(
      Map<String, ? extends Value> inputs, Map<String, Tensor> destinations, RunOptions options) {
    // The native side takes a sequence as an array.
    Map<String, Object> given = new LinkedHashMap<>();
    for (Map.Entry<String, ? extends Value> input : inputs.entrySet()) {
      Value value = input.getValue();
      Object passed = value instanceof Sequence ? ((Sequence) value).toArray() : (Tensor) value;
      given.put(input.getKey(), passed);
    }
    Map<String, Object> wanted = new LinkedHashMap<>();
    for (ValueInfo output : outputs) {
      wanted.put(output.name, output.isSequence ? new Object[0] : null);
    }
    for (Map.Entry<String, Tensor> destination : destinations.entrySet()) {
      Tensor tensor = destination.getValue();
      wanted.put(destination.getKey(), tensor);
    }

    lock.lock();
    try {
      String[] names = namesOf(wanted);
      List<Value> made =
          runLocked(
              namesOf(given), given.values().toArray(), names, wanted.values().toArray(), options);
      return new Outputs(names, made, destinations);
    } finally {
      lock.unlock();
    }
  }

  /**
   * Copies of the state by input name, for the caller to close. An open batch axis is empty until a
   * run has sized it.
   */
  public Map<String, Tensor> getState() {
    lock.lock();
    try {
      Map<String, Tensor> state = new LinkedHashMap<>();
      for (List<Object> entry : getStateLocked()) {
        state.put((String) entry.get(0), (Tensor) entry.get(1));
      }
      return state;
    } finally {
      lock.unlock();
    }
  }

  /** Copies the tensors given into the state, all or none of them. The rest of it stays. */
  public void setState(Map<String, Tensor> state) {
    Map<String, Tensor> given = new LinkedHashMap<>(state);
    lock.lock();
    try {
      setStateLocked(namesOf(given), given.values().toArray(new Tensor[0]));
    } finally {
      lock.unlock();
    }
  }

  /** Makes the state zeros again, as it was before the first run. */
  public void resetState() {
    lock.lock();
    try {
      resetStateLocked();
    } finally {
      lock.unlock();
    }
  }

  /** Another session with the same options and a fresh state. It shares the packed weights. */
  public Session copy() {
    lock.lock();
    try {
      return new Session(copyLocked());
    } finally {
      lock.unlock();
    }
  }

  /** Hands back working memory, and the plans for all but the latest shapes. */
  public void trim() {
    lock.lock();
    try {
      trimLocked();
    } finally {
      lock.unlock();
    }
  }

  public SessionReport report() {
    lock.lock();
    try {
      return reportLocked();
    } finally {
      lock.unlock();
    }
  }

  private static String[] namesOf(Map<String, ?> values) {
    return values.keySet().toArray(new String[0]);
  }

  private static native long create(Model model, SessionOptions options, String[] statePairs);

  private native List<ValueInfo> declared(boolean areOutputs);

  private native void prepareLocked(String[] names, long[][] shapes, RunOptions options);

  private native List<Value> runLocked(
      String[] inputNames,
      Object[] inputs,
      String[] outputNames,
      Object[] destinations,
      RunOptions options);

  private native List<List<Object>> getStateLocked();

  private native void setStateLocked(String[] names, Tensor[] values);

  private native void resetStateLocked();

  private native long copyLocked();

  private native void trimLocked();

  private native SessionReport reportLocked();
}
