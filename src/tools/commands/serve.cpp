// `falconet serve`: the hidden command that --remote starts on a board.
#include "tools/commands/commands.h"
#include "tools/flags/shared_flags.h"
#include "tools/remote/server.h"

namespace falconet::tools {

Action define_serve(CLI::App& command) {
  const auto protocol = std::make_shared<int>();
  command.group("");  // Hides it from the help.
  command.add_option("--protocol", *protocol)->required();
  return [protocol](Console& /*console*/) {
    return remote::serve(
        *protocol, [](const auto& arguments, Console& user) { return execute(arguments, user); });
  };
}

}  // namespace falconet::tools
