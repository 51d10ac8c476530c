// Runs shell scripts on another machine, through the user's own `ssh` or `adb`.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace falconet::tools::remote {

struct Script {
  std::string text;  ///< One line for a POSIX shell, which does not call `exit`.
  /// Returns the next part of its standard input, and the empty string at the end.
  std::function<std::string()> input = [] { return std::string(); };
  /// Takes the next part of its standard output.
  std::function<void(std::string_view)> output = [](std::string_view) {};
};

struct ScriptResult {
  int status = 0;
  std::string messages;  ///< The end of its standard error, and that of `ssh` or `adb`.
};

class Connection {
 public:
  /// Takes "adb", "adb://SERIAL" or "ssh://[USER@]HOST[:PORT]", and does not connect yet.
  Connection(std::string address, std::chrono::seconds timeout);

  const std::string& address() const { return address_; }
  bool is_android() const { return program_ == "adb"; }

  /// Throws ErrorCode::device if the connection fails or breaks, or no byte passes either way for
  /// as long as the timeout.
  ScriptResult run(const Script& script) const;

 private:
  std::string address_;
  std::chrono::seconds timeout_;
  std::string program_;
  std::vector<std::string> arguments_;
};

}  // namespace falconet::tools::remote
