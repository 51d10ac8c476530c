// The routines for Map and Raster.
#include <vector>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/masked_copy.h"
#include "backends/cpu/routines.h"
#include "backends/cpu/strided_copy.h"
#include "backends/step_info.h"

namespace falconet::cpu {
namespace {

// Past this many bytes read and written, a result would have left any cache before it is read.
// Writing it past the caches then spares reading each of its lines first.
constexpr Index streaming_bytes = Index{32} << 20;

bool outgrows_caches(const Program& program, const Step& step) {
  const auto is_large = [&](ValueId output) {
    return static_cast<Index>(program.type(output).bytes()) > streaming_bytes / 8;
  };
  if (std::none_of(step.outputs.begin(), step.outputs.end(), is_large)) return false;
  const StepInfo traffic = describe_step(program, step);
  return traffic.bytes_read + traffic.bytes_written > streaming_bytes;
}

class MapRoutine final : public Routine {
 public:
  MapRoutine(const Map& map, const StepContext& context)
      : interpreter_(context.kernels.vectors, map.expression) {
    kernel = "strips";
    operands_.push_back(context.output());
    for (const ValueId input : context.step.inputs) {
      operands_.push_back(context.operand_like(input, layout_like(operands_.front())));
    }
    for (const HostOperand& operand : operands_) strides_.push_back(operand.strides);
    const Shape extents = merge_axes(operands_.front().shape, strides_, 2);
    walk_ = {extents, Cut::either, interpreter_.cycles_per_element(), context.threads()};
    if (outgrows_caches(context.program, context.step)) interpreter_.stream_output();
  }

  void run(const RunContext& context) const override {
    walk_.run(context, [&](const BlockWalk::Place& place, int /*thread*/) {
      std::array<BlockOperand, max_instructions> blocks;
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        const Strides& strides = strides_[i];
        const DType dtype = operands_[i].dtype;
        const Index offset = place.offset(strides) * static_cast<Index>(size_of(dtype));
        blocks.at(i) = {operands_[i].data(context) + offset, dtype, strides[strides.rank() - 2],
                        strides.back()};
      }
      interpreter_.run(std::span(blocks).subspan(1, operands_.size() - 1), blocks[0], place.block);
    });
  }

 private:
  Interpreter interpreter_;
  std::vector<HostOperand> operands_;  // The output, then the inputs.
  std::vector<Strides> strides_;       // Theirs, over the merged axes.
  BlockWalk walk_;
};

class RasterRoutine final : public Routine {
 public:
  explicit RasterRoutine(const StepContext& context) {
    const bool streams = outgrows_caches(context.program, context.step);
    for (std::size_t i = 0; i < context.step.inputs.size(); ++i) {
      HostOperand source = context.input(i);
      HostOperand target = context.operand(context.step.outputs[i]);
      const StridedCopy copy(context.kernels.vectors, {source.dtype, source.shape}, source.strides,
                             target.strides, context.threads(), streams);
      regions_.push_back({std::move(source), std::move(target), copy});
    }
    kernel = regions_.front().copy.method();
  }

  void run(const RunContext& context) const override {
    for (const auto& [source, target, copy] : regions_) {
      copy.run(source.data(context), target.data(context), context);
    }
  }

 private:
  struct Region {
    HostOperand source;
    HostOperand target;
    StridedCopy copy;
  };

  std::vector<Region> regions_;
};

}  // namespace

RoutinePtr make_routine(const Map& map, const StepContext& context) {
  if (RoutinePtr routine = make_masked_copy(map, context)) return routine;
  if (!Interpreter::accepts(map.expression)) return nullptr;
  return std::make_unique<MapRoutine>(map, context);
}

RoutinePtr make_routine(const Raster& /*raster*/, const StepContext& context) {
  return std::make_unique<RasterRoutine>(context);
}

}  // namespace falconet::cpu
