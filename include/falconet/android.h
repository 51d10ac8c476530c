// What only a build for Android has: models among an app's assets, and logcat.
#pragma once

#include <string>

#include "falconet/export.h"
#include "falconet/model.h"

struct AAssetManager;

namespace falconet {

/// Reads an asset straight from the APK. One that the APK compresses is inflated into memory
/// instead, with a warning in the log. Without a resolver, external data is found among the assets
/// beside it.
FALCONET_API Model open_asset(AAssetManager* assets, const std::string& path,
                              const ModelOptions& options = {});

/// Sets the log callback to one that writes to logcat, under the tag "falconet".
FALCONET_API void log_to_logcat();

}  // namespace falconet
