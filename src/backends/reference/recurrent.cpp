// Recurrent layers. They compute in the tensors' own type, in loops that compilers vectorise.
#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"

namespace falconet::reference {
namespace {

template <typename T>
T apply(const GateFunction& function, T x) {
  const T alpha = function.alpha;
  const T beta = function.beta;
  switch (function.kind) {
    using enum GateFunction::Kind;
    case sigmoid: return 1 / (1 + std::exp(-x));
    case tanh: return std::tanh(x);
    case relu: return larger<T>(x, 0);
    case affine: return alpha * x + beta;
    case leaky_relu: return x < 0 ? alpha * x : x;
    case thresholded_relu: return x > alpha ? x : 0;
    case scaled_tanh: return alpha * std::tanh(beta * x);
    case hard_sigmoid: return std::clamp<T>(alpha * x + beta, 0, 1);
    case elu: return x < 0 ? alpha * std::expm1(x) : x;
    case softsign: return x / (1 + std::abs(x));
    case softplus: break;
  }
  return larger<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

// A view's elements as a dense array. They are copied only if they are not one already.
template <typename T>
class Dense {
 public:
  explicit Dense(const HostView& view) : data_(reinterpret_cast<const T*>(view.data)) {
    if (is_dense(view.shape, view.strides) &&
        reinterpret_cast<std::uintptr_t>(view.data) % alignof(T) == 0)
      return;
    copy_.resize(static_cast<std::size_t>(view.count()));
    copy_elements(view, HostView::dense(copy_.data(), view.type()));
    data_ = copy_.data();
  }

  const T* data() const { return data_; }

 private:
  const T* data_;
  std::vector<T> copy_;
};

// Advances one sample's state by one time step.
template <typename T>
class Stepper {
 public:
  Stepper(const Recurrent& layer, const HostView& weights, const HostView& extras)
      : layer_(layer),
        size_(weights.shape[0]),
        width_(weights.shape[1]),
        weights_(weights),
        extras_(extras),
        gates_(static_cast<std::size_t>(width_)),
        spare_(static_cast<std::size_t>(size_)) {}

  void step(const T* projected, T* hidden, T* cell) {
    std::copy_n(projected, width_, gates_.begin());
    if (layer_.cell == Cell::plain) return step_plain(hidden);
    if (layer_.cell == Cell::gru || layer_.cell == Cell::gru_reset_after) return step_gru(hidden);
    step_lstm(hidden, cell);
  }

 private:
  T* gate(Index number) { return gates_.data() + number * size_; }
  const T* extra(Index number) const { return extras_.data() + number * size_; }

  T activate(std::size_t function, T x) const {
    const T bound = layer_.clip;
    return apply(layer_.functions[function], bound > 0 ? std::clamp(x, -bound, bound) : x);
  }

  // Adds `state` times the weights of some gates to `sums`.
  void add_product(const T* state, Range gates, T* __restrict sums) const {
    const T* row = weights_.data() + gates.begin * size_;
    const Index columns = gates.size() * size_;
    for (Index i = 0; i < size_; ++i, row += width_) {
      const T factor = state[i];
      for (Index j = 0; j < columns; ++j) sums[j] += factor * row[j];
    }
  }

  void step_plain(T* hidden) {
    add_product(hidden, {0, 1}, gate(0));
    for (Index i = 0; i < size_; ++i) hidden[i] = activate(0, gate(0)[i]);
  }

  void step_gru(T* hidden) {
    add_product(hidden, {0, 2}, gate(0));
    T* const spare = spare_.data();
    if (layer_.cell == Cell::gru_reset_after) {
      std::copy_n(extra(0), size_, spare);
      add_product(hidden, {2, 3}, spare);
      for (Index i = 0; i < size_; ++i) gate(2)[i] += activate(0, gate(1)[i]) * spare[i];
    } else {
      for (Index i = 0; i < size_; ++i) spare[i] = activate(0, gate(1)[i]) * hidden[i];
      add_product(spare, {2, 3}, gate(2));
    }
    for (Index i = 0; i < size_; ++i) {
      const T update = activate(0, gate(0)[i]);
      hidden[i] = (1 - update) * activate(1, gate(2)[i]) + update * hidden[i];
    }
  }

  void step_lstm(T* hidden, T* cell) {
    add_product(hidden, {0, 4}, gate(0));
    for (Index i = 0; i < size_; ++i) {
      const T input = activate(0, gate(0)[i] + extra(0)[i] * cell[i]);
      const T forget = layer_.cell == Cell::lstm_input_forget
                           ? 1 - input
                           : activate(0, gate(2)[i] + extra(2)[i] * cell[i]);
      cell[i] = forget * cell[i] + input * activate(1, gate(3)[i]);
      hidden[i] =
          activate(0, gate(1)[i] + extra(1)[i] * cell[i]) * apply(layer_.functions[2], cell[i]);
    }
  }

  const Recurrent& layer_;
  Index size_;
  Index width_;
  Dense<T> weights_;
  Dense<T> extras_;
  std::vector<T> gates_;
  std::vector<T> spare_;
};

template <typename T>
void recur(const Recurrent& layer, const Operands& operands) {
  const Shape& shape = operands.inputs[0].shape;
  const Index times = shape[0];
  const Index batch = shape[1];
  const Index size = operands.inputs[1].shape[0];
  const Dense<T> projected(operands.inputs[0]);
  const std::vector lengths = operands.inputs[2].to_vector<Index>();
  std::vector state = operands.inputs[3].to_vector<T>();
  std::vector<T> history(static_cast<std::size_t>(times * batch * size));
  Stepper<T> stepper(layer, operands.inputs[1], operands.inputs[4]);

  for (Index sample = 0; const Index length : lengths) {
    if (length < 0 || length > times) {
      fail(ErrorCode::invalid_argument, "a sequence length of {} is outside 0 to {}", length,
           times);
    }
    T* const hidden = state.data() + sample * size;
    T* const cell = hidden + (operands.inputs[3].shape[0] - 1) * batch * size;
    for (Index step = 0; step < length; ++step) {
      operands.deadline.check();
      const Index row = (layer.backward ? length - 1 - step : step) * batch + sample;
      stepper.step(projected.data() + row * shape[2], hidden, cell);
      std::copy_n(hidden, size, history.begin() + row * size);
    }
    ++sample;
  }
  copy_elements(HostView::dense(history.data(), operands.outputs[0].type()), operands.outputs[0]);
  copy_elements(HostView::dense(state.data(), operands.outputs[1].type()), operands.outputs[1]);
}

}  // namespace

void run(const Recurrent& recurrent, const Operands& operands) {
  if (operands.inputs[0].dtype == DType::f64) return recur<double>(recurrent, operands);
  recur<float>(recurrent, operands);
}

}  // namespace falconet::reference
