package org.falconet;

import java.nio.ByteBuffer;

/** For opening a {@link Model}. */
public final class ModelOptions {
  public interface Resolver {
    /**
     * Gives the whole of an external data file in a direct buffer, which is kept, or null. The
     * location comes from the model, and may hold anything.
     */
    ByteBuffer resolve(String location);
  }

  /** Without one, a model that is opened by its path finds external data in its own folder. */
  public Resolver externalData;

  /** What errors call the model. The default is its path. */
  public String name;

  /** Which signature of a TFLite file to open. The default is that of its main graph. */
  public String signature;
}
