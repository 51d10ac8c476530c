// What only Android has: an APK's assets, and logcat.
#include "falconet/android.h"

#include <android/asset_manager_jni.h>

#include "boundary.h"

namespace falconet::java {

FALCONET_JNI(jobject, Android, openAsset, jobject assets, jstring path) {
  return guard(env, [&] {
    return write_model(
        env, open_asset(AAssetManager_fromJava(env, required(env, assets)), read_text(env, path)));
  });
}

FALCONET_JNI(void, Android, logToLogcat) {
  guard(env, log_to_logcat);
}

}  // namespace falconet::java
