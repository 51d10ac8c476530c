// Sums, extremes, softmax and normalisation.
#include "backends/cpu/kernels/vector_math.h"
#include "backends/cpu/kernels/vectors.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

struct Sum {
  static constexpr float identity = 0;
  static Vector combine(Vector a, Vector b) { return hn::Add(a, b); }
  static Vector spread(Vector value) { return hn::SumOfLanes(tag, value); }
};

// For a softmax, where a NaN reaches the result through the sum anyway.
struct QuickMaximum {
  static constexpr float identity = -infinity;
  static Vector combine(Vector a, Vector b) { return hn::Max(a, b); }
  static Vector spread(Vector value) { return hn::MaxOfLanes(tag, value); }
};

HWY_INLINE Vector unless_any_nan(Vector checked, Vector result) {
  return hn::AllFalse(tag, hn::IsNaN(checked)) ? result : hn::NaN(tag);
}

struct Maximum {
  static constexpr float identity = -infinity;
  static Vector combine(Vector a, Vector b) { return larger(a, b); }
  static Vector spread(Vector value) { return unless_any_nan(value, hn::MaxOfLanes(tag, value)); }
};

struct Minimum {
  static constexpr float identity = infinity;
  static Vector combine(Vector a, Vector b) { return smaller(a, b); }
  static Vector spread(Vector value) { return unless_any_nan(value, hn::MinOfLanes(tag, value)); }
};

// Combines `term(position, access)` over a run, and gives the result in every lane.
template <typename Kind, typename Term>
HWY_INLINE Vector fold(Index length, Term term) {
  constexpr int chains = 4;  // Independent, to hide the latency of `combine`.
  const Vector identity = L::splat(Kind::identity);
  Vector total = identity;
  Index position = 0;
  if (length >= chains * lanes) {
    Vector partial[chains] = {identity, identity, identity, identity};
    for (; position + chains * lanes <= length; position += chains * lanes) {
      FALCONET_UNROLL
      for (int i = 0; i < chains; ++i) {
        partial[i] = Kind::combine(partial[i], term(position + i * lanes, AllLanes<L>{}));
      }
    }
    total =
        Kind::combine(Kind::combine(partial[0], partial[1]), Kind::combine(partial[2], partial[3]));
  }
  for (; position + lanes <= length; position += lanes) {
    total = Kind::combine(total, term(position, AllLanes<L>{}));
  }
  if (position < length) {
    const Index rest = length - position;
    const auto real = hn::FirstN(tag, static_cast<std::size_t>(rest));
    total =
        Kind::combine(total, hn::IfThenElse(real, term(position, FirstLanes<L>{rest}), identity));
  }
  return Kind::spread(total);
}

template <typename Kind>
HWY_INLINE Vector fold_values(const float* values, Index length) {
  return fold<Kind>(length,
                    [&](Index i, auto access) FALCONET_INLINE { return access.load(values + i); });
}

template <typename Kind>
void reduce_across(const BlockJob job) {
  for (Index row = 0; row < job.block.rows; ++row) {
    float& result = job.output.data[row * job.output.stride];
    const Vector total =
        fold_values<Kind>(job.input.data + row * job.input.stride, job.block.columns);
    result = hn::GetLane(Kind::combine(L::splat(result), total));
  }
}

// A few rows at a time: few enough for the prefetcher to follow, and each column's partial result
// is a chain of its own.
template <typename Kind>
void reduce_down(const BlockJob job) {
  constexpr Index band = 16;
  for (Index top = 0; top < job.block.rows; top += band) {
    const Index bottom = HWY_MIN(top + band, job.block.rows);
    for_each_vector<L>(job.block.columns, [&](Index column, auto access) FALCONET_INLINE {
      Vector total = access.load(job.input.data + top * job.input.stride + column);
      for (Index row = top + 1; row < bottom; ++row) {
        total = Kind::combine(total, access.load(job.input.data + row * job.input.stride + column));
      }
      float* result = job.output.data + column;
      access.store(Kind::combine(access.load(result), total), result);
    });
  }
}

