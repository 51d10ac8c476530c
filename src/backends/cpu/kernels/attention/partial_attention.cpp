// Attention for a few queries, over one chunk of a KV cache.
//
// Vectors run along a head. Memory sets the pace, so keys and values are each read and prefetched
// in the order in which they lie: a few tokens at a time, through all of the job's heads.
#include "backends/cpu/kernels/attention/scores.h"
#include "backends/cpu/kernels/entry.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// So many rows share each load of a key or a value. Their sums fill the registers.
constexpr int rows_for_key = Products::registers >= 32 ? 3 : 1;
constexpr int rows_for_value = 4;
// Enough to cover the latency of memory.
constexpr Index prefetch_distance_bytes = 8192;

// Prefetches a cache's rows in their order in memory, some way ahead of the reader.
class RowPrefetcher {
 public:
  RowPrefetcher(const AttentionJob& job, const CacheRows& cache, Index first_key)
      : cache_(cache), heads_(job.heads), bytes_(row_bytes(job, cache)) {
    const Index ahead = prefetch_distance_bytes / HWY_MAX(heads_ * bytes_, 1);
    offset_ = (first_key + HWY_MAX(ahead, partial_block_keys)) * cache.stride;
  }

  HWY_INLINE void next() {
    prefetch_row(cache_.data, offset_ + head_ * cache_.head_stride, bytes_);
    if (++head_ < heads_) return;
    head_ = 0;
    offset_ += cache_.stride;
  }

 private:
  CacheRows cache_;
  Index heads_;
  Index bytes_;
  Index offset_;
  Index head_ = 0;
};

// A few keys or values of one head, and the rows that read them together.
struct RowBlock {
  Matrix<const float> cache;
  Index count;
  const AttentionRow* rows;
  float* weights;  // Of the first row, for the first of these keys.
};

// Stores the sum of each vector's lanes. Reducing them together takes a fraction of the shuffles.
HWY_INLINE void store_sums(Products::Vector (&vectors)[partial_block_keys], float* target) {
  Index count = partial_block_keys;
  FALCONET_UNROLL
  for (Index terms = Products::count; terms > 1; terms /= 2) {
    FALCONET_UNROLL
    for (Index i = 0; i < count; i += 2) {
      vectors[i / 2] = Products::add_pairs(vectors[i], vectors[HWY_MIN(i + 1, count - 1)]);
    }
    count = divide_up(count, 2);
  }
  FALCONET_UNROLL
  for (Index i = 0; i < count; ++i) Products::store(vectors[i], target + i * Products::count);
}

// It writes a whole block of products, and up to a vector's worth after them.
template <int Rows>
HWY_INLINE void multiply_by_keys(const RowBlock& block, Index size, RowPrefetcher* prefetcher) {
  const float* keys[partial_block_keys];
  unroll<partial_block_keys>([&](int key) FALCONET_INLINE {
    if (prefetcher != nullptr) prefetcher->next();
    keys[key] = block.cache.data + HWY_MIN(key, block.count - 1) * block.cache.stride;
  });
  Products::Vector sums[Rows][partial_block_keys];
  unroll<Rows * partial_block_keys>(
      [&](int i) FALCONET_INLINE { sums[i % Rows][i / Rows] = Products::splat(0); });
  for_each_vector<Products>(size, [&](Index i, auto access) FALCONET_INLINE {
    Products::Vector queries[Rows];
    unroll<Rows>([&](int row)
                     FALCONET_INLINE { queries[row] = access.load(block.rows[row].query + i); });
    unroll<partial_block_keys>([&](int key) FALCONET_INLINE {
      const auto part = access.load(keys[key] + i);
      unroll<Rows>([&](int row) FALCONET_INLINE {
        sums[row][key] = Products::multiply_add(queries[row], part, sums[row][key]);
      });
    });
  });
  unroll<Rows>([&](int row) FALCONET_INLINE {
    store_sums(sums[row], block.weights + row * partial_scores_stride);
  });
}

template <int Rows, int Vectors, typename Access>
HWY_INLINE void add_columns(const RowBlock& block, Index column, Access access,
                            RowPrefetcher* prefetcher) {
  const auto output = [&](int i) FALCONET_INLINE {
    return block.rows[i / Vectors].output + column + i % Vectors * Products::count;
  };
  Products::Vector sums[Rows * Vectors];
  unroll<Rows * Vectors>([&](int i) FALCONET_INLINE { sums[i] = access.load(output(i)); });
  const float* value = block.cache.data + column;
  for (Index number = 0; number < block.count; ++number, value += block.cache.stride) {
    if (prefetcher != nullptr) prefetcher->next();
    unroll<Rows * Vectors>([&](int i) FALCONET_INLINE {
      const auto weight =
          Products::splat(block.weights[i / Vectors * partial_scores_stride + number]);
      sums[i] = Products::multiply_add(weight, access.load(value + i % Vectors * Products::count),
                                       sums[i]);
    });
  }
  unroll<Rows * Vectors>([&](int i) FALCONET_INLINE { access.store(sums[i], output(i)); });
}

