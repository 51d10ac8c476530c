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

// The lanes that `access` reads. The others change no result.
template <typename Kind>
HWY_INLINE Vector real_lanes(AllLanes<L> /*access*/, Vector value) {
  return value;
}

template <typename Kind>
HWY_INLINE Vector real_lanes(FirstLanes<L> access, Vector value) {
  const auto real = hn::FirstN(tag, static_cast<std::size_t>(access.count));
  return hn::IfThenElse(real, value, L::splat(Kind::identity));
}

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
  for_each_vector<L>(length - position, [&](Index offset, auto access) FALCONET_INLINE {
    total = Kind::combine(total, real_lanes<Kind>(access, term(position + offset, access)));
  });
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

// A row's work is a chain of folds, so several rows go side by side. The last row stands in for any
// that the last band lacks; all of a band's loads therefore come before its stores.
class RowBand {
 public:
  static constexpr int rows = 4;
  using Vectors = std::array<Vector, rows>;

  HWY_INLINE RowBand(const BlockJob& job, Index top) : columns_(job.block.columns) {
    FALCONET_UNROLL
    for (int i = 0; i < rows; ++i) {
      inputs[i] = job.input.data + HWY_MIN(top + i, job.block.rows - 1) * job.input.stride;
      outputs[i] = job.output.data + HWY_MIN(top + i, job.block.rows - 1) * job.output.stride;
    }
  }

  template <typename Body>
  static HWY_INLINE Vectors each(Body body) {
    return {body(0), body(1), body(2), body(3)};
  }

  // Combines `term(row, value)` over each row, and gives the result in every lane.
  template <typename Kind, typename Term>
  HWY_INLINE Vectors fold(Term term) const {
    Vectors totals = each([](int) FALCONET_INLINE { return L::splat(Kind::identity); });
    for_each_vector<L>(columns_, [&](Index column, auto access) FALCONET_INLINE {
      totals = each([&](int i) FALCONET_INLINE {
        return Kind::combine(totals[i],
                             real_lanes<Kind>(access, term(i, access.load(inputs[i] + column))));
      });
    });
    return each([&](int i) FALCONET_INLINE { return Kind::spread(totals[i]); });
  }

  template <typename Access>
  HWY_INLINE void store(const Vectors& results, Index column, Access access) const {
    FALCONET_UNROLL
    for (int i = 0; i < rows; ++i) access.store(results[i], outputs[i] + column);
  }

  const float* inputs[rows];
  float* outputs[rows];

 private:
  Index columns_;
};

void softmax_rows(const BlockJob job) {
  const Index columns = job.block.columns;
  for (Index top = 0; top < job.block.rows; top += RowBand::rows) {
    const RowBand band(job, top);
    const auto largest = band.fold<QuickMaximum>([](int, Vector x) FALCONET_INLINE { return x; });
    auto totals = RowBand::each([](int) FALCONET_INLINE { return hn::Zero(tag); });
    const auto powers_at = [&](Index column) FALCONET_INLINE {
      return RowBand::each([&](int i) FALCONET_INLINE {
        return exp_of_negative(hn::Sub(L::load(band.inputs[i] + column), largest[i]));
      });
    };
    // The last vector overlaps the one before, and waits in registers until it is scaled.
    const Index last = columns - lanes;
    const auto ends = powers_at(last);
    for (Index column = 0; column < last; column += lanes) {
      const auto powers = powers_at(column);
      band.store(powers, column, AllLanes<L>{});
      totals = RowBand::each([&](int i) FALCONET_INLINE { return hn::Add(totals[i], powers[i]); });
    }
    const auto counted = hn::FirstN(tag, static_cast<std::size_t>(round_up(last, lanes) - last));
    const auto scales = RowBand::each([&](int i) FALCONET_INLINE {
      return L::splat(
          1 / hn::GetLane(Sum::spread(hn::Add(totals[i], hn::IfThenZeroElse(counted, ends[i])))));
    });
    for (Index column = 0; column < last; column += lanes) {
      band.store(RowBand::each([&](int i) FALCONET_INLINE {
                   return hn::Mul(L::load(band.outputs[i] + column), scales[i]);
                 }),
                 column, AllLanes<L>{});
    }
    band.store(RowBand::each([&](int i) FALCONET_INLINE { return hn::Mul(ends[i], scales[i]); }),
               last, AllLanes<L>{});
  }
}

void normalize_short_rows(const NormalizeJob job) {
  const auto [rows, columns] = job.rows.block;
  const Vector share = L::splat(1 / static_cast<float>(columns));
  for (Index top = 0; top < rows; top += RowBand::rows) {
    const RowBand band(job.rows, top);
    auto means = RowBand::each([](int) FALCONET_INLINE { return hn::Zero(tag); });
    if (job.centered) {
      const auto sums = band.fold<Sum>([](int, Vector x) FALCONET_INLINE { return x; });
      means = RowBand::each([&](int i) FALCONET_INLINE { return hn::Mul(sums[i], share); });
    }
    const auto squares = band.fold<Sum>([&](int i, Vector x) FALCONET_INLINE {
      return hn::Mul(hn::Sub(x, means[i]), hn::Sub(x, means[i]));
    });
    const auto scales = RowBand::each(
        [&](int i) FALCONET_INLINE { return inverse_deviation(squares[i], share, job.epsilon); });
    for_each_vector<L>(columns, [&](Index column, auto access) FALCONET_INLINE {
      const Vector scale = access.load(job.scale + column);
      const Vector bias = access.load(job.bias + column);
      const auto results = RowBand::each([&](int i) FALCONET_INLINE {
        const Vector deviation = hn::Sub(access.load(band.inputs[i] + column), means[i]);
        return hn::MulAdd(hn::Mul(deviation, scales[i]), scale, bias);
      });
      band.store(results, column, access);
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
  softmax_rows(job);
}

void softmax_down(const BlockJob& job) {
  softmax_columns(job);
}

void normalize(const NormalizeJob& job) {
  constexpr Index short_row = 24 * lanes;
  job.rows.block.columns <= short_row ? normalize_short_rows(job) : normalize_rows(job);
}

}  // namespace falconet::cpu::FALCONET_ISA
