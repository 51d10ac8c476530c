#include "model_files.h"

#include <fstream>
#include <memory>
#include <optional>
#include <system_error>
#include <vector>

#include "boundary.h"

namespace falconet::ort {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_entry = "session.model_external_initializers_file_folder_path";

// The model is not trusted, so a location may not lead out of the folder, even through a link.
Bytes read_inside(const fs::path& folder, const std::string& location) {
  std::error_code error;
  const fs::path root = fs::canonical(folder.empty() ? "." : folder, error);
  const fs::path file = error ? fs::path() : fs::canonical(root / location, error);
  if (!error && std::ranges::mismatch(root, file).in1 != root.end()) {
    fail(ErrorCode::invalid_model, R"(the external data "{}" is outside {})", location,
         root.string());
  }
  const std::uintmax_t size = error ? 0 : fs::file_size(file, error);
  if (error)
    fail(ErrorCode::io, "cannot open {}: {}", (folder / location).string(), error.message());
  const auto bytes = std::make_shared<std::vector<std::byte>>(size);
  std::ifstream stream(file, std::ios::binary);
  if (!stream.read(reinterpret_cast<char*>(bytes->data()), std::ssize(*bytes))) {
    fail(ErrorCode::io, "cannot read {}", file.string());
  }
  return {*bytes, bytes};
}

// The resolver borrows the settings: it is called only while the model is being opened.
ModelOptions resolving(const SessionSettings& settings, std::optional<fs::path> folder) {
  return {.external_data = [&settings, folder = std::move(folder)](const std::string& location) {
    const auto given = settings.external_data.find(fs::path(location).lexically_normal().string());
    if (given != settings.external_data.end()) return given->second;
    if (folder) return read_inside(*folder, location);
    fail(ErrorCode::io, R"(a model in memory needs "{}"; name its folder in the entry "{}")",
         location, folder_entry);
  }};
}

}  // namespace

Bytes copy_of(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {*copy, copy};
}

Model open_model(const fs::path& path, const SessionSettings& settings) {
  if (settings.external_data.empty()) return Model::open(path);
  return Model::open(path, resolving(settings, path.parent_path()));
}

Model open_model(std::span<const std::byte> bytes, const SessionSettings& settings) {
  const auto named = settings.entries.find(folder_entry);
  std::optional<fs::path> folder;
  if (named != settings.entries.end()) folder = named->second;
  return Model::from_bytes(copy_of(bytes), resolving(settings, std::move(folder)));
}

}  // namespace falconet::ort