template <int Rows>
HWY_INLINE void multiply_by_values(const RowBlock& block, Index size, RowPrefetcher* prefetcher) {
  constexpr int vectors = Rows <= 2 || Products::registers >= 32 ? 4 : 2;
  Index column = 0;
  for (; column + vectors * Products::count <= size; column += vectors * Products::count) {
    add_columns<Rows, vectors>(block, column, AllLanes<Products>{}, std::exchange(prefetcher, {}));
  }
  for_each_vector<Products>(size - column, [&](Index i, auto access) FALCONET_INLINE {
    add_columns<Rows, 1>(block, column + i, access, std::exchange(prefetcher, {}));
  });
}

// Calls `multiply(row_count, block, prefetcher)` until every row has met every key of the chunk.
template <int MostRows, typename Multiply>
HWY_NOINLINE void for_each_block(const AttentionJob& job, const CacheRows& cache, Range chunk,
                                 Multiply multiply) {
  const Index rows = std::ssize(job.rows) / job.heads;
  float* const wide = job.scratch + std::ssize(job.rows) * partial_scores_stride;
  RowPrefetcher prefetcher(job, cache, chunk.begin);
  for (Index begin = chunk.begin; begin < chunk.end; begin += partial_block_keys) {
    const Range keys{begin, HWY_MIN(begin + partial_block_keys, chunk.end)};
    CacheRows own = cache;
    for (Index head = 0; head < job.heads; ++head, own.data += cache.head_stride) {
      const Matrix floats = float_rows(own, job.is_half, keys, wide);
      for (Index first = 0; first < rows; first += MostRows) {
        const Index row = head * rows + first;
        const RowBlock block{floats, keys.size(), &job.rows[row],
                             job.scratch + row * partial_scores_stride + begin - chunk.begin};
        unroll<MostRows>([&](auto less_one) FALCONET_INLINE {
          if (HWY_MIN(rows - first, MostRows) != less_one + 1) return;
          multiply(std::integral_constant<int, less_one + 1>{}, block,
                   first == 0 ? &prefetcher : nullptr);
        });
      }
    }
  }
}

// Turns a row's products into weights, and writes its statistics.
void exponentiate_row(const AttentionJob& job, const AttentionRow& row, Range chunk,
                      float* scores) {
  const Index count = chunk.size();
  for_each_vector<L>(count, [&](Index key, auto access) FALCONET_INLINE {
    L::store(hn::Mul(access.load(scores + key), L::splat(job.scale)), scores + key);
  });
  if (job.soft_cap > 0) apply_soft_cap(scores, count, job.soft_cap);
  const Vector begin = L::splat(edge_within(row.keys.begin, chunk));
  const Vector end = L::splat(edge_within(row.keys.end, chunk));
  Vector largest = L::splat(masking_bias);  // Finite, so that a masked key weighs zero.
  Vector keys = hn::Iota(tag, 0);
  for_each_vector<L>(count, [&](Index key, auto access) FALCONET_INLINE {
    Vector score = L::load(scores + key);
    if (row.bias != nullptr) score = with_bias(score, access.load(row.bias + chunk.begin + key));
    score = masked_outside(score, keys, begin, end);
    L::store(score, scores + key);
    largest = hn::Max(largest, score);
    keys = hn::Add(keys, L::splat(lanes));
  });
  largest = hn::MaxOfLanes(tag, largest);
  Vector total = L::splat(0);
  for (Index key = 0; key < count; key += lanes) {
    const Vector weight = exp_of_negative(hn::Sub(L::load(scores + key), largest));
    L::store(weight, scores + key);
    total = hn::Add(total, weight);
  }
  row.output[job.values.size] = hn::GetLane(largest);
  row.output[job.values.size + 1] = L::sum_of_lanes(total);
}

void partial_attention(const AttentionJob& job, Range chunk) {
  for_each_block<rows_for_key>(
      job, job.keys, chunk,
      [size = job.keys.size](auto rows, const RowBlock& block, RowPrefetcher* prefetcher)
          FALCONET_INLINE { multiply_by_keys<rows>(block, size, prefetcher); });
  for (float* scores = job.scratch; const AttentionRow& row : job.rows) {
    exponentiate_row(job, row, chunk, scores);
    std::memset(row.output, 0, static_cast<std::size_t>(job.values.size) * sizeof(float));
    scores += partial_scores_stride;
  }
  for_each_block<rows_for_value>(
      job, job.values, chunk,
      [size = job.values.size](auto rows, const RowBlock& block, RowPrefetcher* prefetcher)
          FALCONET_INLINE { multiply_by_values<rows>(block, size, prefetcher); });
}

}  // namespace

extern constinit const KernelTable partial_attention_kernels = {
    entry<kernel::attention_partial, partial_attention>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
