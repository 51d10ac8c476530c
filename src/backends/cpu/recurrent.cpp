// The routine for Recurrent (LSTM, GRU, RNN): each time step is a GEMV and a few elementwise
// kernels.
#include <algorithm>
#include <optional>

#include "backends/cpu/gemm/packing.h"
#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"
#include "backends/reference/loops.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Multiplies a state by some columns of the step's weights.
class StateGemv {
 public:
  StateGemv(const StepContext& context, Index depth, Range columns)
      : gemm_(context.kernels.find(kernel::gemm_f32)),
        depth_(depth),
        panels_(gemm_.format(), columns.size()),
        weights_(context, {},
                 message("columns {} to {} in panels of {}x{}", columns.begin, columns.end,
                         panels_.vectors, panels_.format.lanes),
                 depth * panels_.padded_columns() * bytes_of(DType::f32),
                 [panels = panels_, kernels = CopyKernels(context.kernels), columns](
                     const HostView& weights, std::byte* packed) {
                   panels.pack(kernels, weights.part(0, columns.begin, columns.size()),
                               reinterpret_cast<float*>(packed));
                 }) {}

  void run(const RunContext& context, const float* state, const float* addend, float* sums) const {
    constexpr Index whole_row = 0;
    gemm_({.input = {state},
           .line_length = 1,
           .pixels = 1,
           .segment_offsets = &whole_row,
           .segments = 1,
           .segment_depth = depth_,
           .weights = weights_.prepare(context),
           .panel_vectors = panels_.vectors,
           .columns = panels_.columns},
          {.output = {sums}, .residual = {addend}});
  }

 private:
  GemmKernel gemm_;
  Index depth_;
  Panels panels_;
  PackedWeights weights_;
};

struct GateKernels {
  explicit GateKernels(const Kernels& kernels)
      : sigmoid(kernels.find(kernel::elementwise, {.op = Op::sigmoid})),
        tanh(kernels.find(kernel::elementwise, {.op = Op::tanh})),
        add(kernels.find(kernel::elementwise, {.op = Op::add})),
        subtract(kernels.find(kernel::elementwise, {.op = Op::subtract})),
        multiply(kernels.find(kernel::elementwise, {.op = Op::multiply})) {}

  ElementwiseKernel sigmoid;
  ElementwiseKernel tanh;
  ElementwiseKernel add;
  ElementwiseKernel subtract;
  ElementwiseKernel multiply;
};

bool is_gru(Cell cell) {
  return cell == Cell::gru || cell == Cell::gru_reset_after;
}

