// Gives every value a view of a buffer, and replaces the logical steps with the copies that remain.
//
// Going backward, each output and each concatenation offers its inputs a place inside its own
// buffer. A producer that can write there does so, which is zero-copy. That place, or else a buffer
// of its own, is the value's home. Going forward, the other views follow from the homes, and a
// value that is not where or how its reader needs it is copied.
#include <map>
#include <tuple>
#include <utility>

#include "passes/natural_strides.h"
#include "passes/passes.h"

namespace falconet {
namespace {

// Whether the axis that is contiguous under `natural` stays so, which keeps vector loops fast.
bool keeps_inner_axis(const Shape& shape, const Strides& natural, const Strides& offered) {
  if (shape.empty()) return true;
  const Index inner = memory_order(shape, natural).back();
  return shape[inner] == 1 || offered[inner] == 1;
}

using Places = SmallVector<View, 4>;

class LayoutPass {
 public:
  LayoutPass(Program& program, const PassContext& context)
      : program_(program),
        share_memory_(context.share_memory),
        scatters_(context.backend.traits().scatters_outputs),
        natural_(program, context.backend),
        homes_(program.values.size()),
        is_overwritten_(program.values.size()) {}

  void run() {
    for (const ValueId input : program_.inputs) {
      program_.values[input].view = add_buffer(Buffer::Kind::input, program_.type(input));
    }
    std::vector<View> results;
    for (const ValueId output : program_.outputs) {
      results.push_back(add_buffer(Buffer::Kind::output, program_.type(output)));
      offer(output, results.back());
    }
    const Dataflow flow(program_);
    for (std::size_t number = program_.steps.size(); number-- > 0;) choose_homes(number, flow);

    std::vector<Step> steps = std::exchange(program_.steps, {});
    program_.steps.reserve(steps.size());
    std::vector<NodeList> authors;  // Of each output, should it need a copy.
    for (const ValueId output : program_.outputs) {
      const std::size_t producer = flow.producer(output);
      authors.push_back(producer == Dataflow::nobody ? NodeList{} : steps[producer].nodes);
    }
    for (std::size_t number = 0; number < steps.size(); ++number) {
      place(std::move(steps[number]), number);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      copy({&program_.outputs[i], 1}, {&results[i], 1}, authors[i], 0);
    }
  }

 private:
  View add_buffer(Buffer::Kind kind, const TensorType& type, std::optional<Strides> strides = {}) {
    const View view{program_.buffers.size(), 0, strides ? *strides : dense_strides(type.shape)};
    program_.buffers.push_back(
        {kind, static_cast<std::size_t>(byte_range(type, view.strides).end)});
    return view;
  }

  View own_buffer(ValueId value) {
    return add_buffer(Buffer::Kind::arena, program_.type(value), natural_.strides[value]);
  }

  // A value has one home, so the first offer stands.
  void offer(ValueId value, const std::optional<View>& view) {
    if (share_memory_ && !homes_[value]) homes_[value] = view;
  }

  std::optional<View> input_view(const Step& step, const View& output) const {
    return view_of_input(step.primitive, program_.shape(step.inputs[0]), output,
                         program_.shape(step.outputs[0]));
  }

  // Where each input of a gathering step belongs within `whole`.
  Places places_of_inputs(const Step& step, View whole) const {
    const auto* concat = step.as<Concat>();
    if (concat == nullptr) return {input_view(step, whole).value()};
    Places places;
    for (const ValueId input : step.inputs) {
      places.push_back(whole);
      whole.offset += program_.shape(input)[concat->axis] * whole.strides[concat->axis];
    }
    return places;
  }

  // Whether the step's first input, and every view of it, is otherwise read only by earlier steps.
  bool is_last_reader(std::size_t number, const Dataflow& flow) const {
    std::vector pending = {program_.steps[number].inputs[0]};
    for (int own_reads = 0; !pending.empty();) {
      const ValueId value = pending.back();
      pending.pop_back();
      for (const std::size_t reader : flow.readers(value)) {
        if (reader > number || (reader == number && ++own_reads > 1)) return false;
        const Step& step = program_.steps[reader];
        if (is_logical(step.primitive) && !step.is<Concat>()) pending.push_back(step.outputs[0]);
      }
    }
    return true;
  }

