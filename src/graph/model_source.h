// Where a model's bytes come from, whatever its format.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/snapshot.h"

namespace falconet {

struct ModelSource {
  /// Opens the external data file that a model names, or throws.
  using Resolver = std::function<SnapshotPtr(const std::string& location)>;

  /// Without a resolver, external data is found in the model's folder.
  static ModelSource open(const std::filesystem::path& path,
                          const ExternalDataResolver& resolver = {});
  static ModelSource of(SnapshotPtr file, const ExternalDataResolver& resolver = {});
  static ModelSource of(Bytes bytes, const ExternalDataResolver& resolver = {});

  /// By the mark in the file, not by its name. Any other file is taken for ONNX.
  bool is_tflite() const;

  SnapshotPtr file;
  Resolver external_data{};  ///< May be empty.
  std::string signature{};   ///< Which of a TFLite file's graphs is meant. May be empty.
};

inline std::string_view as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data.data()), bytes.data.size()};
}

}  // namespace falconet
