// Choosing between two sources by a mask of bytes.
#include "backends/cpu/kernels/byte_lanes.h"
#include "backends/cpu/kernels/vectors.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// One row of a job, from some pixel on.
struct MaskedRow {
  const std::byte* mask;
  const std::byte* if_set;
  const std::byte* if_clear;
  std::byte* target;
};

void choose_singly(const MaskedCopyJob& job, MaskedRow row, Index pixels) {
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    for (Index at = 0; at < job.pixel_bytes; ++row.mask) {
      const std::byte* chosen = *row.mask != std::byte{0} ? row.if_set : row.if_clear;
      for (const Index end = at + job.bytes_per_flag; at < end; ++at) row.target[at] = chosen[at];
    }
    row.if_set += job.if_set.repeats ? 0 : job.pixel_bytes;
    row.if_clear += job.if_clear.repeats ? 0 : job.pixel_bytes;
    row.target += job.pixel_bytes;
  }
}

#ifdef FALCONET_LANES

// A round is as many pixels as a vector has bytes, and so as many vectors as a pixel has bytes.
// Each of those spreads its own few flags over its lanes.
class MaskedRounds {
 public:
  explicit MaskedRounds(const MaskedCopyJob& job)
      : vectors_(job.pixel_bytes),
        flags_(byte_lanes * job.pixel_bytes / job.bytes_per_flag),
        set_step_(job.if_set.repeats ? 0 : byte_lanes * vectors_),
        clear_step_(job.if_clear.repeats ? 0 : byte_lanes * vectors_),
        spreads_(job.bytes_per_flag > 1) {
    Index flag = 0;
    Index uses = 0;
    for (Index vector = 0; spreads_ && vector < vectors_; ++vector) {
      first_flags_[vector] = HWY_MIN(flag, flags_ - block_bytes);
      for (std::uint8_t& lane : tables_[vector]) {
        lane = static_cast<std::uint8_t>(flag - first_flags_[vector]);
        if (++uses < job.bytes_per_flag) continue;
        uses = 0;
        ++flag;
      }
    }
    const Index bytes = byte_lanes * vectors_;
    if (job.if_set.repeats) spell_out(job.if_set.pixels.data, vectors_, patterns_[0], bytes);
    if (job.if_clear.repeats) spell_out(job.if_clear.pixels.data, vectors_, patterns_[1], bytes);
  }

  // Gives the row after those rounds.
  MaskedRow run(MaskedRow row, Index rounds) const {
    if (set_step_ == 0) row.if_set = patterns_[0];
    if (clear_step_ == 0) row.if_clear = patterns_[1];
    if (vectors_ == 1) return run_rounds<1, false>(row, rounds);
    if (!spreads_) return run_rounds<0, false>(row, rounds);
    if (vectors_ == 2) return run_rounds<2, true>(row, rounds);
    if (vectors_ == 3) return run_rounds<3, true>(row, rounds);
    if (vectors_ == 4) return run_rounds<4, true>(row, rounds);
    return run_rounds<0, true>(row, rounds);
  }

 private:
  // `Vectors` is zero if that is not known when compiling.
  template <Index Vectors, bool Spreads>
  HWY_NOINLINE MaskedRow run_rounds(const MaskedRow start, Index rounds) const {
    const Index vectors = Vectors > 0 ? Vectors : vectors_;
    const Index steps[] = {flags_, set_step_, clear_step_};
    auto [mask, if_set, if_clear, target] = start;
    for (Index round = 0; round < rounds; ++round) {
      _Pragma("GCC unroll 4") for (Index vector = 0; vector < vectors; ++vector) {
        const Index at = vector * byte_lanes;
        const Bytes flags = Spreads ? spread(mask, vector) : load_from(byte_tag, mask + at);
        store_to(
            hn::IfThenElse(hn::Eq(flags, hn::Zero(byte_tag)), load_from(byte_tag, if_clear + at),
                           load_from(byte_tag, if_set + at)),
            target + at);
      }
      mask += steps[0];
      if_set += steps[1];
      if_clear += steps[2];
      target += vectors * byte_lanes;
    }
    return {mask, if_set, if_clear, target};
  }

  HWY_INLINE Bytes spread(const std::byte* mask, Index vector) const {
    const auto* flags = reinterpret_cast<const std::uint8_t*>(mask + first_flags_[vector]);
    return hn::TableLookupBytes(hn::LoadDup128(byte_tag, flags),
                                hn::LoadU(byte_tag, tables_[vector]));
  }

  alignas(line_bytes) std::uint8_t tables_[max_masked_pixel][byte_lanes];
  std::byte patterns_[2][max_masked_pixel * byte_lanes];
  Index first_flags_[max_masked_pixel];
  Index vectors_;
  Index flags_;  // In a round.
  Index set_step_;
  Index clear_step_;
  bool spreads_;
};

#endif

}  // namespace

void masked_copy(const MaskedCopyJob& job) {
#ifdef FALCONET_LANES
  const MaskedRounds rounds(job);
#endif
  for (Index number = 0; number < job.block.rows; ++number) {
    const auto start = [&](auto matrix) { return matrix.data + number * matrix.stride; };
    MaskedRow row{start(job.mask), start(job.if_set.pixels), start(job.if_clear.pixels),
                  start(job.target)};
    Index left = job.block.columns;
#ifdef FALCONET_LANES
    row = rounds.run(row, left / byte_lanes);
    left %= byte_lanes;
#endif
    choose_singly(job, row, left);
  }
}

}  // namespace falconet::cpu::FALCONET_ISA