  void choose_homes(std::size_t number, const Dataflow& flow) {
    const Step& step = program_.steps[number];
    for (std::size_t output = 0; output < step.outputs.size(); ++output) {
      const ValueId value = step.outputs[output];
      const Shape& shape = program_.shape(value);
      std::optional<View>& home = homes_[value];
      const bool stays_fast =
          home && keeps_inner_axis(shape, natural_.strides[value], home->strides);

      if (natural_.gathers[number]) {
        const bool expressible = home && (step.as<Concat>() || input_view(step, *home));
        if (!expressible || !(stays_fast || flow.has_one_reader(value))) home = own_buffer(value);
        const Places places = places_of_inputs(step, *home);
        for (std::size_t i = 0; i < places.size() && !is_overwritten_[value]; ++i) {
          offer(step.inputs[i], places[i]);
        }
      } else if (is_logical(step.primitive)) {
        if (home && !is_overwritten_[value]) offer(step.inputs[0], input_view(step, *home));
      } else {
        const Layout layout = natural_.layouts[number].outputs[output];
        const bool accepted =
            layout == Layout::any ? stays_fast : home && satisfies(layout, shape, home->strides);
        const bool scatters = scatters_ && home && flow.has_one_reader(value);
        if (!accepted && !scatters) home = own_buffer(value);
        if (step.is<Scatter>() && is_last_reader(number, flow)) {
          offer(step.inputs[0], home);
          is_overwritten_[step.inputs[0]] = true;
        }
      }
    }
  }

  void place(Step&& step, std::size_t number) {
    if (is_logical(step.primitive)) return place_logical(step, natural_.gathers[number]);
    for (std::size_t input = 0; input < step.inputs.size(); ++input) {
      step.inputs[input] =
          arranged(step.inputs[input], natural_.layouts[number].inputs[input], step);
    }
    for (const ValueId output : step.outputs) program_.values[output].view = *homes_[output];
    if (step.is<Scatter>()) {
      const View& home = *homes_[step.outputs[0]];
      copy({step.inputs.data(), 1}, {&home, 1}, step.nodes, step.partition);
      step.inputs[0] = program_.add_value({.type = program_.type(step.inputs[0]), .view = home});
    }
    program_.steps.push_back(std::move(step));
  }

  void place_logical(const Step& step, bool gathers) {
    const ValueId result = step.outputs[0];
    std::optional<View> view = homes_[result];
    if (!gathers) {
      const ProgramValue& source = program_.values[step.inputs[0]];
      view = view_of_output(step.primitive, source.type.shape, source.view, program_.shape(result));
      if (!view) {
        // The source's home has gaps, which a Reshape cannot cross.
        gathers = true;
        view = add_buffer(Buffer::Kind::arena, program_.type(result),
                          strides_for_reshaped_copy(source.type.shape, source.view.strides,
                                                    program_.shape(result)));
      }
    }
    program_.values[result].view = *view;
    if (gathers) copy(step.inputs, places_of_inputs(step, *view), step.nodes, step.partition);
  }

  // `value`, or a copy of it that satisfies `layout`. Back ends arrange constants themselves.
  ValueId arranged(ValueId value, Layout layout, const Step& reader) {
    const TensorType type = program_.type(value);
    if (program_.constant(value) ||
        satisfies(layout, type.shape, program_.values[value].view.strides)) {
      return value;
    }
    const auto [entry, is_new] = arranged_.try_emplace({value, layout, reader.partition});
    if (is_new) {
      const View view = add_buffer(Buffer::Kind::arena, type, strides_for(layout, type.shape));
      entry->second = program_.add_value({.type = type, .view = view});
      copy({&value, 1}, {&view, 1}, reader.nodes, reader.partition);
    }
    return entry->second;
  }

  // Emits one Raster for the sources that are not in their places already.
  void copy(std::span<const ValueId> sources, std::span<const View> places, const NodeList& nodes,
            int partition) {
    Step raster{Raster{}, {}, {}, nodes, partition};
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const ProgramValue& source = program_.values[sources[i]];
      if (source.type.count() == 0 ||
          (!source.constant && same_elements(source.type.shape, source.view, places[i]))) {
        continue;
      }
      raster.inputs.push_back(sources[i]);
      raster.outputs.push_back(program_.add_value({.type = source.type, .view = places[i]}));
    }
    if (!raster.inputs.empty()) program_.steps.push_back(std::move(raster));
  }

  Program& program_;
  bool share_memory_;
  bool scatters_;
  NaturalStrides natural_;
  std::vector<std::optional<View>> homes_;  // Offers at first, and settled at each producer.
  // A Scatter works in place. The home of its data is not offered on, to values with other readers.
  std::vector<bool> is_overwritten_;
  std::map<std::tuple<ValueId, Layout, int>, ValueId> arranged_;  // Each partition makes its own.
};

}  // namespace

void lay_out(Program& program, const PassContext& context) {
  LayoutPass(program, context).run();
}

}  // namespace falconet
