// `falconet worker`: the hidden command with which `bench` and `compare` start their workers.
#include "tools/measure/worker.h"

#include "tools/commands/commands.h"
#include "tools/flags/shared_flags.h"

namespace falconet::tools {

Action define_worker(CLI::App& command) {
  const auto request = std::make_shared<WorkerRequest>();
  command.group("");  // Hides it from the help.
  command.add_option("MODEL", request->model)->required();
  command.add_option("--protocol", request->protocol)->required();
  add_setup_flags(command, request->setup, DefaultTimeout::none);
  add_token_flags(command, request->tokens);
  return [request](Console& /*console*/) { return serve_as_worker(*request); };
}

}  // namespace falconet::tools
