// Reads one asset of an APK through the NDK's asset manager.
#pragma once

#include <string>

#include "core/snapshot.h"

struct AAssetManager;

namespace falconet::platform {

/// An uncompressed asset is read in place, which leaves each weight in the APK until it is packed.
/// A compressed one is inflated into memory, with a warning in the log.
SnapshotPtr snapshot_of_asset(AAssetManager* assets, const std::string& path);

}  // namespace falconet::platform
