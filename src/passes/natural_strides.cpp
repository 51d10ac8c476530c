#include "passes/natural_strides.h"

#include "core/memory.h"

namespace falconet {
namespace {

// The values that a convolution or the like will read, directly or through steps that keep axes.
std::vector<bool> find_channels_last_demand(const Program& program,
                                            const std::vector<StepTraits>& layouts) {
  std::vector<bool> demanded(program.values.size());
  for (std::size_t number = program.steps.size(); number-- > 0;) {
    const Step& step = program.steps[number];
    const bool passes_on = step.is<Map, Concat, Slice, Pool>() && demanded[step.outputs[0]];
    for (std::size_t input = 0; input < step.inputs.size(); ++input) {
      const bool demands =
          !is_logical(step.primitive) && layouts[number].inputs[input] == Layout::channels_last;
      if (passes_on || demands) demanded[step.inputs[input]] = true;
    }
  }
  return demanded;
}

std::vector<bool> find_crossed(const Program& program, const std::vector<StepTraits>& layouts) {
  std::vector<bool> crossed(program.values.size());
  for (std::size_t number = 0; number < program.steps.size(); ++number) {
    const Step& step = program.steps[number];
    if (layouts[number].crosses_pixels) crossed[step.inputs[0]] = crossed[step.outputs[0]] = true;
  }
  return crossed;
}

// Pixels that lie a multiple of a kilobyte apart compete for a few sets of the first-level cache,
// which makes a depthwise layer up to five times as slow. A cache line of padding avoids that.
Strides with_padded_pixels(const TensorType& type, const Strides& strides) {
  constexpr Index colliding_bytes = 1024;
  const Index element_bytes = static_cast<Index>(size_of(type.dtype));
  const Index channels = type.shape[1];
  if (channels * element_bytes % colliding_bytes != 0 || type.count() == channels ||
      strides != strides_for(Layout::channels_last, type.shape)) {
    return strides;
  }
  const Index gap = static_cast<Index>(memory_alignment) / element_bytes;
  return strides_for(Layout::channels_last, with(type.shape, 1, channels + gap));
}

bool is_repeated(const Shape& shape, const Strides& strides) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

// Orders an output like the step's largest input that has an order, or else as `otherwise` says.
Strides like_inputs(const Program& program, const Step& step, std::span<const Strides> strides,
                    const Shape& shape, Layout otherwise) {
  std::optional<ValueId> leader;
  for (const ValueId input : step.inputs) {
    if (program.constant(input) || program.shape(input).rank() != shape.rank() ||
        is_repeated(program.shape(input), strides[input])) {
      continue;
    }
    if (!leader || program.type(input).count() > program.type(*leader).count()) leader = input;
  }
  if (!leader) return strides_for(otherwise, shape);
  return strides_in_order(shape, memory_order(program.shape(*leader), strides[*leader]));
}

}  // namespace

NaturalStrides::NaturalStrides(const Program& program, const Backend& backend)
    : strides(program.values.size()), gathers(program.steps.size()) {
  layouts.reserve(program.steps.size());
  for (const Step& step : program.steps) {
    layouts.push_back(is_logical(step.primitive) ? StepTraits{} : backend.traits(program, step));
  }
  const std::vector<bool> demanded = find_channels_last_demand(program, layouts);
  const std::vector<bool> crossed = find_crossed(program, layouts);
  for (const ValueId input : program.inputs) strides[input] = dense_strides(program.shape(input));

  for (std::size_t number = 0; number < program.steps.size(); ++number) {
    const Step& step = program.steps[number];
    for (std::size_t output = 0; output < step.outputs.size(); ++output) {
      const ValueId value = step.outputs[output];
      const Shape& shape = program.shape(value);
      const Layout wanted = demanded[value] ? Layout::channels_last : Layout::dense;
      const Strides as_wanted = strides_for(wanted, shape);
      const auto laid_out = [&](Layout layout) {
        const Strides close = layout == Layout::any
                                  ? like_inputs(program, step, strides, shape, wanted)
                                  : strides_for(layout, shape);
        return crossed[value] ? with_padded_pixels(program.type(value), close) : close;
      };
      if (!is_logical(step.primitive)) {
        strides[value] = laid_out(layouts[number].outputs[output]);
        continue;
      }
      const Shape& source_shape = program.shape(step.inputs[0]);
      const Strides& source = strides[step.inputs[0]];
      const std::optional view =
          view_of_output(step.primitive, source_shape, {.strides = source}, shape);
      gathers[number] = !view;
      if (view) {
        strides[value] = view->strides;
      } else if (step.as<Concat>() != nullptr) {
        strides[value] = laid_out(demanded[value] ? wanted : Layout::any);
      } else if (demanded[value] && reshaped_strides(shape, as_wanted, source_shape)) {
        strides[value] = as_wanted;
      } else {
        strides[value] = strides_for_reshaped_copy(source_shape, source, shape);
      }
    }
  }
}

}  // namespace falconet
