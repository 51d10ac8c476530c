// Reads tensors: inline, as lists of numbers, sparse, or in external files.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "graph/model_source.h"

namespace falconet::onnx {

struct NamedTensor {
  std::string_view name;
  StoredTensor tensor;
  bool had_four_bits = false;
};

/// A tensor that owns `elements`.
template <typename T>
StoredTensor tensor_of(std::vector<T> elements, const TensorType& type) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(elements));
  return {type, {std::as_bytes(std::span(*owner)), owner}};
}

class TensorReader {
 public:
  /// The messages to be read lie in `outline`, which is that of the source's file.
  TensorReader(const ModelSource& source, const Bytes& outline)
      : source_(source), outline_(outline) {}

  /// Reads a TensorProto. Raw data in memory is referred to, and weights in a file are left there.
  NamedTensor read(std::string_view bytes);
  /// The same, but integers of four bits are widened to bytes rather than refused.
  NamedTensor read_initializer(std::string_view bytes);
  /// Reads a SparseTensorProto into a dense tensor.
  NamedTensor read_sparse(std::string_view bytes);
  /// The external data of a TensorProto of any type, as long as the message says it is.
  Bytes read_external_bytes(std::string_view bytes);

  /// Why some tensors could not be read; each was given as an empty one. They are kept for one
  /// refusal that also lists the missing operators, which usually say more.
  std::vector<std::string> unsupported;
  /// Those opened so far, by location.
  std::map<std::string, SnapshotPtr> external_files;

 private:
  struct Fields;

  NamedTensor read(Fields& fields);
  StoredTensor contents(Fields& fields);
  StoredTensor inline_tensor(std::string_view raw, const TensorType& type) const;
  StoredTensor external_tensor(const Fields& fields, const std::optional<TensorType>& type);

  const ModelSource& source_;
  const Bytes& outline_;
};

}  // namespace falconet::onnx