class RecurrentRoutine final : public Routine {
 public:
  RecurrentRoutine(const Recurrent& layer, const StepContext& context)
      : layer_(layer),
        kernels_(context.kernels),
        projected_(context.input(0, Layout::rows)),
        lengths_(context.input(2)),
        first_states_(context.input(3, Layout::rows)),
        history_(context.output()),
        last_states_(context.operand(context.step.outputs[1])),
        size_(last_states_.shape[2]),
        gates_(context, size_, {0, is_gru(layer.cell) ? 2 * size_ : projected_.shape[2]}) {
    kernel = "gemm and strips";
    if (is_gru(layer.cell)) candidate_.emplace(context, size_, Range{2 * size_, 3 * size_});
    if (layer.cell == Cell::gru_reset_after) reset_bias_ = context.input(4, Layout::rows);
    scratch.per_thread = TensorType{DType::f32, {projected_.shape[2]}}.bytes();
    const double cycles =
        0.1 * static_cast<double>(element_count(projected_.shape)) * static_cast<double>(size_);
    samples_ = {1, projected_.shape[1], 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    for (Index sample = 0; sample < lengths_.shape[0]; ++sample) {
      reference::check_length(length_of(context, sample), projected_.shape[0]);
    }
    samples_.run(context, [&](Index /*run*/, Range samples, int thread) {
      for (Index sample = samples.begin; sample < samples.end; ++sample) {
        run_sample(context, sample, context.scratch_of<float>(thread));
      }
    });
    context.deadline.check();
  }

 private:
  // What one time step of one sample works on.
  struct TimeStep {
    const float* projected;
    float* gates;
    float* hidden;
    float* cell;
  };

  Index length_of(const RunContext& context, Index sample) const {
    return lengths_.view(context).load<Index>(sample * lengths_.strides[0]);
  }

  // The last states are updated in place.
  void run_sample(const RunContext& context, Index sample, float* gates) const {
    const auto row = [&](const HostOperand& operand, Index first) {
      return operand.data<float>(context) + first * operand.strides[0] +
             sample * operand.strides[1];
    };
    const Index states = last_states_.shape[0];
    for (Index state = 0; state < states; ++state) {
      std::copy_n(row(first_states_, state), size_, row(last_states_, state));
    }
    const Index length = length_of(context, sample);
    for (Index step = 0; step < length && !context.deadline.has_passed(); ++step) {
      const Index time = layer_.backward ? length - 1 - step : step;
      const TimeStep now{row(projected_, time), gates, row(last_states_, 0),
                         row(last_states_, states - 1)};
      gates_.run(context, now.hidden, now.projected, gates);
      if (layer_.cell == Cell::lstm) {
        update_lstm(now);
      } else if (is_gru(layer_.cell)) {
        update_gru(context, now);
      } else {
        apply(kernels_.tanh, now.hidden, gates);
      }
      std::copy_n(now.hidden, size_, row(history_, time));
    }
    for (Index time = length; time < history_.shape[0]; ++time) {
      std::fill_n(row(history_, time), size_, 0.0F);
    }
  }

  void update_lstm(const TimeStep& now) const {
    float* const input = now.gates;
    float* const output = input + size_;
    float* const forget = output + size_;
    float* const candidate = forget + size_;
    for (float* gate : {input, output, forget}) apply(kernels_.sigmoid, gate, gate);
    apply(kernels_.tanh, candidate, candidate);
    apply(kernels_.multiply, candidate, candidate, input);
    apply(kernels_.multiply, now.cell, now.cell, forget);
    apply(kernels_.add, now.cell, now.cell, candidate);
    apply(kernels_.tanh, now.hidden, now.cell);
    apply(kernels_.multiply, now.hidden, now.hidden, output);
  }

  void update_gru(const RunContext& context, const TimeStep& now) const {
    float* const update = now.gates;
    float* const reset = update + size_;
    float* const candidate = reset + size_;
    const float* const projected = now.projected + 2 * size_;
    for (float* gate : {update, reset}) apply(kernels_.sigmoid, gate, gate);
    if (layer_.cell == Cell::gru_reset_after) {
      candidate_->run(context, now.hidden, reset_bias_.data<float>(context), candidate);
      apply(kernels_.multiply, candidate, candidate, reset);
      apply(kernels_.add, candidate, candidate, projected);
    } else {
      apply(kernels_.multiply, reset, reset, now.hidden);
      candidate_->run(context, reset, projected, candidate);
    }
    apply(kernels_.tanh, candidate, candidate);
    // candidate + update * (hidden - candidate)
    apply(kernels_.subtract, now.hidden, now.hidden, candidate);
    apply(kernels_.multiply, now.hidden, now.hidden, update);
    apply(kernels_.add, now.hidden, now.hidden, candidate);
  }

  void apply(const ElementwiseKernel& operation, float* result, const float* a,
             const float* b = nullptr) const {
    operation({{{{a, 0, false}, {b, 0, false}}}, {result}, {1, size_}});
  }

  Recurrent layer_;
  GateKernels kernels_;
  HostOperand projected_;
  HostOperand lengths_;
  HostOperand first_states_;
  HostOperand reset_bias_;
  HostOperand history_;
  HostOperand last_states_;
  Index size_;
  StateGemv gates_;
  std::optional<StateGemv> candidate_;  // A GRU's third gate, which waits for the reset gate.
  ParallelLoop samples_;
};

// Whether the layer is one that PyTorch or Keras would make by default.
bool is_standard(const Recurrent& layer, bool has_extras) {
  using enum GateFunction::Kind;
  const auto uses = [&](std::size_t number, GateFunction::Kind kind) {
    return layer.functions.at(number).kind == kind;
  };
  if (layer.clip > 0) return false;
  if (layer.cell == Cell::plain) return uses(0, tanh);
  return uses(0, sigmoid) && uses(1, tanh) &&
         (is_gru(layer.cell) || (layer.cell == Cell::lstm && uses(2, tanh) && !has_extras));
}

RoutinePtr make_recurrent(const StepContext& context) {
  const auto& recurrent = context.primitive<Recurrent>();
  const Program& program = context.program;
  const ValueIds& inputs = context.step.inputs;
  const bool has_kernel = is_standard(recurrent, program.type(inputs[4]).count() > 0) &&
                          program.constant(inputs[1]) && program.type(inputs[0]).count() > 0;
  return has_kernel ? std::make_unique<RecurrentRoutine>(recurrent, context) : nullptr;
}

void set_recurrent_traits(const StepQuery& /*query*/, StepTraits& traits) {
  traits.inputs[0] = traits.inputs[3] = traits.inputs[4] = Layout::rows;
}

}  // namespace

extern constinit const RoutineTable recurrent_routines = {
    {.primitive = kinds<Recurrent>,
     .make = make_recurrent,
     .set_traits = set_recurrent_traits,
     .flushes_subnormals = always},
};

}  // namespace falconet::cpu