HWY_INLINE Vector real_lanes(AllLanes<L> /*access*/, Vector value) {
  return value;
}

HWY_INLINE Vector real_lanes(FirstLanes<L> access, Vector value) {
  return hn::IfThenElseZero(hn::FirstN(tag, static_cast<std::size_t>(access.count)), value);
}

// The arguments are the same in all lanes, and one lane's root and division are the quickest.
HWY_INLINE Vector inverse_deviation(Vector squares, Vector share, float epsilon) {
  const hn::CappedTag<float, 1> one;
  const auto variance = hn::Set(one, hn::GetLane(hn::MulAdd(squares, share, L::splat(epsilon))));
  return L::splat(1 / hn::GetLane(hn::Sqrt(variance)));
}

void softmax_columns(const BlockJob job) {
  for_each_vector<L>(job.block.columns, [&](Index column, auto access) FALCONET_INLINE {
    const auto at = [&](const auto& matrix, Index row) {
      return matrix.data + row * matrix.stride + column;
    };
    Vector largest = L::splat(-infinity);
    for (Index row = 0; row < job.block.rows; ++row) {
      largest = hn::Max(largest, access.load(at(job.input, row)));
    }
    Vector total = hn::Zero(tag);
    for (Index row = 0; row < job.block.rows; ++row) {
      const Vector value = exp_of_negative(hn::Sub(access.load(at(job.input, row)), largest));
      access.store(value, at(job.output, row));
      total = hn::Add(total, value);
    }
    const Vector scale = hn::Div(L::splat(1), total);
    for (Index row = 0; row < job.block.rows; ++row) {
      access.store(hn::Mul(access.load(at(job.output, row)), scale), at(job.output, row));
    }
  });
}

// A short row is one chain of sums, a root and a division, so several rows go side by side. The
// last row stands in for any that the last band lacks.
void normalize_short_rows(const NormalizeJob job) {
  constexpr int band = 4;
  const auto [rows, columns] = job.rows.block;
  const Vector share = L::splat(1 / static_cast<float>(columns));
  for (Index top = 0; top < rows; top += band) {
    const float* inputs[band];
    float* outputs[band];
    Vector means[band];
    Vector scales[band];
    const auto for_each_row = [](auto body) FALCONET_INLINE { unroll<band>(body); };
    for_each_row([&](int i) FALCONET_INLINE {
      inputs[i] = job.rows.input.data + HWY_MIN(top + i, rows - 1) * job.rows.input.stride;
      outputs[i] = job.rows.output.data + HWY_MIN(top + i, rows - 1) * job.rows.output.stride;
      means[i] = scales[i] = hn::Zero(tag);
    });
    if (job.centered) {
      for_each_vector<L>(columns, [&](Index column, auto access) FALCONET_INLINE {
        for_each_row([&](int i) FALCONET_INLINE {
          means[i] = hn::Add(means[i], access.load(inputs[i] + column));
        });
      });
      for_each_row([&](int i)
                       FALCONET_INLINE { means[i] = hn::Mul(Sum::spread(means[i]), share); });
    }
    for_each_vector<L>(columns, [&](Index column, auto access) FALCONET_INLINE {
      for_each_row([&](int i) FALCONET_INLINE {
        const Vector deviation =
            real_lanes(access, hn::Sub(access.load(inputs[i] + column), means[i]));
        scales[i] = hn::MulAdd(deviation, deviation, scales[i]);
      });
    });
    for_each_row([&](int i) FALCONET_INLINE {
      scales[i] = inverse_deviation(Sum::spread(scales[i]), share, job.epsilon);
    });
    for_each_vector<L>(columns, [&](Index column, auto access) FALCONET_INLINE {
      const Vector scale = access.load(job.scale + column);
      const Vector bias = access.load(job.bias + column);
      Vector units[band];
      for_each_row([&](int i) FALCONET_INLINE {
        units[i] = hn::Mul(hn::Sub(access.load(inputs[i] + column), means[i]), scales[i]);
      });
      for_each_row([&](int i) FALCONET_INLINE {
        access.store(hn::MulAdd(units[i], scale, bias), outputs[i] + column);
      });
    });
  }
}

