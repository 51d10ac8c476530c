#include "backends/cpu/sparse/sparse_weights.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstring>
#include <numeric>

#include "backends/cpu/integers/requantization.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// A slice of a tile stays in the L1 cache, and a byte numbers its rows.
constexpr Index slice_input_bytes = 24 << 10;
constexpr Index most_slice_rows = 256;

// A sparse kernel gains nothing below this share of zeros, with room for a sample's error.
constexpr double least_sampled_share = 0.25;
// Allows for a tile's idle lanes, and for the error of the estimates.
constexpr double least_sparse_gain = 1.15;
// Loading and storing a vector of sums, and starting its loop.
constexpr double sum_cycles = 1.2;
// With one pixel, each weight is bound by its loads, and the dense kernel by reading its weights.
constexpr double lone_weight_cycles = 1.2;
constexpr double cached_bytes_per_cycle = 28;
constexpr double uncached_bytes_per_cycle = 6;

constexpr double largest_exact_float = 1 << 24;
constexpr Index window_bundles = window_columns / bundle_columns;

// The packed data starts with this, and goes on with the weights, the windows and the rows.
struct alignas(memory_alignment) SparseHeader {
  bool shares_rows;
  Index steps;
  double cycles;
};

struct PackedWindow {
  Index first_step;
  std::array<SparseBundle, window_bundles> bundles;
};

// The kernels that store read whole vectors of columns.
Index bundles_for(Index columns) {
  return std::min(round_up(columns, max_lanes), window_columns) / bundle_columns;
}

// The commonest value stands for zero, whatever the zero point.
bool has_common_value(std::vector<double> sample) {
  std::erase_if(sample, [](double x) { return std::isnan(x); });
  std::ranges::sort(sample);
  const auto run =
      static_cast<std::size_t>(static_cast<double>(sample.size()) * least_sampled_share);
  for (std::size_t i = 0; i + run < sample.size(); ++i) {
    if (sample[i] == sample[i + run]) return true;
  }
  return false;
}

// Scaling, casting and moving weights all keep their zeros.
bool looks_sparse(const Constant& constant, const CompileContext& context) {
  return context.constants.has(
      Property::sparse, constant, context.evaluator, [&](const Constant& x) {
        const Recipe* recipe = x.recipe();
        if (recipe == nullptr) {
          return has_common_value(
              sample_elements(std::get<StoredTensor>(x.source), 4, 64, context.evaluator));
        }
        return std::ranges::any_of(recipe->operands, [&](const ConstantPtr& operand) {
          return without_repeats(operand) == operand && looks_sparse(*operand, context);
        });
      });
}

// One window of the weights in one slice of the depth.
class DenseWindow {
 public:
  DenseWindow(const HostView& weights, std::span<const int> zero_points, Index first, Range rows)
      : bundles_(bundles_for(weights.shape[0] - first)) {
    const SignedWeights read(weights);
    for (Index column = 0; column < std::min(weights.shape[0] - first, window_columns); ++column) {
      Index offset = (first + column) * weights.strides[0] + rows.begin * weights.strides[1];
      for (Index row = 0; row < rows.size(); ++row, offset += weights.strides[1]) {
        const float weight =
            zero_points.empty()
                ? read_unaligned<float>(weights.data + offset * Index{sizeof(float)})
                : static_cast<float>(read(offset) - zero_points.data()[first + column]);
        values_[column][row] = weight;
        non_zeros_[column][static_cast<std::size_t>(row)] = weight != 0;
      }
    }
  }

  std::array<SparseBundle, window_bundles> bundle(bool shares_rows) const {
    std::array<std::uint8_t, window_columns> order{};
    std::iota(order.begin(), order.end(), 0);
    std::array<std::size_t, window_columns> counts{};
    std::ranges::transform(non_zeros_, counts.begin(), [](const Rows& x) { return x.count(); });
    if (!shares_rows) {
      std::sort(order.begin(), order.begin() + bundles_ * bundle_columns, [&](auto a, auto b) {
        return std::pair(counts.at(a), a) < std::pair(counts.at(b), b);
      });
    }
    std::array<SparseBundle, window_bundles> bundles{};
    const std::uint8_t* next = order.data();
    for (SparseBundle& each : bundles) {
      for (std::uint8_t& column : each.columns) column = *next++;
      each.steps = static_cast<std::uint16_t>(shares_rows ? rows_in_use(each).count()
                                                          : counts.at(each.columns.back()));
    }
    return bundles;
  }

