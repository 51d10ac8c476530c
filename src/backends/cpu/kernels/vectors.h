// The vector kernels of one instruction set, as kernels.h describes them.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace falconet::cpu::FALCONET_ISA {

StripKernel strip_kernel(Op op);

void copy(const BlockJob& job);
void transpose(const BlockJob& job);

void softmax_across(const BlockJob& job);
void softmax_down(const BlockJob& job);
void normalize(const NormalizeJob& job);
void sum_across(const BlockJob& job);
void sum_down(const BlockJob& job);
void minimum_across(const BlockJob& job);
void minimum_down(const BlockJob& job);
void maximum_across(const BlockJob& job);
void maximum_down(const BlockJob& job);

void max_pool(const PoolJob& job);
void average_pool(const PoolJob& job);
void resample(const ResampleJob& job);

}  // namespace falconet::cpu::FALCONET_ISA
