package org.falconet;

/** The element types of tensors. */
public enum DType {
  F32(4),
  F16(2),
  BF16(2),
  F64(8),
  I8(1),
  I16(2),
  I32(4),
  I64(8),
  U8(1),
  U16(2),
  U32(4),
  U64(8),
  BOOL(1);

  public final int bytes;

  DType(int bytes) {
    this.bytes = bytes;
  }
}
