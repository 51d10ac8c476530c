// The board's side of a remote job.
#pragma once

#include <string>
#include <vector>

#include "core/function_ref.h"
#include "tools/console/console.h"
#include "tools/console/status.h"

namespace falconet::tools::remote {

/// Runs a command line, given without the program's name.
using Execute = FunctionRef<Status(const std::vector<std::string>& arguments, Console& console)>;

/// Takes files and a command line from the standard input, and answers on the standard output.
/// The process ends within a second once the connection is closed.
Status serve(int protocol, Execute execute);

}  // namespace falconet::tools::remote
