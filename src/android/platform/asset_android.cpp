#include <android/asset_manager.h>
#include <unistd.h>

#include "android/platform/asset.h"
#include "core/fail.h"
#include "core/log.h"

namespace falconet::platform {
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

}  // namespace

SnapshotPtr snapshot_of_asset(AAssetManager* assets, const std::string& path) {
  return Asset(assets, path).snapshot();
}

}  // namespace falconet::platform
