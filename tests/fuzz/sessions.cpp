#include "fuzz/sessions.h"

#include <array>
#include <chrono>
#include <deque>

#include "core/fail.h"
#include "core/tensor_access.h"

namespace falconet::fuzz {
namespace {

using std::chrono_literals::operator""ms;

constexpr Index largest_input = 1 << 15;
constexpr Index open_extent = 3;

// Small numbers, so that those which serve as indices or sizes are often in range.
Tensor make_input(const ValueInfo& declared) {
  Shape shape;
  for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>(1))) {
    shape.push_back(dimension.size.value_or(open_extent));
  }
  if (element_count(shape) > largest_input) fail(ErrorCode::past_limit, "too slow to fill");
  Tensor tensor = Tensor::zeros(declared.dtype, shape);
  const HostView view = TensorAccess::view(tensor);
  for (Index i = 0, count = view.count(); i < count; ++i) view.store(i, (i + 1) % 3);
  return tensor;
}

void run_twice(Session& session) {
  std::deque<Sequence> values;
  std::vector<Input> inputs;
  for (const ValueInfo& input : session.inputs()) {
    const Sequence& pair = values.emplace_back(2, make_input(input));
    inputs.push_back(input.is_sequence ? Input(input.name, pair) : Input(input.name, pair[0]));
  }
  std::vector<Output> outputs;
  for (const ValueInfo& output : session.outputs()) {
    Sequence& one = values.emplace_back(1);
    outputs.push_back(output.is_sequence ? Output(output.name, one) : Output(output.name, one[0]));
  }
  try {
    session.run(inputs, outputs, {.timeout = 50ms});
    session.run(inputs, outputs, {.timeout = 50ms});
  } catch (const Error& error) {
    const std::string_view text = error.what();
    const bool is_of_model = error.code() <= ErrorCode::unsupported && !text.starts_with("output");
    insist(!is_of_model || text.starts_with("node"), "an error in a model names its node", text);
    throw;
  }
}

const Device& pick_device(std::size_t number) {
  static const std::array devices = {Device::open("cpu"), Device::open("cpu"), Device::open("cpu"),
                                     Device::open("cpu", {.max_isa = "portable"}),
                                     Device::open("reference")};
  return devices.at(number % devices.size());
}

}  // namespace

void set_small_limits(std::size_t length) {
  // Huge tensors are let through to planning, where sizes might overflow, but never fit in memory.
  set_limits({.tensor_bytes = length % 2 == 0 ? Limits{}.tensor_bytes : 1 << 20,
              .memory_bytes = 8 << 20,
              .nodes = 4000});
}

void plan_and_run(const Model& model, std::size_t length) {
  Session session(model, {.device = pick_device(length), .threads = 1});
  run_twice(session);
}

}  // namespace falconet::fuzz
