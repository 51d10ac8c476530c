#include "backends/cpu/gemm/panel_gemm.h"

#include "core/fail.h"

namespace falconet::cpu {
namespace {

Panels output_panels(const GemmKernel& gemm, const StepContext& context) {
  return {gemm.format(), context.program.shape(context.step.outputs[0]).back()};
}

// `make_panel` puts some columns of the weights into `panel`.
void multiply_by_panels(const GemmKernel& gemm, const Panels& panels, const GemmPart& part,
                        Index depth, const float* panel, FunctionRef<void(Range)> make_panel) {
  constexpr Index whole_row = 0;
  GemmJob job{.input = {part.input.data, 0, part.input.stride},
              .line_length = part.rows,
              .pixels = part.rows,
              .segment_offsets = &whole_row,
              .segments = 1,
              .segment_depth = depth,
              .weights = panel,
              .panel_vectors = panels.vectors};
  for (Index column = part.columns.begin; column < part.columns.end; column += job.columns) {
    job.columns = std::min(panels.width(), part.columns.end - column);
    make_panel({column, column + job.columns});
    gemm(job, part.epilogue_at(0, column - part.columns.begin));
  }
}

}  // namespace

BlockGemm::BlockGemm(const StepContext& context, DequantizeBlocks format)
    : gemm_(context.kernels.find(kernel::gemm_f32)),
      gemv_(context.kernels.find(kernel::gemv_blocks)),
      dequantize_(context.kernels.find(kernel::dequantize_blocks)),
      weights_(context, format),
      panels_(output_panels(gemm_, context)),
      depth_(context.program.shape(context.step.inputs[0]).back()) {}

std::string BlockGemm::name(Index rows) const {
  return message("{} of {}-bit blocks", rows <= most_gemv_rows ? "gemv" : "gemm", weights_.bits());
}

// A panel has room for a GEMV's packed row too.
std::size_t BlockGemm::scratch_bytes(Index most_rows) const {
  const Index depth = weights_.padded_depth();
  const Index floats =
      most_rows <= most_gemv_rows ? depth + weights_.blocks() : depth * panels_.width();
  return TensorType{DType::f32, {floats}}.bytes();
}

void BlockGemm::multiply(const RunContext& context, const GemmPart& part, int thread) const {
  auto* scratch = context.scratch_of<float>(thread);
  if (part.rows > most_gemv_rows) {
    return multiply_by_panels(gemm_, panels_, part, depth_, scratch, [&](Range columns) {
      dequantize_(weights_.columns(columns),
                  {scratch, round_up(columns.size(), panels_.format.lanes)});
    });
  }
  for (Index row = 0; row < part.rows; ++row) {
    gemv_(weights_.columns(part.columns), part.input.data + row * part.input.stride, depth_,
          scratch, part.epilogue_at(row, 0));
  }
}

TransposedGemm::TransposedGemm(const StepContext& context)
    : gemm_(context.kernels.find(kernel::gemm_f32)),
      gemv_(context.kernels.find(kernel::gemv_transposed)),
      copies_(context.kernels),
      weights_(context.input(1, Layout::rows)),
      panels_(output_panels(gemm_, context)) {}

std::string TransposedGemm::name(Index rows) {
  return rows <= most_gemv_rows ? "gemv" : "gemm";
}

std::size_t TransposedGemm::scratch_bytes(Index most_rows) const {
  if (most_rows <= most_gemv_rows) return 0;
  return TensorType{DType::f32, {weights_.shape[1], panels_.width()}}.bytes();
}

void TransposedGemm::multiply(const RunContext& context, const GemmPart& part, int thread) const {
  const HostView weights = weights_.view(context);
  const Index depth = weights.shape[1];
  if (part.rows > most_gemv_rows) {
    auto* panel = context.scratch_of<float>(thread);
    return multiply_by_panels(gemm_, panels_, part, depth, panel, [&](Range columns) {
      panels_.pack(copies_,
                   {weights.address(columns.begin * weights.strides[0]),
                    DType::f32,
                    {columns.size(), depth, 1, 1},
                    {weights.strides[0], 1, 0, 0}},
                   panel);
    });
  }
  const float* first = weights_.data<float>(context) + part.columns.begin * weights.strides[0];
  for (Index row = 0; row < part.rows; ++row) {
    gemv_({.vector = part.input.data + row * part.input.stride,
           .matrix = {first, weights.strides[0]},
           .depth = depth,
           .columns = part.columns.size(),
           .epilogue = part.epilogue_at(row, 0)});
  }
}

}  // namespace falconet::cpu
