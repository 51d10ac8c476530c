// Opens a model among an APK's assets.
#include "android/platform/asset.h"
#include "core/fail.h"
#include "falconet/android.h"
#include "runtime/model_access.h"
#include "runtime/model_errors.h"

namespace falconet {
namespace {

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
  ModelSource source =
      ModelSource::of(platform::snapshot_of_asset(assets, path), options.external_data);
  if (!source.external_data) {
    source.external_data = [&](const std::string& location) {
      return platform::snapshot_of_asset(assets, asset_beside(path, location));
    };
  }
  const std::string& name = options.name.empty() ? path : options.name;
  return name_model_in_errors(name, [&] { return ModelAccess::load(source, name, options); });
}

}  // namespace falconet
