// Checks the caller's inputs and outputs against the model's. Nothing here allocates on success.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/tensor_access.h"
#include "falconet/session.h"
#include "graph/graph.h"

namespace falconet {

/// The position of the input or output of this name; `role` says which, for the error. The
/// search starts at `likely`.
std::size_t find_declared(std::span<const ValueInfo> declared, std::string_view name,
                          std::string_view role, std::size_t likely = 0);

/// `role` says what the value is, for the error.
void check_input_type(const ValueInfo& declared, const TensorType& given,
                      std::string_view role = "input");

/// Matches the operands of one run after another with a session's inputs and outputs.
class Binding {
 public:
  /// The lists are those of `model` that the caller sees. They must outlive this.
  Binding(const ModelFile& model, std::span<const ValueInfo> inputs,
          std::span<const ValueInfo> outputs);

  /// Every input that is not optional is given once, as what it is declared to be. Every output
  /// exists, can be written, and overlaps no other operand, unless it starts where its past does.
  void check(std::span<const Input> inputs, std::span<const Output> outputs);

  // These take a position among the operands that were checked last.
  NameId input_name(std::size_t position) const { return inputs_[input_numbers_[position]].name; }
  std::size_t output_number(std::size_t position) const { return bound_outputs_[position].number; }
  std::optional<NameId> past_of(std::size_t position) const {
    return bound_outputs_[position].past;
  }

  /// The inputs that an output will overwrite.
  std::span<const NameId> pasts() const { return pasts_; }

 private:
  struct FedInput {
    NameId name = 0;
    std::optional<std::size_t> present{};  // Among the outputs.
    bool is_given = false;
  };

  struct ReadBytes {
    TensorAccess::Extent extent;
    std::size_t position;
  };

  struct BoundOutput {
    std::size_t number = 0;
    TensorAccess::Extent extent{};
    std::optional<NameId> past{};
  };

  void check_inputs(std::span<const Input> inputs);
  void check_destination(std::size_t position, std::span<const Input> inputs,
                         std::span<const Output> outputs);

  std::span<const ValueInfo> declared_inputs_;
  std::span<const ValueInfo> declared_outputs_;
  std::vector<FedInput> inputs_;  // Like the declared ones.
  std::vector<std::size_t> input_numbers_;
  std::vector<ReadBytes> read_bytes_;
  std::vector<BoundOutput> bound_outputs_;
  std::vector<NameId> pasts_;
};

/// The shape for `prepare`: the one given, or the declared one if it is fixed.
Shape shape_to_prepare(const ValueInfo& declared, std::span<const InputShape> shapes);

/// Whether every axis but the batch has a declared size.
bool sample_sizes_are_fixed(std::span<const ValueInfo> inputs);

/// Whether every input's first axis has a declared size.
bool batch_is_fixed(std::span<const ValueInfo> inputs);

}  // namespace falconet
