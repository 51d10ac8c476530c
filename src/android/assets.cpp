#include <android/asset_manager.h>
#include <unistd.h>

#include "core/fail.h"
#include "core/log.h"
#include "falconet/android.h"
#include "runtime/model_access.h"
#include "runtime/model_errors.h"

namespace falconet {
namespace {

// An open asset, and where the APK holds it if that is uncompressed.
class Asset {
 public:
  Asset(AAssetManager* assets, std::string path) : path_(std::move(path)) {
    const bool is_a_name = path_.find('\0') == std::string::npos;
    AAsset* opened =
        is_a_name ? AAssetManager_open(assets, path_.c_str(), AASSET_MODE_BUFFER) : nullptr;
    if (opened == nullptr) {
      fail(ErrorCode::io, "there is no asset {}; a path starts below the folder assets/",
           quote(path_));
    }
    asset_.reset(opened, AAsset_close);
    descriptor_ = AAsset_openFileDescriptor64(opened, &offset_, &length_);
  }
  Asset(const Asset&) = delete;
  Asset& operator=(const Asset&) = delete;
  ~Asset() {
    if (!is_compressed()) close(descriptor_);
  }

  /// By its descriptor where it can, which leaves each weight in the APK until it is packed.
  SnapshotPtr snapshot() const {
    return is_compressed() ? std::make_shared<Snapshot>(inflated())
                           : std::make_shared<Snapshot>(descriptor_, offset_, length_);
  }

 private:
  bool is_compressed() const { return descriptor_ < 0; }

  Bytes inflated() const {
    const auto* first = static_cast<const std::byte*>(AAsset_getBuffer(asset_.get()));
    if (first == nullptr) fail(ErrorCode::io, "cannot inflate the asset {}", quote(path_));
    log_message(LogLevel::warning,
                message("the asset {} is compressed, so all of it stays in memory; add its "
                        "extension to noCompress in the app's build file",
                        quote(path_)));
    return {{first, static_cast<std::size_t>(AAsset_getLength64(asset_.get()))}, asset_};
  }

  std::string path_;
  std::shared_ptr<AAsset> asset_;
  int descriptor_ = -1;
  off64_t offset_ = 0;
  off64_t length_ = 0;
};

std::string asset_beside(const std::filesystem::path& model, const std::string& location) {
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.empty() || relative.has_root_path() || *relative.begin() == "..") {
    fail(ErrorCode::invalid_model, "the external data file {} is not inside the model's folder",
         quote(location));
  }
  return (model.parent_path() / relative).string();
}

}  // namespace

Model open_asset(AAssetManager* assets, const std::string& path, const ModelOptions& options) {
  if (assets == nullptr) fail(ErrorCode::invalid_argument, "the asset manager is a null pointer");
  onnx::Source source = onnx::Source::of(Asset(assets, path).snapshot(), options.external_data);
  if (!source.external_data) {
    source.external_data = [&](const std::string& location) {
      return Asset(assets, asset_beside(path, location)).snapshot();
    };
  }
  const std::string& name = options.name.empty() ? path : options.name;
  return name_model_in_errors(name, [&] { return ModelAccess::load(source, name); });
}

}  // namespace falconet
