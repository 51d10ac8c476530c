// Opens a model, plans it and runs it on inputs of its declared shapes. Also reads it as the tools
// that edit models do.
#include <chrono>
#include <deque>

#include "core/limits.h"
#include "core/tensor_access.h"
#include "falconet/falconet.h"
#include "fuzz/target.h"
#include "onnx/document/serialization.h"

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

// The input's length chooses the settings, so that any file is an input as it is.
void try_input(std::string_view bytes) {
  // Huge tensors are let through to planning, where sizes might overflow, but never fit in memory.
  set_limits({.tensor_bytes = bytes.size() % 2 == 0 ? Limits{}.tensor_bytes : 1 << 20,
              .memory_bytes = 8 << 20,
              .nodes = 4000});
  const Bytes file{std::as_bytes(std::span(bytes))};
  const auto resolve = [&](const std::string& /*location*/) { return Bytes(file); };
  {
    const Model model = Model::from_bytes(file, {.external_data = resolve});
    write_document(onnx::read_document(ModelSource::of(file, resolve)),
                   [](const Bytes& /*raw*/) { return std::optional<onnx::ExternalPlace>(); });
    Session session(model, {.device = pick_device(bytes.size()), .threads = 1});
    run_twice(session);
  }
  insist(memory_in_use() == 0, "a session gives all its memory back");
}

}  // namespace falconet::fuzz
