// Turns a command's options back into a command line for a board, with its upload set.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tools/remote/remote_job.h"
#include "tools/runner/generation.h"

namespace falconet::tools::remote {

/// The phone or board that --remote names.
struct Board {
  std::string address;              ///< Empty if the command runs on this machine.
  std::filesystem::path program;    ///< A build of the command for it; empty for this one.
  std::vector<std::string> limits;  ///< The values of --limit, which apply there too.

  bool is_given() const { return !address.empty(); }
};

class JobBuilder {
 public:
  JobBuilder(std::string command, Board board);

  UploadSet& uploads() { return job_.uploads; }

  void add_switch(std::string_view name) { job_.arguments.push_back(message("--{}", name)); }
  void add_flag(std::string_view name, const auto& value) {
    job_.arguments.push_back(message("--{}={}", name, value));
  }
  /// A positional argument: a path that `uploads()` has returned.
  void add_operand(std::string path) { operands_.push_back(std::move(path)); }
  /// A flag that names a report to save on this machine. An empty path adds nothing.
  void add_report(const std::string& flag, const std::filesystem::path& path);
  /// The flags of a setup. Its input files are uploaded.
  void add_setup(Setup setup);
  void add_tokens(const TokenCounts& tokens);
  /// Uploads a further build that the command starts, and returns its path on the board.
  std::string add_program(const std::filesystem::path& path);

  /// Unless --exe names a build, the one from the last `add_program` runs the command too.
  void prefer_last_program();

  Status run(Console& console);

 private:
  Board board_;
  RemoteJob job_;
  std::vector<std::string> operands_;
  double timeout_seconds_ = default_timeout_seconds;
};

}  // namespace falconet::tools::remote
