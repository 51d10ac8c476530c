package org.falconet;

/** For making a {@link Generator}. */
public final class GeneratorOptions {
  /** Past and present are always paired by name. Its state adds pairs that are named otherwise. */
  public SessionOptions session = new SessionOptions();

  /** The most tokens that the context may hold. Zero means no limit. */
  public long maxContext;

  /** The most tokens that one run reads. It bounds the working memory for a long prompt. */
  public long prefillChunk = 256;
}
