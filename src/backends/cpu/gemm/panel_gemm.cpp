#include "backends/cpu/gemm/panel_gemm.h"

#include <numeric>

#include "backends/cpu/gemm/narrow_weights.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Enough rows to repay making a float panel many times over, and few enough to stay in the cache.
constexpr Index most_rows_for_panel = 256;

std::string blocks_kernel_name(bool is_gemv, const PackedBlocks& weights) {
  return message("{} of {}-bit blocks", is_gemv ? "gemv" : "gemm", weights.bits());
}

// The kernels for fields of either width have the same lanes, and a build has both or neither.
constexpr KernelVariant any_fields = {.size = 4};

bool multiplies_in_int8(const StepContext& context, DequantizeBlocks format) {
  const Index depth = context.program.shape(context.step.inputs[0]).back();
  return format.allows_int8 && format.codebook == nullptr &&
         (format.block % block_step == 0 || format.block >= depth) &&
         context.kernels.find(kernel::gemm_int8_blocks, any_fields);
}

// Scaling each block's integer sums would take a matrix unit longer than multiplying in floats. So
// where there is one, enough rows repay making float panels from the same packed weights.
bool is_faster_on_matrix_unit(const StepContext& context) {
  constexpr double unpacking_cycles = 2;  // For a vector of weights.
  const GemmFormat& floats = context.kernels.find(kernel::gemm<float>).format();
  const auto& bytes = context.kernels.find(kernel::gemm_int8_blocks, any_fields).format();
  const Shape& results = context.program.shape(context.step.outputs[0]);
  const auto rows = static_cast<double>(element_count(without(results, results.rank() - 1)));
  return floats.is_for_matrix_unit() && floats.lanes == bytes.lanes &&
         unpacking_cycles + rows * floats.cycles < rows * bytes.cycles;
}

// What the GEMMs that multiply in floats share.
class FloatPanelGemm : public PanelGemm {
 protected:
  explicit FloatPanelGemm(const StepContext& context)
      : gemm_(context.kernels.find(kernel::gemm<float>)),
        panels_(gemm_.format(), context.program.shape(context.step.outputs[0]).back()),
        depth_(context.program.shape(context.step.inputs[0]).back()) {}

  Plan float_plan(std::string name, Index scratch_floats, Index granule) const {
    const double cycles = panels_.cycles * static_cast<double>(depth_);
    return {.name = std::move(name),
            .scratch = {.per_thread = TensorType{DType::f32, {scratch_floats}}.bytes()},
            .most_rows = most_rows_for_panel,
            .granule = granule,
            .row_cycles = cycles,
            .read_cycles = cycles};
  }

  // `make_panel` puts some columns of the weights into a panel, and may say what to prefetch.
  void multiply_by_panels(const GemmPart& part, float* scratch,
                          FunctionRef<void(Range, float* panel, GemmJob&)> make_panel) const {
    const Index width = panels_.width();
    for (Index first = part.columns.begin; first < part.columns.end; first += panels_.job_width()) {
      const Index end = std::min(first + panels_.job_width(), part.columns.end);
      GemmJob job =
          panel_job(part.input, {part.rows.size(), end - first}, depth_, panels_, scratch);
      for (Index column = first; column < end; column += width) {
        make_panel({column, std::min(column + width, end)}, scratch + (column - first) * depth_,
                   job);
      }
      gemm_(job, part.epilogue_at(0, first - part.columns.begin));
    }
  }

  GemmKernel gemm_;
  Panels panels_;
  Index depth_;
};

class FloatBlockGemm final : public FloatPanelGemm {
 public:
  FloatBlockGemm(const StepContext& context, DequantizeBlocks format)
      : FloatPanelGemm(context),
        weights_(pack_blocks(context, format)),
        gemv_(context.kernels.find(kernel::gemv_blocks, weights_.variant())),
        dequantize_(context.kernels.find(kernel::dequantize_blocks, weights_.variant())) {}

  // A panel has room for a GEMV's packed row too.
  Plan plan(const StepContext& /*context*/, Index rows, Index usual_rows) const override {
    const Index depth = weights_.padded_depth();
    const bool is_gemv = usual_rows <= most_gemv_rows;
    return float_plan(
        blocks_kernel_name(is_gemv, weights_),
        rows <= most_gemv_rows ? depth + weights_.blocks() : depth * panels_.job_width(),
        is_gemv ? gemv_streams * panels_.format.lanes : panels_.job_width());
  }