  // A short column is filled up with its own zeros.
  void write(const SparseBundle& bundle, bool shares_rows, float* weights,
             std::uint8_t* rows) const {
    for (Index place = 0; const std::uint8_t column : bundle.columns) {
      const Rows used = shares_rows ? rows_in_use(bundle) : non_zeros_[column];
      std::size_t zeros = bundle.steps - used.count();
      for (Index row = 0, step = 0; step < bundle.steps; ++row) {
        if (!used[static_cast<std::size_t>(row)]) {
          if (zeros == 0) continue;
          --zeros;
        }
        const Index number = step * bundle_columns + place;
        weights[number] = values_[column][row];
        rows[shares_rows ? step : number] = static_cast<std::uint8_t>(row);
        ++step;
      }
      ++place;
    }
  }

  void add_magnitudes(double* totals) const {
    for (const auto& column : values_) {
      for (const float weight : column) *totals += std::abs(weight);
      ++totals;
    }
  }

 private:
  using Rows = std::bitset<most_slice_rows>;

  Rows rows_in_use(const SparseBundle& bundle) const {
    Rows all;
    for (const std::uint8_t column : bundle.columns) all |= non_zeros_[column];
    return all;
  }

  Index bundles_;
  float values_[window_columns][most_slice_rows] = {};
  Rows non_zeros_[window_columns];
};

class SparsePacker {
 public:
  SparsePacker(const HostView& weights, std::span<const int> zero_points, Index slices)
      : weights_(weights), zero_points_(zero_points), slices_(slices) {
    std::vector<double> magnitudes(
        static_cast<std::size_t>(round_up(weights.shape[0], window_columns)));
    for_each_window([&](const DenseWindow& window, Index column, Index /*slice*/) {
      for (const SparseBundle& bundle : window.bundle(false)) own_steps_ += bundle.steps;
      for (const SparseBundle& bundle : window.bundle(true)) shared_steps_ += bundle.steps;
      if (!zero_points.empty()) window.add_magnitudes(magnitudes.data() + column);
    });
    is_exact_ = std::ranges::max(magnitudes) * largest_byte <= largest_exact_float;
  }

  bool is_exact() const { return is_exact_; }

  SparseHeader choose(const SparseFormat& format) const {
    const double own = format.cycles * static_cast<double>(own_steps_ * bundle_columns);
    const double shared =
        format.shared_cycles * static_cast<double>(shared_steps_ * bundle_columns);
    const auto columns = static_cast<double>(round_up(weights_.shape[0], max_lanes));
    return {.shares_rows = shared <= own,
            .steps = shared <= own ? shared_steps_ : own_steps_,
            .cycles = std::min(own, shared) + sum_cycles * columns * static_cast<double>(slices_) +
                      format.transpose_cycles * (columns + static_cast<double>(weights_.shape[1]))};
  }

  Memory pack(const SparseHeader& header, ConstantPool& pool) const {
    const Index windows = divide_up(weights_.shape[0], window_columns) * slices_;
    const Index rows_per_step = header.shares_rows ? 1 : bundle_columns;
    Memory memory = pool.allocate_weights(
        sizeof(header) + static_cast<std::size_t>(windows) * sizeof(PackedWindow) +
        TensorType{DType::u8, {header.steps, bundle_columns * Index{sizeof(float)} + rows_per_step}}
            .bytes());
    *memory.as<SparseHeader>() = header;
    auto* weights = reinterpret_cast<float*>(memory.data() + sizeof(header));
    auto* packed = reinterpret_cast<PackedWindow*>(weights + header.steps * bundle_columns);
    auto* rows = reinterpret_cast<std::uint8_t*>(packed + windows);
    Index step = 0;
    for_each_window([&](const DenseWindow& window, Index column, Index slice) {
      PackedWindow& target = packed[column / window_columns * slices_ + slice];
      target = {step, window.bundle(header.shares_rows)};
      for (const SparseBundle& bundle : target.bundles) {
        window.write(bundle, header.shares_rows, weights + step * bundle_columns,
                     rows + step * rows_per_step);
        step += bundle.steps;
      }
    });
    return memory;
  }

 private:
  // In the order in which a run reads them.
  void for_each_window(
      FunctionRef<void(const DenseWindow&, Index column, Index slice)> body) const {
    const Index columns = weights_.shape[0];
    for (Index chunk = 0; chunk < columns; chunk += chunk_columns) {
      for (Index slice = 0; slice < slices_; ++slice) {
        const Range rows = even_part(weights_.shape[1], slices_, slice);
        for (Index column = chunk; column < std::min(chunk + chunk_columns, columns);
             column += window_columns) {
          body(DenseWindow(weights_, zero_points_, column, rows), column, slice);
        }
      }
    }
  }

