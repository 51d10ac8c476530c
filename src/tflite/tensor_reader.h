// Reads tensors: their types, their quantization and their elements.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/model_source.h"
#include "tflite/schema.h"

namespace falconet::tflite {

/// A real number is (integer - zero point) * scale, with one pair for all, or for each index of
/// `axis`.
struct Scales {
  bool operator==(const Scales&) const = default;

  std::vector<float> scales;
  std::vector<Index> zero_points;
  Index axis = 0;
};

inline constexpr std::int64_t onnx_int8 = 3;

struct TensorInfo {
  bool is_complex() const;
  bool has_four_bits() const;
  /// Whether an operator updates it, and LiteRT keeps it from one run to the next.
  bool is_variable() const { return table[TensorTable::is_variable] != 0; }
  /// The type of its elements in Falconet. That is float32 for one that Falconet lacks.
  DType dtype() const;
  /// As an input or an output.
  ValueInfo declaration() const;

  Table table;
  std::string name;
  /// By ONNX's numbering, in which nodes name types. Integers of four bits count as bytes.
  std::int64_t element_type = 0;
  std::optional<Scales> quantization{};
  /// What it uses that Falconet lacks, if anything.
  std::string unsupported{};
};

/// `number` names a tensor that has no name.
TensorInfo describe_tensor(const Table& tensor, std::size_t number);

/// A file that is being read.
struct OpenFile {
  explicit OpenFile(SnapshotPtr file);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  /// Nothing for a tensor that is no constant. A sparse one becomes dense, and a variable is zeros.
  std::optional<StoredTensor> elements_of(const TensorInfo& tensor) const;

  SnapshotPtr snapshot;
  Bytes image;  ///< As much of the file as a FlatBuffer can be.
  FlatBuffer buffer;
  Table model;
};

}  // namespace falconet::tflite
