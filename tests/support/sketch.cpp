#include "support/sketch.h"

#include <cmath>
#include <cstring>
#include <deque>
#include <limits>

#include "backends/reference/backend.h"
#include "support/guarded_blocks.h"

namespace falconet::testing {
namespace {

struct StepRecorder : RunObserver {
  void step_started(const StepInfo& step) override { steps.push_back(step); }

  std::vector<StepInfo> steps;
};

std::string join(const std::vector<StepInfo>& steps, std::string StepInfo::* field) {
  std::string text;
  for (const StepInfo& step : steps) text += (text.empty() ? "" : " ") + step.*field;
  return text;
}

}  // namespace

std::vector<float> Sketch::random(const Shape& shape, float lowest, float highest) {
  std::vector<float> elements(static_cast<std::size_t>(element_count(shape)));
  std::uniform_real_distribution<float> distribution(lowest, highest);
  for (float& element : elements) element = distribution(generator_);
  return elements;
}

Value Sketch::random_input(const Shape& shape, float lowest, float highest) {
  input_elements.push_back(random(shape, lowest, highest));
  return input({DType::f32, shape});
}

Value Sketch::input_of(const std::vector<float>& elements) {
  input_elements.push_back(elements);
  return input({DType::f32, {std::ssize(elements)}});
}

Value Sketch::image(const Shape& shape) {
  return permute(random_input(permuted(shape, {0, 2, 3, 1})), {0, 3, 1, 2});
}

Value Sketch::weights(const Shape& shape, float lowest, float highest) {
  return constant(random(shape, lowest, highest), shape);
}

Value Sketch::random_integers(DType dtype, const Shape& shape, float lowest, float highest) {
  return cast(map(Op::floor, {weights(shape, lowest, highest + 0.99F)}), dtype);
}

Value Sketch::convolve(const Value& x, Index channels, const Window& window, Index groups) {
  const Value filter = weights({channels, x.shape[1] / groups, window[0].taps, window[1].taps});
  return conv(x, filter, weights({channels}), {window, groups},
              {outputs_along(window[0], x.shape[2]), outputs_along(window[1], x.shape[3])});
}

Value Sketch::convolve_transposed(const Value& x, Index channels, const Window& window,
                                  Index groups) {
  const Value filter = weights({channels, x.shape[1] / groups, window[0].taps, window[1].taps});
  return conv(x, filter, weights({channels}), {window, groups, true},
              {transposed_outputs_along(window[0], x.shape[2]),
               transposed_outputs_along(window[1], x.shape[3])});
}

Value Sketch::prune(const Value& weights, Index axis, float share, Index block,
                    const Operand& zero) {
  const Shape& shape = weights.shape;
  const Strides strides = dense_strides(shape);
  const std::vector draws = random(shape, 0, 1);
  std::vector<float> kept;
  for (Index i = 0; i < weights.count(); ++i) {
    const Index first_of_block = i - i / strides[axis] % shape[axis] % block * strides[axis];
    kept.push_back(draws[static_cast<std::size_t>(first_of_block)] < share ? 0 : 1);
  }
  return select(cast(constant(kept, shape), DType::boolean), weights, zero);
}

Value Sketch::relu(const Value& x) {
  return clamp(x, 0, std::numeric_limits<double>::infinity());
}

Design without_int8(const Design& design) {
  return [=](Sketch& b) {
    b.permits_int8 = false;
    return design(b);
  };
}

Window square(Index taps, Index stride, Index pad, Index dilation) {
  const WindowAxis axis{taps, stride, dilation, pad, pad};
  return {axis, axis};
}

Index outputs_along(const WindowAxis& axis, Index inputs) {
  return (inputs + axis.pad_before + axis.pad_after - axis.span()) / axis.stride + 1;
}

Index transposed_outputs_along(const WindowAxis& axis, Index inputs) {
  return (inputs - 1) * axis.stride + axis.span() - axis.pad_before - axis.pad_after;
}

std::string Outcome::primitives() const {
  return join(steps, &StepInfo::primitive);
}

std::string Outcome::kernels() const {
  return join(steps, &StepInfo::kernel);
}

BuiltDesign::BuiltDesign(const Design& design, const Target& target, int threads)
    : team(threads), compiler(target, call) {
  program.sizes_are_fixed = true;
  program.outputs = {design(sketch).id};
}

Outcome execute(const Design& design, const Target& target, int threads, Placement placement) {
  CompiledDesign compiled(design, target, threads);
  auto& [team, never, call, compiler, program, sketch] = static_cast<BuiltDesign&>(compiled);
  const std::unique_ptr<Executable>& executable = compiled.executable;

  std::deque<GuardedBlocks> memory;
  const GuardedBlocks arena(program.arena_bytes, placement);
  std::vector<std::byte*> buffers;
  for (const Buffer& buffer : program.buffers) {
    const bool in_arena = placement == Placement::arena && buffer.kind == Buffer::Kind::arena;
    buffers.push_back(in_arena ? arena.data() + buffer.arena_offset
                               : memory.emplace_back(buffer.bytes, placement).data());
  }
  for (std::size_t i = 0; i < sketch.input_elements.size(); ++i) {
    std::memcpy(buffers[i], sketch.input_elements[i].data(), program.buffers[i].bytes);
  }
  const ScratchSize scratch = executable->scratch();
  const auto aligned = [](std::size_t bytes) {
    return static_cast<std::size_t>(round_up(static_cast<Index>(bytes), alignof(HostView)));
  };
  const GuardedBlocks shared(aligned(scratch.shared), placement);
  const GuardedBlocks per_thread(aligned(scratch.per_thread), placement, threads);
  StepRecorder recorder;
  std::unique_ptr<DeviceWorkspace> on_device;
  executable->reserve(on_device);
  executable->run({buffers, shared.data(), per_thread.data(), per_thread.stride(), team, never,
                   &recorder, on_device.get()});

  for (std::size_t i = 0; i < sketch.input_elements.size(); ++i) {
    EXPECT_EQ(std::memcmp(buffers[i], sketch.input_elements[i].data(), program.buffers[i].bytes), 0)
        << "input " << i << " was overwritten";
  }
  const TensorType& result = program.type(program.outputs[0]);
  return {HostView::dense(buffers[program.inputs.size()], result).to_vector<double>(),
          std::move(recorder.steps), program.arena_bytes};
}

Outcome execute_on_reference(const Design& design) {
  return execute(design, Target(reference::make_backend()));
}

::testing::AssertionResult agrees(const Outcome& actual, const Outcome& expected,
                                  double tolerance) {
  if (actual.output.size() != expected.output.size() || expected.output.empty()) {
    return ::testing::AssertionFailure() << "the outputs are empty or differ in size";
  }
  std::vector<double> magnitudes;
  magnitudes.reserve(expected.output.size());
  for (const double value : expected.output)
    magnitudes.push_back(std::isfinite(value) ? std::abs(value) : 0);
  const auto upper_quartile = magnitudes.begin() + std::ssize(magnitudes) * 3 / 4;
  std::nth_element(magnitudes.begin(), upper_quartile, magnitudes.end());
  for (std::size_t i = 0; i < expected.output.size(); ++i) {
    const double wanted = expected.output[i];
    const double got = actual.output[i];
    const bool close =
        std::isfinite(wanted)
            ? std::abs(got - wanted) <= tolerance * std::max(std::abs(wanted), *upper_quartile)
            : got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (!close) {
      return ::testing::AssertionFailure() << "element " << i << " is " << got << ", not " << wanted
                                           << ", after " << actual.kernels();
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace falconet::testing
