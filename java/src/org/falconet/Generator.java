package org.falconet;

/**
 * Holds one text, the context, and continues it with a decoder-only language model. It takes models
 * as ONNX Runtime GenAI's builder and optimum export them. Token ids go in and come out.
 *
 * <p>Calls from several threads take turns. A call that throws leaves the context as it was, unless
 * it has chosen a token: then the prompt and the reply so far stay. A context that is full throws
 * {@link FalconetException.Code#PAST_LIMIT}.
 */
public final class Generator extends Resource {
  /** Which tokens {@link #append} gives logits for. */
  public enum Logits {
    /** The shape is [vocabulary]. */
    LAST,
    /** The shape is [tokens, vocabulary]. Row i predicts the token that follows token i. */
    ALL
  }

  private final CallLock lock = new CallLock();

  public Generator(Model model) {
    this(model, new GeneratorOptions());
  }

  public Generator(Model model, GeneratorOptions options) {
    this(create(model, options, options.session.statePairs()));
  }

  private Generator(long handle) {
    super(handle);
  }

  /** Adds the prompt to the context, then a reply, which it returns. The prompt may be empty. */
  public int[] generate(int[] prompt, GenerateOptions options) {
    return generate(prompt, options, new RunOptions());
  }

  /** A timeout covers the whole call. */
  public int[] generate(int[] prompt, GenerateOptions options, RunOptions runOptions) {
    lock.lock();
    try {
      return generateLocked(prompt, options, runOptions);
    } finally {
      lock.unlock();
    }
  }

  /** Adds tokens to the context, and returns the float32 logits of the next. */
  public Tensor append(int[] tokens) {
    return append(tokens, Logits.LAST, new RunOptions());
  }

  public Tensor append(int[] tokens, Logits which, RunOptions runOptions) {
    lock.lock();
    try {
      return appendLocked(tokens, which, runOptions);
    } finally {
      lock.unlock();
    }
  }

  /**
   * Forgets the last tokens. The next call cuts the KV cache, or reads the context again if the
   * model has state that cannot be cut.
   */
  public void rewind(long count) {
    lock.lock();
    try {
      rewindLocked(count);
    } finally {
      lock.unlock();
    }
  }

  /** Forgets all tokens. */
  public void reset() {
    lock.lock();
    try {
      resetLocked();
    } finally {
      lock.unlock();
    }
  }

  /** A copy of the context. */
  public int[] tokens() {
    lock.lock();
    try {
      return tokensLocked();
    } finally {
      lock.unlock();
    }
  }

  /** Another generator with the same options and an empty context. It shares the weights. */
  public Generator copy() {
    lock.lock();
    try {
      return new Generator(copyLocked());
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

  private static native long create(Model model, GeneratorOptions options, String[] statePairs);

  private native int[] generateLocked(int[] prompt, GenerateOptions options, RunOptions runOptions);

  private native Tensor appendLocked(int[] tokens, Logits which, RunOptions runOptions);

  private native void rewindLocked(long count);

  private native void resetLocked();

  private native int[] tokensLocked();

  private native long copyLocked();

  private native SessionReport reportLocked();
}
