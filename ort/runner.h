// A session as ONNX Runtime's programs expect one: any number of threads may run it at once.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "falconet/session.h"
#include "options.h"
#include "values.h"

namespace falconet::ort {

struct NamedValue {
  std::string_view name;
  Value value;
};

class OutputBuffers;

class Runner {
 public:
  /// If the inputs' shapes are fixed, this plans and packs too.
  Runner(const Model& model, const SessionSettings& settings);

  const ModelMetadata& metadata() const { return prototype_.model().metadata(); }
  /// As declared, with the sizes that the settings give to open axes.
  const std::vector<ValueInfo>& inputs() const { return inputs_; }
  const std::vector<ValueInfo>& outputs() const { return outputs_; }
  const ValueInfo& input_named(std::string_view name) const;
  const ValueInfo& output_named(std::string_view name) const;

  /// An output that holds a tensor is written in place, and must have the result's type and shape.
  /// Any other is replaced by the result.
  void run(std::vector<NamedValue> inputs, std::span<NamedValue> outputs,
           const std::optional<CancelToken>& cancel);

 private:
  class Lease;
  struct Result;

  void prepare_if_fixed();
  Input bind_input(NamedValue& input) const;
  Result start_result(const NamedValue& output) const;
  const std::shared_ptr<OutputBuffers>& buffers_of(const ValueInfo& output) const;

  Session prototype_;  // Never run, so that any thread may clone it at any time.
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::vector<std::shared_ptr<OutputBuffers>> buffers_;  // For each output.
  std::mutex mutex_;
  std::vector<Session> idle_;  // The clones that are not running. The last ran most recently.
  std::size_t clones_ = 0;
};

/// The handle of a session. Bindings and runs in the background share it.
using SharedRunner = std::shared_ptr<Runner>;

}  // namespace falconet::ort
