// Attention, a query at a time.
#include <algorithm>
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"

namespace falconet::reference {
namespace {

constexpr double no_score = -std::numeric_limits<double>::infinity();

// One query, with the keys and values of its head.
class Query {
 public:
  Query(const Attention& attention, std::span<const HostView> inputs, const AxisList& index)
      : attention_(attention),
        inputs_(inputs),
        index_(index),
        shared_index_(with(index, 1, index[1] / heads_per_group())) {}

  Range keys() const {
    return visible_keys(attention_.window, index_[2], entry<Index>(attention_input::offsets, 0),
                        entry<Index>(attention_input::lengths, 0),
                        inputs_[attention_input::keys].shape[2]);
  }

  double sink() const { return entry<double>(attention_input::sinks, 1); }

  double score(Index key) const {
    const double bias = own(attention_input::bias, key);
    if (bias <= masking_bias) return bias;
    double sum = 0;
    for (Index i = 0; i < inputs_[attention_input::queries].shape[3]; ++i) {
      sum += own(attention_input::queries, i) * shared(attention_input::keys, key, i);
    }
    sum *= attention_.scale;
    if (const double cap = attention_.soft_cap; cap > 0) sum = cap * std::tanh(sum / cap);
    // A large bias swallows the score's last digits, as it does in the model's own type.
    const bool is_single = inputs_[attention_input::queries].dtype == DType::f32;
    return is_single ? static_cast<float>(sum + bias) : sum + bias;
  }

  double value(Index key, Index i) const { return shared(attention_input::values, key, i); }

 private:
  Index heads_per_group() const {
    return inputs_[attention_input::queries].shape[1] / inputs_[attention_input::keys].shape[1];
  }

  template <typename T>
  T entry(std::size_t input, int axis) const {
    return inputs_[input].load<T>(index_[axis] * inputs_[input].strides[0]);
  }

  double own(std::size_t input, Index i) const {
    return inputs_[input].load<double>(dot(with(index_, 3, i), inputs_[input].strides));
  }

  double shared(std::size_t input, Index key, Index i) const {
    const AxisList index = {shared_index_[0], shared_index_[1], key, i};
    return inputs_[input].load<double>(dot(index, inputs_[input].strides));
  }

  const Attention& attention_;
  std::span<const HostView> inputs_;
  AxisList index_;
  AxisList shared_index_;
};

}  // namespace

void run(const Attention& attention, const Operands& operands) {
  const HostView& output = operands.outputs[0];
  std::vector<double> weights;
  for_each_index(with(output.shape, 3, 1), operands.deadline, [&](const AxisList& index) {
    operands.deadline.check();
    const Query query(attention, operands.inputs, index);
    const Range keys = query.keys();
    weights.clear();
    for (Index key = keys.begin; key < keys.end; ++key) weights.push_back(query.score(key));
    double largest = query.sink();
    for (const double score : weights) largest = larger(largest, score);
    double total = std::exp(query.sink() - largest);
    for (double& weight : weights) total += weight = std::exp(weight - largest);

    const bool is_zero = attention.nan_rows == NanRows::zero
                             ? std::isnan(total)
                             : attention.nan_rows == NanRows::zero_if_masked && largest == no_score;
    for (Index i = 0; i < output.shape[3]; ++i) {
      double sum = 0;
      for (Index key = keys.begin; key < keys.end; ++key) {
        sum += weights[static_cast<std::size_t>(key - keys.begin)] * query.value(key, i);
      }
      output.store(dot(with(index, 3, i), output.strides), is_zero ? 0 : sum / total);
    }
  });
}

}  // namespace falconet::reference