  void multiply(const RunContext& context, const GemmPart& part, int thread) const override {
    auto* scratch = context.scratch_of<float>(thread);
    if (part.rows.size() > most_gemv_rows) {
      return multiply_by_panels(part, scratch, [&](Range columns, float* panel, GemmJob& job) {
        const Index width = round_up(columns.size(), panels_.format.lanes);
        const BlockWeights weights = weights_.columns(columns);
        dequantize_(weights, {panel, width});
        job.prefetch_bytes_per_panel = width * weights_.padded_depth() * weights_.bits() / 8;
        job.prefetch =
            reinterpret_cast<const std::byte*>(weights.words) + job.prefetch_bytes_per_panel;
      });
    }
    for (Index row = 0; row < part.rows.size(); ++row) {
      gemv_(weights_.columns(part.columns), part.input.data + row * part.input.stride, depth_,
            scratch, part.epilogue_at(row, 0));
    }
  }

 private:
  PackedBlocks weights_;
  KernelFor<kernel::gemv_blocks> gemv_;
  KernelFor<kernel::dequantize_blocks> dequantize_;
};

class Int8BlockGemm final : public PanelGemm {
 public:
  Int8BlockGemm(const StepContext& context, DequantizeBlocks format)
      : weights_(pack_blocks(context, format)),
        gemm_(context.kernels.find(kernel::gemm_int8_blocks, weights_.variant())),
        depth_(context.program.shape(context.step.inputs[0]).back()),
        group_(std::gcd(weights_.block(), gemm_.format().most_group)),
        row_bytes_(weights_.padded_depth() / group_ * (group_ + Index{sizeof(GroupFooter)})) {}

  Plan plan(const StepContext& context, Index rows, Index usual_rows) const override {
    constexpr Index least_rows = 48;  // Fewer would not repay unpacking a panel.
    constexpr double bytes_per_cycle = 8;
    const Int8BlockFormat& format = gemm_.format();
    const Index columns = context.program.shape(context.step.outputs[0]).back();
    const Index steps = rows <= most_gemv_rows ? 0 : weights_.padded_depth() / block_step;
    const auto weights = static_cast<double>(columns * depth_);
    return {
        .name = "int8 " + blocks_kernel_name(usual_rows <= most_gemv_rows, weights_),
        .scratch = {TensorType{DType::u8, {rows, row_bytes_}}.bytes(),
                    TensorType{DType::u8, {steps, format.panel_bytes}}.bytes()},
        .most_rows = std::max(static_cast<Index>(context.cache_bytes) / 2 / row_bytes_, least_rows),
        .granule = gemv_streams * format.lanes,
        .row_cycles = weights / static_cast<double>(format.lanes) * format.cycles,
        .read_cycles = weights * static_cast<double>(weights_.bits()) / 8 / bytes_per_cycle,
        .pack_cycles = static_cast<double>(depth_)};
  }

  void pack_rows(const RunContext& context, Matrix<const float> input, Range rows) const override {
    gemm_.format().round_rows({input, depth_, weights_.block(), rounded(context, rows)});
  }

  void multiply(const RunContext& context, const GemmPart& part, int thread) const override {
    gemm_(weights_.columns(part.columns), rounded(context, part.rows),
          context.scratch_of<std::byte>(thread), part.epilogue_at(0, 0));
  }

 private:
  RoundedRows rounded(const RunContext& context, Range rows) const {
    auto* all = reinterpret_cast<std::uint8_t*>(context.shared_scratch);
    return {{all + rows.begin * row_bytes_, row_bytes_}, rows.size(), group_};
  }

  PackedBlocks weights_;
  KernelFor<kernel::gemm_int8_blocks> gemm_;
  Index depth_;
  Index group_;
  Index row_bytes_;
};

class NarrowGemm final : public FloatPanelGemm {
 public:
  explicit NarrowGemm(const StepContext& context)
      : FloatPanelGemm(context),
        weights_(context),
        gemv_(context.kernels.find(kernel::gemv_narrow, {.from = weights_.all().dtype})),
        widen_(context.kernels.find(kernel::widen_panel, {.from = weights_.all().dtype})) {}

  Plan plan(const StepContext& /*context*/, Index rows, Index usual_rows) const override {
    const bool is_gemv = usual_rows <= most_gemv_rows;
    return float_plan(message("{} of {} weights", is_gemv ? "gemv" : "gemm", weights_.all().dtype),
                      rows <= most_gemv_rows ? 0 : depth_ * panels_.job_width(),
                      is_gemv ? gemv_streams * panels_.format.lanes : panels_.job_width());
  }

