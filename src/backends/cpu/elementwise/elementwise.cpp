// The routines for Map and Raster.
#include <atomic>
#include <vector>

#include "backends/cpu/elementwise/interpreter.h"
#include "backends/cpu/elementwise/masked_copy.h"
#include "backends/cpu/elementwise/typed_interpreter.h"
#include "backends/cpu/routines.h"
#include "backends/cpu/strided_copy.h"
#include "backends/step_info.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// An ordinary store reads its cache line first, so it counts twice. Past this much traffic a result
// would leave the caches before it is used, and non-temporal stores are faster.
constexpr Index non_temporal_bytes = Index{32} << 20;

bool outgrows_caches(const Program& program, const Step& step) {
  const auto is_large = [&](ValueId output) {
    return static_cast<Index>(program.type(output).bytes()) > non_temporal_bytes / 8;
  };
  if (std::none_of(step.outputs.begin(), step.outputs.end(), is_large)) return false;
  const StepInfo traffic = describe_step(program, step);
  return traffic.bytes_read + 2 * traffic.bytes_written > non_temporal_bytes;
}

template <typename SomeInterpreter>
class MapRoutine final : public Routine {
 public:
  MapRoutine(const Map& map, const StepContext& context)
      : interpreter_(context.kernels, map.expression) {
    kernel = in_floats ? "strips" : "typed strips";
    const auto add = [&](const HostOperand& operand) {
      operands_.push_back(operand.address());
      strides_.push_back(operand.strides);
    };
    const HostOperand output = context.output();
    add(output);
    for (const ValueId input : context.step.inputs) {
      add(context.operand_like(input, layout_like(output)));
    }
    Shape extents = merge_axes(output.shape, strides_, 2);
    lengthen_tiny_blocks(extents);
    loop_ = {extents, Cut::either, interpreter_.cycles_per_element(), context.threads()};
    if constexpr (in_floats) {
      if (outgrows_caches(context.program, context.step)) interpreter_.use_non_temporal_stores();
    }
  }

  void run(const RunContext& context) const override {
    std::atomic<bool> divides_by_zero = false;
    loop_.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      std::array<BlockOperand, max_instructions> blocks;
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        const Strides& strides = strides_[i];
        const DType dtype = operands_[i].dtype;
        const Index offset = place.offset(strides) * static_cast<Index>(size_of(dtype));
        blocks.at(i) = {operands_[i].data(context) + offset, dtype, strides[strides.rank() - 2],
                        strides.back()};
      }
      const std::span inputs = std::span(blocks).subspan(1, operands_.size() - 1);
      if constexpr (in_floats) {
        interpreter_.run(inputs, blocks[0], place.block);
      } else if (!interpreter_.run(inputs, blocks[0], place.block)) {
        divides_by_zero = true;
      }
    });
    require(!divides_by_zero, "an integer is divided by zero");
  }

 private:
  static constexpr bool in_floats = std::is_same_v<SomeInterpreter, Interpreter>;

  // Each block has a cost of its own, so the longest axis serves as the rows instead. That pays
  // sooner where rows fill their cache lines, since their order then hardly matters.
  void lengthen_tiny_blocks(Shape& extents) {
    const Index least_block = extents.back() >= max_lanes ? 256 : 48;
    const Index rows = extents.rank() - 2;
    if (extents[rows] * extents.back() >= least_block) return;
    const Index longest = std::max_element(extents.begin(), extents.end() - 1) - extents.begin();
    std::swap(extents[longest], extents[rows]);
    for (Strides& strides : strides_) std::swap(strides[longest], strides[rows]);
  }

  SomeInterpreter interpreter_;
  SmallVector<HostAddress, 4> operands_;  // The output, then the inputs.
  SmallVector<Strides, 4> strides_;       // Theirs, over the merged axes.
  BlockLoop loop_;
};

// One copy of a Raster. It may grow axes, to cover the regions after it.
struct RasterRegion {
  std::size_t number;  // Of the first input and output that it covers.
  Shape shape;
  View source;
  View target;
};

bool is_shifted(const View& a, const View& b) {
  return a.buffer == b.buffer && a.strides == b.strides;
}

