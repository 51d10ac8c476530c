// Sends the library's log to logcat.
#include <android/log.h>

#include "falconet/android.h"
#include "falconet/log.h"

namespace falconet {
namespace {

android_LogPriority priority_of(LogLevel level) {
  switch (level) {
    case LogLevel::debug: return ANDROID_LOG_DEBUG;
    case LogLevel::info: return ANDROID_LOG_INFO;
    case LogLevel::warning: break;
  }
  return ANDROID_LOG_WARN;
}

}  // namespace

void log_to_logcat() {
  set_log_callback([](LogLevel level, std::string_view text) {
    __android_log_write(priority_of(level), "falconet", std::string(text).c_str());
  });
}

}  // namespace falconet