  const HostView& weights_;
  std::span<const int> zero_points_;
  Index slices_;
  Index own_steps_ = 0;
  Index shared_steps_ = 0;
  bool is_exact_ = true;
};

// Such a layer of a small network finds its weights in the cache.
bool usually_has_one_pixel(const StepContext& context) {
  const Shape& output = context.program.shape(context.step.outputs[0]);
  if (!convolution_of(context.step.primitive)) return output.rank() <= 2;
  return context.program.sizes_are_fixed && output[2] * output[3] == 1;
}

}  // namespace

bool SparseWeights::may_suit(Index depth, const StepContext& context) {
  const ConstantPtr& weights = context.program.constant(context.step.inputs[1]);
  const std::optional conv = convolution_of(context.step.primitive);
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  };
  if (conv &&
      (conv->transposed || conv->groups > 1 || !std::ranges::all_of(conv->window, is_plain)))
    return false;
  // An input with so few channels may lie in planes.
  return weights && depth > least_sparse_depth && looks_sparse(*weights, context.compile);
}

std::optional<SparseWeights> SparseWeights::pack(const Convolution& layer,
                                                 const StepContext& context,
                                                 const DenseRival& rival,
                                                 std::span<const int> zero_points) {
  const SparseFormat& format = context.kernels.find(kernel::sparse_gemm).format();
  const ConstantPtr& constant = context.program.constant(context.step.inputs[1]);
  const double dense_cycles = Panels(rival.format, layer.group_outputs).cycles *
                              static_cast<double>(layer.group_inputs * format.lanes);
  const std::size_t dense_bytes = TensorType{rival.weights, constant->type.shape}.bytes();
  const bool is_cached = usually_has_one_pixel(context) && dense_bytes <= context.cache_bytes;
  const double lone_dense_cycles = static_cast<double>(dense_bytes) /
                                   (is_cached ? cached_bytes_per_cycle : uncached_bytes_per_cycle);

  SparseWeights sparse(layer.group_inputs, layer.group_outputs, format);
  const std::string key =
      message("sparse in {} slices, if under {} and {} cycles, less {}", sparse.slices_,
              static_cast<Index>(dense_cycles), static_cast<Index>(lone_dense_cycles),
              std::string_view(reinterpret_cast<const char*>(zero_points.data()),
                               zero_points.size_bytes()));
  const CompileContext& compile = context.compile;
  // A refusal is kept like packed weights, so that no later plan needs their values.
  sparse.packed_ = compile.constants.packed(
      constant, PackedAs::weights, key, compile.evaluator, [&](const HostView& stored) {
        const HostView weights = layer.filter.apply(stored);
        const SparsePacker packer(weights, zero_points, sparse.slices_);
        const SparseHeader header = packer.choose(format);
        const double lone_cycles =
            lone_weight_cycles * static_cast<double>(header.steps * bundle_columns);
        const bool pays =
            header.cycles * least_sparse_gain < dense_cycles && lone_cycles < lone_dense_cycles;
        return pays && packer.is_exact() ? packer.pack(header, compile.constants) : Memory();
      });
  return sparse.packed_->memory.size() > 0 ? std::optional(std::move(sparse)) : std::nullopt;
}

SparseWeights::SparseWeights(Index depth, Index columns, const SparseFormat& format)
    : depth_(depth),
      columns_(columns),
      slices_(divide_up(depth, std::min(slice_input_bytes /
                                            (format.vectors * format.lanes * Index{sizeof(float)}),
                                        most_slice_rows))) {}

SparseWindow SparseWeights::window(Index column, Index slice) const {
  const auto* header = packed_->memory.as<SparseHeader>();
  const auto* weights = reinterpret_cast<const float*>(header + 1);
  const auto* windows =
      reinterpret_cast<const PackedWindow*>(weights + header->steps * bundle_columns);
  const auto* rows = reinterpret_cast<const std::uint8_t*>(
      windows + divide_up(columns_, window_columns) * slices_);
  const PackedWindow& found = windows[column / window_columns * slices_ + slice];
  return {found.bundles.data(), bundles_for(columns_ - column),
          weights + found.first_step * bundle_columns,
          rows + found.first_step * (header->shares_rows ? 1 : bundle_columns),
          header->shares_rows};
}

bool SparseWeights::shares_rows() const {
  return packed_->memory.as<SparseHeader>()->shares_rows;
}

double SparseWeights::cycles() const {
  return packed_->memory.as<SparseHeader>()->cycles;
}

}  // namespace falconet::cpu
