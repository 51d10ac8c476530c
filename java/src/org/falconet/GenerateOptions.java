package org.falconet;

/** How to choose a reply. The penalty applies first, then the temperature, topK and topP. */
public final class GenerateOptions {
  /** Is given each token of the reply as soon as it is chosen, on the thread that generates. */
  public interface Listener {
    /** False ends the reply after this token. */
    boolean onToken(int token);
  }

  public long maxTokens = 200;

  /** Tokens that end the reply. One of them stays in the context, but is not part of the reply. */
  public int[] stop = {};

  /** Divides the logits. Zero means greedy decoding. */
  public float temperature;

  /** Samples from this many of the likeliest tokens. Zero means all. */
  public int topK;

  /** Samples from the fewest likeliest tokens whose probabilities add up to this. */
  public float topP = 1;

  /** Divides the positive logits, and multiplies the negative ones, of the context's tokens. */
  public float repetitionPenalty = 1;

  /** The same seed, options and context give the same reply. Negative for a new one each call. */
  public long seed = -1;

  /** Null for none. */
  public Listener listener;
}