void normalize_rows(const NormalizeJob job) {
  const Index columns = job.rows.block.columns;
  const Vector share = L::splat(1 / static_cast<float>(columns));
  for (Index row = 0; row < job.rows.block.rows; ++row) {
    const float* input = job.rows.input.data + row * job.rows.input.stride;
    float* output = job.rows.output.data + row * job.rows.output.stride;
    const Vector mean =
        job.centered ? hn::Mul(fold_values<Sum>(input, columns), share) : hn::Zero(tag);
    const Vector squares = fold<Sum>(columns, [&](Index column, auto access) FALCONET_INLINE {
      const Vector deviation = hn::Sub(access.load(input + column), mean);
      return hn::Mul(deviation, deviation);
    });
    const Vector scale = inverse_deviation(squares, share, job.epsilon);
    for_each_vector<L>(columns, [&](Index column, auto access) FALCONET_INLINE {
      const Vector unit = hn::Mul(hn::Sub(access.load(input + column), mean), scale);
      access.store(
          hn::MulAdd(unit, access.load(job.scale + column), access.load(job.bias + column)),
          output + column);
    });
  }
}

}  // namespace

void sum_across(const BlockJob& job) {
  reduce_across<Sum>(job);
}

void sum_down(const BlockJob& job) {
  reduce_down<Sum>(job);
}

void minimum_across(const BlockJob& job) {
  reduce_across<Minimum>(job);
}

void minimum_down(const BlockJob& job) {
  reduce_down<Minimum>(job);
}

void maximum_across(const BlockJob& job) {
  reduce_across<Maximum>(job);
}

void maximum_down(const BlockJob& job) {
  reduce_down<Maximum>(job);
}

void softmax_across(const BlockJob& job) {
  // Each pass takes several rows, so that one row's reduction overlaps the next one's work.
  constexpr Index band = 8;
  const Index columns = job.block.columns;
  for (Index top = 0; top < job.block.rows; top += band) {
    const Index rows = HWY_MIN(band, job.block.rows - top);
    const auto row_of = [&](const auto& matrix, Index row) {
      return matrix.data + (top + row) * matrix.stride;
    };
    Vector totals[band];
    for (Index row = 0; row < rows; ++row) {
      totals[row] = fold_values<QuickMaximum>(row_of(job.input, row), columns);
    }
    for (Index row = 0; row < rows; ++row) {
      const float* input = row_of(job.input, row);
      float* output = row_of(job.output, row);
      const Vector largest = totals[row];
      totals[row] = fold<Sum>(columns, [&](Index column, auto access) FALCONET_INLINE {
        const Vector value = exp_of_negative(hn::Sub(access.load(input + column), largest));
        access.store(value, output + column);
        return value;
      });
    }
    for (Index row = 0; row < rows; ++row) {
      float* output = row_of(job.output, row);
      const Vector scale = hn::Div(L::splat(1), totals[row]);
      for_each_vector<L>(columns, [&](Index column, auto access) FALCONET_INLINE {
        access.store(hn::Mul(access.load(output + column), scale), output + column);
      });
    }
  }
}

void softmax_down(const BlockJob& job) {
  softmax_columns(job);
}

void normalize(const NormalizeJob& job) {
  constexpr Index short_row = 24 * lanes;
  job.rows.block.columns <= short_row ? normalize_short_rows(job) : normalize_rows(job);
}

}  // namespace falconet::cpu::FALCONET_ISA