  void multiply(const RunContext& context, const GemmPart& part, int thread) const override {
    if (part.rows.size() > most_gemv_rows) {
      return multiply_by_panels(
          part, context.scratch_of<float>(thread),
          [&](Range columns, float* panel, GemmJob& job) { widen(columns, panel, job); });
    }
    for (Index row = 0; row < part.rows.size(); ++row) {
      gemv_(weights_.columns(part.columns), part.input.data + row * part.input.stride,
            part.epilogue_at(row, 0));
    }
  }

 private:
  void widen(Range columns, float* panel, GemmJob& job) const {
    const PackedColumns& all = weights_.all();
    const Index width = round_up(columns.size(), panels_.format.lanes);
    widen_(weights_.columns(columns), {panel, width});
    job.prefetch_bytes_per_panel = width * depth_ * bytes_of(all.dtype);
    job.prefetch = all.column(columns.begin).data + job.prefetch_bytes_per_panel;
  }

  NarrowWeights weights_;
  KernelFor<kernel::gemv_narrow> gemv_;
  KernelFor<kernel::widen_panel> widen_;
};

class TransposedGemm final : public FloatPanelGemm {
 public:
  explicit TransposedGemm(const StepContext& context)
      : FloatPanelGemm(context),
        gemv_(context.kernels.find(kernel::gemv_transposed)),
        copies_(context.kernels),
        weights_(context.input(1, Layout::rows)) {}

  Plan plan(const StepContext& /*context*/, Index rows, Index usual_rows) const override {
    return float_plan(usual_rows <= most_gemv_rows ? "gemv" : "gemm",
                      rows <= most_gemv_rows ? 0 : depth_ * panels_.job_width(),
                      panels_.job_width());
  }

  void multiply(const RunContext& context, const GemmPart& part, int thread) const override {
    const HostView weights = weights_.view(context);
    if (part.rows.size() > most_gemv_rows) {
      auto* scratch = context.scratch_of<float>(thread);
      return multiply_by_panels(part, scratch, [&](Range columns, float* panel, GemmJob& /*job*/) {
        panels_.pack(copies_,
                     {weights.address(columns.begin * weights.strides[0]),
                      DType::f32,
                      {columns.size(), depth_, 1, 1},
                      {weights.strides[0], 1, 0, 0}},
                     panel);
      });
    }
    const float* first = weights_.data<float>(context) + part.columns.begin * weights.strides[0];
    for (Index row = 0; row < part.rows.size(); ++row) {
      gemv_({.vector = part.input.data + row * part.input.stride,
             .matrix = {first, weights.strides[0]},
             .depth = depth_,
             .columns = part.columns.size(),
             .epilogue = part.epilogue_at(row, 0)});
    }
  }

 private:
  KernelFor<kernel::gemv_transposed> gemv_;
  CopyKernels copies_;
  HostOperand weights_;
};

}  // namespace

std::unique_ptr<PanelGemm> make_block_gemm(const StepContext& context, DequantizeBlocks format) {
  if (multiplies_in_int8(context, format) && !is_faster_on_matrix_unit(context)) {
    return std::make_unique<Int8BlockGemm>(context, format);
  }
  return std::make_unique<FloatBlockGemm>(context, format);
}

PackedBlocks pack_blocks(const StepContext& context, DequantizeBlocks format) {
  const Kernels& kernels = context.kernels;
  return {context, format,
          multiplies_in_int8(context, format)
              ? kernels.find(kernel::gemm_int8_blocks, any_fields).format().lanes
              : kernels.find(kernel::gemv_blocks, any_fields).format().lanes};
}

std::unique_ptr<PanelGemm> make_narrow_gemm(const StepContext& context) {
  return std::make_unique<NarrowGemm>(context);
}

std::unique_ptr<PanelGemm> make_transposed_gemm(const StepContext& context) {
  return std::make_unique<TransposedGemm>(context);
}

GemmJob panel_job(Matrix<const float> input, Block results, Index depth, const Panels& panels,
                  const float* panel) {
  static constexpr Index whole_row = 0;
  return {.input = {input.data, 0, input.stride},
          .line_length = results.rows,
          .pixels = results.rows,
          .segment_offsets = &whole_row,
          .segments = 1,
          .segment_depth = depth,
          .weights = panel,
          .panel_vectors = panels.vectors,
          .columns = results.columns};
}

}  // namespace falconet::cpu
