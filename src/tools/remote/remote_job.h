// A remote job is one command that runs on a board. This is the user's side of it.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/console/status.h"
#include "tools/remote/connection.h"
#include "tools/remote/upload_set.h"

namespace falconet::tools::remote {

struct RemoteJob {
  std::filesystem::path program;                      ///< The build that runs there,
  std::vector<std::filesystem::path> other_programs;  ///< and those that it starts.
  std::vector<std::string> arguments;                 ///< Its command line.
  UploadSet uploads;
  /// Where each report that the board may save goes on this machine. It can write nothing else.
  std::map<std::string, std::filesystem::path> reports;
};

/// Sends the program and its files to a new folder, runs it, and passes on what it prints, saves
/// or throws. The board then removes the folder.
Status run_remote_job(RemoteJob& job, const Connection& connection, Console& console);

}  // namespace falconet::tools::remote
