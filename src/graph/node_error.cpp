#include "graph/node_error.h"

#include "core/fail.h"

namespace falconet {
namespace {

std::string_view advice_for(LikelyCause likely_cause) {
  switch (likely_cause) {
    case LikelyCause::sizes:
      return "Feed inputs whose sizes fit each other and are like those that the model was "
             "exported with. To run other sizes, export the model with dynamic axes throughout.";
    case LikelyCause::values:
      return "This follows from the values of the model's inputs. Check that their indices, "
             "lengths and sizes are in range, and belong together.";
    case LikelyCause::file: break;
  }
  return "The fault is in the file. Export the model again, and if it is ONNX, check it with "
         "onnx.checker.";
}

// Empty where the caller stopped the run, or the message is all there is to say.
std::string_view advice_for(ErrorCode code, LikelyCause likely_cause) {
  switch (code) {
    case ErrorCode::invalid_argument: return advice_for(likely_cause);
    case ErrorCode::invalid_model: return advice_for(LikelyCause::file);
    case ErrorCode::unsupported:
      return "Export the model so that it stays within the limits in docs/operators.md.";
    case ErrorCode::out_of_memory:
    case ErrorCode::past_limit: return "Feed smaller inputs, or export a smaller model.";
    case ErrorCode::device: return "Run the model on the CPU, or try another driver.";
    default: return {};
  }
}

}  // namespace

std::string to_string(const TensorType& type) {
  return message("{} {}", type.dtype, type.shape);
}

void fail_at_node(const NodeInfo& node, const Error& error, std::span<const std::string> inputs,
                  LikelyCause likely_cause) {
  if (!error.node().empty()) throw error;
  std::string text =
      message("node {} ({}): {}", quote(node.name), printable(node.op_type), error.what());
  const std::string_view advice = advice_for(error.code(), likely_cause);
  if (advice.empty()) throw Error(error.code(), text, node.name);

  constexpr std::size_t most_listed = 8;
  for (std::size_t number = 0; number < inputs.size() && number <= most_listed; ++number) {
    text += number == 0 ? "\n  Its inputs: " : ", ";
    text += number < most_listed ? inputs[number] : "...";
  }
  throw Error(error.code(), message("{}\n  {}", text, advice), node.name);
}

}  // namespace falconet
