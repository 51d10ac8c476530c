// Every primitive as plain loops over host views of any strides and alignment.
//
// This is the oracle of the tests, the evaluator of constants, and the last fallback. It computes
// in double, int64 or uint64, and may allocate.
#pragma once

#include <span>

#include "core/deadline.h"
#include "core/host_view.h"
#include "ir/primitive.h"

namespace falconet::reference {

struct Operands {
  std::span<const HostView> inputs;
  std::span<const HostView> outputs;
  const Deadline& deadline;
};

void compute(const Primitive& primitive, const Operands& operands);

void run(const Reshape& reshape, const Operands& operands);
void run(const Permute& permute, const Operands& operands);
void run(const Slice& slice, const Operands& operands);
void run(const Broadcast& broadcast, const Operands& operands);
void run(const Concat& concat, const Operands& operands);
void run(const Raster& raster, const Operands& operands);
void run(const Gather& gather, const Operands& operands);

void run(const Map& map, const Operands& operands);

void run(const Conv& conv, const Operands& operands);
void run(const MatMul& product, const Operands& operands);

void run(const Reduce& reduce, const Operands& operands);
void run(const Softmax& softmax, const Operands& operands);
void run(const Normalize& normalize, const Operands& operands);

void run(const Pool& pool, const Operands& operands);
void run(const Resample& resample, const Operands& operands);

}  // namespace falconet::reference
