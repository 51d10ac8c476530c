// An ONNX or TFLite model, read and checked but not yet planned for any device or shape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "falconet/dtype.h"
#include "falconet/export.h"

namespace falconet {

/// One axis of a declared shape: a size, a name such as "batch", or neither.
struct Dimension {
  std::optional<std::int64_t> size{};
  std::string name{};
  std::string denotation{};  ///< What the axis means, such as "DATA_BATCH". Few files say.
};

/// An input or output as the file declares it.
struct ValueInfo {
  std::string name{};
  DType dtype = DType::f32;
  /// Absent when the file does not even give the rank.
  std::optional<std::vector<Dimension>> shape{};
  bool is_sequence = false;
  bool is_optional = false;
};

/// "[batch,3,?,224]", or "any shape".
FALCONET_API std::string shape_to_string(const ValueInfo& info);

/// What the file says about itself.
struct ModelMetadata {
  std::string producer_name;
  std::string producer_version;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::int64_t model_version = 0;
  std::int64_t ir_version = 0;
  /// Operator set versions by domain; the default domain is "".
  std::map<std::string, std::int64_t> opsets;
  std::map<std::string, std::string> properties;  ///< The exporter's own, such as class names.
  std::string graph_description;
};

/// Borrowed bytes, and whatever keeps them alive and unchanged.
struct Bytes {
  std::span<const std::byte> data{};
  std::shared_ptr<const void> owner{};
};

/// Gives the whole of the external data file that a model names, or throws.
using ExternalDataResolver = std::function<Bytes(const std::string& location)>;

struct ModelOptions {
  /// Without a resolver, a model opened by path finds external data inside its own folder.
  ExternalDataResolver external_data{};
  /// What errors call the model. The default is its path.
  std::string name{};
  /// Which signature of a TFLite file to open. The default is that of its main graph.
  std::string signature{};
};

struct ModelFile;

/// A shared, immutable handle. Opening refuses a model that uses operators Falconet lacks.
///
/// Weights stay in their files until a session needs them. Whatever happens to the files, sessions
/// give the results of the model as it was opened. A call that needs weights which its session has
/// not yet read, and which have since been overwritten, throws ErrorCode::io.
class FALCONET_API Model {
 public:
  static Model open(const std::filesystem::path& path, const ModelOptions& options = {});
  /// Opens part of an open file, such as an asset in an APK. The descriptor may be closed after.
  static Model from_descriptor(int descriptor, std::uint64_t offset, std::uint64_t length,
                               const ModelOptions& options = {});
  /// Copies nothing: the bytes must last as long as the model and its sessions.
  static Model from_bytes(Bytes bytes, const ModelOptions& options = {});

  /// What errors call the model.
  const std::string& name() const;
  /// The inputs to feed. Initializers that the file also lists as inputs are constants.
  const std::vector<ValueInfo>& inputs() const;
  const std::vector<ValueInfo>& outputs() const;
  const ModelMetadata& metadata() const;

 private:
  friend class Session;
  friend struct ModelAccess;
  explicit Model(std::shared_ptr<const ModelFile> file);

  std::shared_ptr<const ModelFile> file_;
};

}  // namespace falconet