// Joins the regions in pairs, if the second of each is the first again at other offsets. The slices
// that spell out space-to-depth so become one pass over memory.
bool join_pairs(std::vector<RasterRegion>& regions) {
  if (regions.size() % 2 != 0) return false;
  std::vector<RasterRegion> joined;
  for (std::size_t i = 0; i < regions.size(); i += 2) {
    RasterRegion both = regions[i];
    const RasterRegion& next = regions[i + 1];
    if (both.shape != next.shape || both.shape.rank() == max_rank ||
        !is_shifted(both.source, next.source) || !is_shifted(both.target, next.target)) {
      return false;
    }
    both.shape.push_back(2);
    both.source.strides.push_back(next.source.offset - both.source.offset);
    both.target.strides.push_back(next.target.offset - both.target.offset);
    joined.push_back(both);
  }
  regions = std::move(joined);
  return true;
}

std::vector<RasterRegion> regions_of(const StepContext& context,
                                     std::span<const HostOperand> sources) {
  const Program& program = context.program;
  std::vector<RasterRegion> regions;
  bool may_join = true;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const ProgramValue& input = program.values[context.step.inputs[i]];
    const View source{input.view.buffer, input.view.offset, sources[i].strides};
    regions.push_back({i, input.type.shape, source, program.values[context.step.outputs[i]].view});
    may_join = may_join && !input.constant && input.type.dtype == sources[0].dtype;
  }
  while (may_join && regions.size() > 1) may_join = join_pairs(regions);
  return regions;
}

class RasterRoutine final : public Routine {
 public:
  explicit RasterRoutine(const StepContext& context) {
    const bool non_temporal = outgrows_caches(context.program, context.step);
    const CopyKernels kernels(context.kernels);
    std::vector<HostOperand> sources;
    sources.reserve(context.step.inputs.size());
    for (const ValueId input : context.step.inputs) sources.push_back(context.operand(input));
    for (const auto& [number, shape, source, target] : regions_of(context, sources)) {
      const StridedCopy copy(kernels, {sources[number].dtype, shape}, source.strides,
                             target.strides, context.threads(), non_temporal);
      copies_.push_back({sources[number], context.operand(context.step.outputs[number]), copy});
    }
    kernel = copies_.front().copy.method();
  }

  void run(const RunContext& context) const override {
    for (const auto& [source, target, copy] : copies_) {
      // A KV cache that is updated in place is there already.
      if (source.data(context) == target.data(context)) continue;
      copy.run(source.data(context), target.data(context), context);
    }
  }

 private:
  struct Copy {
    HostOperand source;
    HostOperand target;
    StridedCopy copy;
  };

  std::vector<Copy> copies_;
};

RoutinePtr make_map(const StepContext& context) {
  const auto& map = context.primitive<Map>();
  if (!feature::all_types.is_built) {
    if (!Interpreter::composes(map.expression)) return nullptr;
    return std::make_unique<MapRoutine<Interpreter>>(map, context);
  }
  if (RoutinePtr routine = make_masked_copy(map, context)) return routine;
  const bool fits_floats = Interpreter::accepts(map.expression);
  const bool gives_floats = fits_floats && is_float(map.expression.back().dtype);
  if (!gives_floats && TypedInterpreter::accepts(context.kernels, map.expression)) {
    return std::make_unique<MapRoutine<TypedInterpreter>>(map, context);
  }
  return fits_floats ? std::make_unique<MapRoutine<Interpreter>>(map, context) : nullptr;
}

void set_map_traits(const StepQuery& query, StepTraits& traits) {
  traits.outputs[0] = Layout::any;
  traits.fuses = Interpreter::composes(query.step.as<Map>()->expression);
}

HalfUse map_half_use(const StepContext& context) {
  return Interpreter::composes(context.primitive<Map>().expression) ? HalfUse::any : HalfUse::none;
}

}  // namespace

extern constinit const RoutineTable elementwise_routines = {
    {.primitive = kinds<Map>,
     .make = make_map,
     .takes_types = always,
     .set_traits = set_map_traits,
     .may_overwrite = always,
     .half_use = map_half_use},
    {.primitive = kinds<Raster>, .make = construct<RasterRoutine>, .takes_types = always},
};

}  // namespace falconet::cpu
