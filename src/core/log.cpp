#include "core/log.h"

#include <mutex>
#include <utility>

namespace falconet {
namespace {

struct Sink {
  std::mutex mutex;
  LogCallback callback;
};

Sink& sink() {
  static Sink instance;
  return instance;
}

}  // namespace

void set_log_callback(LogCallback callback) {
  const std::scoped_lock lock(sink().mutex);
  std::swap(sink().callback, callback);
}

void log_message(LogLevel level, std::string_view text) {
  std::unique_lock lock(sink().mutex);
  const LogCallback callback = sink().callback;
  lock.unlock();  // The callback may call back into the library.
  if (callback) callback(level, text);
}

}  // namespace falconet
