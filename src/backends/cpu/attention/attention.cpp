// The routines for Attention. Threads share a prompt's queries, and a single token's keys.
#include <algorithm>
#include <cmath>

#include "backends/cpu/attention/heads.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Up to so many rows in a group would leave most of the flash kernel's registers idle.
constexpr Index most_decoding_rows = 8;

// A thread's scratch holds a job's rows, and then the kernel's own floats.
class JobScratch {
 public:
  JobScratch(Index rows, Index floats)
      : bytes_(static_cast<std::size_t>(rows) * sizeof(AttentionRow)),
        floats_offset_(append_to(bytes_, TensorType{DType::f32, {floats}}.bytes())) {}

  std::size_t bytes() const { return bytes_; }
  std::span<AttentionRow> rows(const RunContext& context, int thread, Index count) const {
    return {context.scratch_of<AttentionRow>(thread), static_cast<std::size_t>(count)};
  }
  float* floats(const RunContext& context, int thread) const {
    return reinterpret_cast<float*>(context.scratch_of<std::byte>(thread) + floats_offset_);
  }

 private:
  std::size_t bytes_;
  std::size_t floats_offset_;
};

class FlashAttentionRoutine final : public Routine {
 public:
  FlashAttentionRoutine(AttentionHeads heads, const StepContext& context)
      : heads_(std::move(heads)),
        attend_(context.kernels.find(kernel::attention)),
        job_tiles_(tiles_per_job(context.threads())),
        job_rows_(job_tiles_ * attend_.format().tile_rows),
        job_scratch_(job_rows_, attend_.format().scratch_size(job_tiles_, heads_.key_size(),
                                                              heads_.value_size())) {
    kernel = message("flash attention {}x{}", attend_.format().tile_rows, attention_block_keys);
    scratch = {heads_.scratch_bytes(), job_scratch_.bytes()};
    const double scores = static_cast<double>(heads_.groups() * heads_.rows_per_group()) *
                          static_cast<double>(heads_.key_count());
    const double cycles = scores * static_cast<double>(heads_.key_size() + heads_.value_size()) /
                          static_cast<double>(2 * attend_.format().lanes);
    tasks_ = {heads_.groups(), heads_.rows_per_group(), job_rows_,
              task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    heads_.find_visible_keys(context);
    tasks_.run(context, [&](Index group, Range part, int thread) {
      AttentionJob job = heads_.job(context, group);
      job.scratch = job_scratch_.floats(context, thread);
      for (Index first = part.begin; first < part.end; first += job_rows_) {
        const std::span rows =
            job_scratch_.rows(context, thread, std::min(job_rows_, part.end - first));
        heads_.list_rows(context, group, first, rows);
        job.rows = rows;
        attend_(job);
      }
    });
  }

 private:
  // More tiles read the keys less often, and fewer balance the threads' loads.
  Index tiles_per_job(int threads) const {
    constexpr Index jobs_per_thread = 8;
    const Index tiles = divide_up(heads_.rows_per_group(), attend_.format().tile_rows);
    const Index most = std::min(tiles, max_attention_tiles);
    if (threads == 1) return most;
    return std::clamp<Index>(heads_.groups() * tiles / (jobs_per_thread * threads), 1, most);
  }

  AttentionHeads heads_;
  KernelFor<kernel::attention> attend_;
  Index job_tiles_;
  Index job_rows_;
  JobScratch job_scratch_;
  ParallelLoop tasks_;
};

// Flash decoding: each chunk of keys gives a partial result, and those are merged. The chunks are
// the same for any number of threads. Their number is data, so each run plans its own tasks.
class FlashDecodingRoutine final : public Routine {
 public:
  FlashDecodingRoutine(AttentionHeads heads, const StepContext& context)
      : heads_(std::move(heads)),
        attend_(context.kernels.find(kernel::attention_partial)),
        job_heads_(heads_.adjacent_groups()),
        job_rows_(job_heads_ * heads_.rows_per_group()),
        jobs_(heads_.groups() / job_heads_),
        partial_size_(heads_.value_size() + partial_statistics),
        threads_(context.threads()),
        job_scratch_(job_rows_,
                     partial_scratch_size(job_rows_, heads_.key_size(), heads_.value_size())) {
    kernel = "flash decoding";
    scratch = {heads_.scratch_bytes(), job_scratch_.bytes()};
    const Index keys = heads_.key_count();
    const Index most_chunks = std::max(divide_up(keys, attention_chunk_keys),
                                       std::min(divide_up(keys, least_chunk_keys), wanted_chunks));
    const TensorType partials{DType::f32, {jobs_, job_rows_, most_chunks, partial_size_}};
    partials_offset_ = append_to(scratch.shared, partials.bytes());
  }

