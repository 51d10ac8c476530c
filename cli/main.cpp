// The falconet command: its streams, its errors and its exit status.
#include <fstream>
#include <iostream>

#include "core/current_error.h"
#include "core/error_names.h"
#include "core/platform/process.h"
#include "tools/commands/commands.h"
#include "tools/flags/limit_settings.h"
#include "tools/platform/program_start.h"
#include "tools/platform/stream.h"

namespace falconet::cli {
namespace {

using tools::Console;
using tools::Status;

// The Python package asks for errors in a file, so that it can raise them as they were thrown.
Status report(const Error& error, Console& console) {
  const std::filesystem::path file = platform::environment("FALCONET_ERROR_FILE");
  if (file.empty()) {
    console.note(message("falconet: {}", error.what()));
  } else {
    std::ofstream(file, std::ios::binary)
        << name_of(error.code()) << '\0' << error.what() << '\0' << error.node();
  }
  return tools::status_of(error.code());
}

Status execute_in_terminal(const std::vector<std::string>& arguments) {
  tools::Terminal terminal(std::cout, std::cerr, platform::standard_error_is_terminal());
  try {
    tools::inherit_limits();
    const Status status = tools::execute(arguments, terminal);
    if (!std::cout.flush()) fail(ErrorCode::io, "cannot write the results");
    return status;
  } catch (...) {
    return report(current_error(), terminal);
  }
}

}  // namespace
}  // namespace falconet::cli

int main(int count, char** arguments) {
  const std::vector words = falconet::platform::start_program(count, arguments);
  return static_cast<int>(falconet::cli::execute_in_terminal(words));
}
