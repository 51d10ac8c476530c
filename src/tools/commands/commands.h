// The commands of `falconet`. Each has one file here, with its options, its flags and its output.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/console/console.h"
#include "tools/console/status.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's, whose header is slow to compile.
class App;
}

namespace falconet::tools {

/// Parses and runs a command line, given without the program's name.
Status execute(const std::vector<std::string>& arguments, Console& console);

/// Runs a command whose flags have been parsed.
using Action = std::function<Status(Console&)>;

/// Each of these declares a command's flags, and returns the action that owns their values.
Action define_bench(CLI::App& command);
Action define_compare(CLI::App& command);
Action define_convert(CLI::App& command);
Action define_devices(CLI::App& command);
Action define_inspect(CLI::App& command);
Action define_profile(CLI::App& command);
Action define_quantize(CLI::App& command);
Action define_run(CLI::App& command);
Action define_serve(CLI::App& command);
Action define_verify(CLI::App& command);
Action define_worker(CLI::App& command);

}  // namespace falconet::tools