  void run(const RunContext& context) const override {
    const Chunks chunks(heads_.find_visible_keys(context));
    // Memory delivers about two floats in a cycle.
    const auto cycles = static_cast<double>(heads_.groups() * chunks.keys.size()) *
                        static_cast<double>(heads_.key_size() + heads_.value_size()) / 2;
    ParallelLoop(jobs_, chunks.count, 1, task_count(cycles, threads_))
        .run(context, [&](Index job, Range numbers, int thread) {
          attend_to_chunks(context, chunks, job, numbers, thread);
        });
    const auto floats = static_cast<double>(jobs_ * job_rows_ * chunks.count * partial_size_);
    ParallelLoop(jobs_, job_rows_, 1, task_count(floats / 4, threads_))
        .run(context, [&](Index job, Range part, int thread) {
          const std::span rows = list_rows(context, job, thread);
          for (Index row = part.begin; row < part.end; ++row) {
            merge(rows[row], partials(context, chunks, job, row), chunks.count);
          }
        });
  }

 private:
  // Short chunks let threads share a short text, and long ones leave less to merge.
  static constexpr Index least_chunk_keys = 32;
  static constexpr Index wanted_chunks = 8;

  // They cover the keys that any query sees.
  struct Chunks {
    explicit Chunks(std::span<const Range> visible) : keys(visible.front()) {
      for (const Range& each : visible) keys = hull(keys, each);
      size = std::clamp(round_up(divide_up(keys.size(), wanted_chunks), partial_block_keys),
                        least_chunk_keys, attention_chunk_keys);
      count = divide_up(keys.size(), size);
    }

    Range keys;
    Index size = 0;
    Index count = 0;
  };

  static Range hull(Range a, Range b) {
    return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
  }

  std::span<AttentionRow> list_rows(const RunContext& context, Index job, int thread) const {
    const std::span rows = job_scratch_.rows(context, thread, job_rows_);
    const Index count = heads_.rows_per_group();
    for (Index head = 0; head < job_heads_; ++head) {
      heads_.list_rows(context, job * job_heads_ + head, 0, rows.subspan(head * count, count));
    }
    return rows;
  }

  // A row's partial results, chunk after chunk.
  float* partials(const RunContext& context, const Chunks& chunks, Index job, Index row) const {
    return reinterpret_cast<float*>(context.shared_scratch + partials_offset_) +
           (job * job_rows_ + row) * chunks.count * partial_size_;
  }

  void attend_to_chunks(const RunContext& context, const Chunks& chunks, Index job_number,
                        Range numbers, int thread) const {
    const std::span rows = list_rows(context, job_number, thread);
    AttentionJob job = heads_.job(context, job_number * job_heads_);
    job.rows = rows;
    job.scratch = job_scratch_.floats(context, thread);
    job.heads = job_heads_;
    // Another sample's keys may reach farther, into rows that hold nothing for this one.
    Range seen = rows.front().keys;
    for (const AttentionRow& row : rows) seen = hull(seen, row.keys);
    for (Index number = numbers.begin; number < numbers.end; ++number) {
      for (Index row = 0; row < job_rows_; ++row) {
        rows[row].output = partials(context, chunks, job_number, row) + number * partial_size_;
      }
      const Index begin = chunks.keys.begin + number * chunks.size;
      attend_(job, {std::clamp(begin, seen.begin, seen.end),
                    std::clamp(begin + chunks.size, seen.begin, seen.end)});
    }
  }

  void merge(const AttentionRow& row, const float* partials, Index count) const {
    const Index size = heads_.value_size();
    const float* const end = partials + count * partial_size_;
    float largest = std::max(row.sink, masking_bias);
    for (const float* part = partials; part < end; part += partial_size_) {
      largest = std::max(largest, part[size]);
    }
    float total = std::exp(row.sink - largest);
    std::fill_n(row.output, size, 0.0F);
    for (const float* part = partials; part < end; part += partial_size_) {
      const float factor = std::exp(part[size] - largest);
      total += factor * part[size + 1];
      for (Index i = 0; i < size; ++i) row.output[i] += factor * part[i];
    }
    const bool is_zero = is_zero_row(heads_.nan_rows(), total);
    const float inverse = 1 / total;
    for (Index i = 0; i < size; ++i) row.output[i] = is_zero ? 0 : row.output[i] * inverse;
  }

  AttentionHeads heads_;
  KernelFor<kernel::attention_partial> attend_;
  Index job_heads_;
  Index job_rows_;
  Index jobs_;
  Index partial_size_;
  int threads_;
  JobScratch job_scratch_;
  std::size_t partials_offset_ = 0;
};

RoutinePtr make_attention(const StepContext& context) {
  AttentionHeads heads(context);
  if (heads.tokens() == 1 || heads.rows_per_group() <= most_decoding_rows) {
    return std::make_unique<FlashDecodingRoutine>(std::move(heads), context);
  }
  return std::make_unique<FlashAttentionRoutine>(std::move(heads), context);
}

void set_attention_traits(const StepQuery& /*query*/, StepTraits& traits) {
  namespace input = attention_input;
  for (const std::size_t number : {input::queries, input::keys, input::values, input::bias}) {
    traits.inputs[number] = Layout::rows;
  }
  traits.outputs[0] = Layout::rows;
}

}  // namespace

extern constinit const RoutineTable attention_routines = {
    {.primitive = kinds<Attention>,
     .make = make_attention,
     .supports = takes_float32,
     .set_traits = set_attention_traits,
     .flushes_subnormals = always},
};

}  // namespace falconet::cpu
