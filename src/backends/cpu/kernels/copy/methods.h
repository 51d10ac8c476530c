// The methods among which the `copy` kernel chooses.
#pragma once

#include "backends/cpu/kernels/copy/kernels.h"
#include "backends/cpu/kernels/simd/byte_lanes.h"

namespace falconet::cpu::FALCONET_ISA {

/// Copies element by element. It takes any job, and any size of element.
void copy_scalar(CopyJob job);

// These give false, having done nothing, if they have no vector form for the sizes.

/// Takes a job whose columns are contiguous in the target, and whose rows are in the source.
bool transpose(const CopyJob& job);
/// The same for elements of any size.
bool transpose_pixels(const CopyJob& job);

// These two take the jobs of `transpose` in which one side's lines are shorter than 16 bytes.

/// Interleaves a few planes into pixels.
bool join_planes(const CopyJob& job);
/// Deinterleaves pixels of a few channels into planes.
bool split_pixels(const CopyJob& job);

}  // namespace falconet::cpu::FALCONET_ISA
