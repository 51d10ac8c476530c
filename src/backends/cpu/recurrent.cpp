// The routine for Recurrent (LSTM, GRU, RNN): each time step of a block of samples is a GEMM and
// a few elementwise kernels.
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

// Multiplies states by some columns of the step's weights.
class StateGemm {
 public:
  StateGemm(const StepContext& context, Index depth, Range columns)
      : gemm_(context.kernels.find(kernel::gemm<float>)),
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

  void run(const RunContext& context, Index rows, Matrix<float> states, Matrix<float> addends,
           Matrix<float> sums) const {
    constexpr Index whole_row = 0;
    gemm_({.input = {states.data, 0, states.stride},
           .line_length = rows,
           .pixels = rows,
           .segment_offsets = &whole_row,
           .segments = 1,
           .segment_depth = depth_,
           .weights = weights_.prepare(context),
           .panel_vectors = panels_.vectors,
           .columns = panels_.columns},
          {.output = {sums.data, 0, sums.stride}, .residual = {addends.data, 0, addends.stride}});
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
    scratch.per_thread =
        TensorType{DType::f32,
                   {std::min(most_block_samples, projected_.shape[1]), projected_.shape[2]}}
            .bytes();
    const double cycles =
        0.1 * static_cast<double>(element_count(projected_.shape)) * static_cast<double>(size_);
    // Each task reads all the weights in every time step, so there are no spare ones.
    samples_ = {1, projected_.shape[1], 1,
                std::min<Index>(task_count(cycles, context.threads()), context.threads())};
  }

  void run(const RunContext& context) const override {
    for (Index sample = 0; sample < lengths_.shape[0]; ++sample) {
      reference::check_length(length_of(context, sample), projected_.shape[0]);
    }
    samples_.run(context, [&](Index /*run*/, Range samples, int thread) {
      for (Range block{samples.begin, samples.begin}; block.end < samples.end;) {
        block.begin = block.end++;
        while (block.end < samples.end && block.size() < most_block_samples &&
               length_of(context, block.end) == length_of(context, block.begin)) {
          ++block.end;
        }
        run_block(context, block, context.scratch_of<float>(thread));
      }
    });
    context.deadline.check();
  }

 private:
  // Samples of one length share a GEMM. The gates of so many stay in the cache.
  static constexpr Index most_block_samples = 48;

  using Rows = Matrix<float>;  // One for each sample.

  // What one time step of a block works on.
  struct TimeStep {
    Index samples;
    Rows projected;
    Rows gates;
    Rows hidden;
    Rows cell;
  };

  Rows gate(Rows gates, Index number) const { return {gates.data + number * size_, gates.stride}; }

  Index length_of(const RunContext& context, Index sample) const {
    return lengths_.view(context).load<Index>(sample * lengths_.strides[0]);
  }

  // The last states are updated in place.
  void run_block(const RunContext& context, Range samples, float* gates) const {
    const auto rows = [&](const HostOperand& operand, Index first) {
      return Rows{operand.data<float>(context) + dot({first, samples.begin}, operand.strides),
                  operand.strides[1]};
    };
    const auto copy = [&](Rows source, Rows target) {
      for (Index i = 0; i < samples.size(); ++i) {
        std::copy_n(source.data + i * source.stride, size_, target.data + i * target.stride);
      }
    };
    const Index states = last_states_.shape[0];
    for (Index state = 0; state < states; ++state)
      copy(rows(first_states_, state), rows(last_states_, state));
    const Index length = length_of(context, samples.begin);
    for (Index step = 0; step < length && !context.deadline.has_passed(); ++step) {
      const Index time = layer_.backward ? length - 1 - step : step;
      const TimeStep now{samples.size(),
                         rows(projected_, time),
                         {gates, projected_.shape[2]},
                         rows(last_states_, 0),
                         rows(last_states_, states - 1)};
      gates_.run(context, now.samples, now.hidden, now.projected, now.gates);
      if (layer_.cell == Cell::lstm) {
        update_lstm(now);
      } else if (is_gru(layer_.cell)) {
        update_gru(context, now);
      } else {
        apply(now, kernels_.tanh, now.hidden, now.gates);
      }
      copy(now.hidden, rows(history_, time));
    }
    for (Index time = length; time < history_.shape[0]; ++time) {
      std::fill_n(rows(history_, time).data, samples.size() * size_, 0.0F);
    }
  }

  void update_lstm(const TimeStep& now) const {
    const Rows input = gate(now.gates, 0);
    const Rows output = gate(now.gates, 1);
    const Rows forget = gate(now.gates, 2);
    const Rows candidate = gate(now.gates, 3);
    for (const Rows each : {input, output, forget}) apply(now, kernels_.sigmoid, each, each);
    apply(now, kernels_.tanh, candidate, candidate);
    apply(now, kernels_.multiply, candidate, candidate, input);
    apply(now, kernels_.multiply, now.cell, now.cell, forget);
    apply(now, kernels_.add, now.cell, now.cell, candidate);
    apply(now, kernels_.tanh, now.hidden, now.cell);
    apply(now, kernels_.multiply, now.hidden, now.hidden, output);
  }

  void update_gru(const RunContext& context, const TimeStep& now) const {
    const Rows update = gate(now.gates, 0);
    const Rows reset = gate(now.gates, 1);
    const Rows candidate = gate(now.gates, 2);
    const Rows projected = gate(now.projected, 2);
    for (const Rows each : {update, reset}) apply(now, kernels_.sigmoid, each, each);
    if (layer_.cell == Cell::gru_reset_after) {
      candidate_->run(context, now.samples, now.hidden, {reset_bias_.data<float>(context), 0},
                      candidate);
      apply(now, kernels_.multiply, candidate, candidate, reset);
      apply(now, kernels_.add, candidate, candidate, projected);
    } else {
      apply(now, kernels_.multiply, reset, reset, now.hidden);
      candidate_->run(context, now.samples, reset, projected, candidate);
    }
    apply(now, kernels_.tanh, candidate, candidate);
    // candidate + update * (hidden - candidate)
    apply(now, kernels_.subtract, now.hidden, now.hidden, candidate);
    apply(now, kernels_.multiply, now.hidden, now.hidden, update);
    apply(now, kernels_.add, now.hidden, now.hidden, candidate);
  }

  void apply(const TimeStep& now, const ElementwiseKernel& operation, Rows result, Rows a,
             Rows b = {}) const {
    operation(
        {{{{a.data, a.stride, false}, {b.data, b.stride, false}}}, result, {now.samples, size_}});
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
  StateGemm gates_;
  std::optional<StateGemm> candidate_;  // A GRU's third gate, which waits for the reset gate.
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
