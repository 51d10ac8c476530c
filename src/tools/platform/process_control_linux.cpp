#include "tools/platform/process_control.h"

#include <sched.h>
#include <sys/prctl.h>

#include <csignal>
#include <string>
#include <vector>

#include "files/file.h"
#include "tools/console/text.h"

namespace falconet::platform {

std::filesystem::path this_program() {
  return "/proc/self/exe";
}

void end_with_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void pin_to_same_core(std::int64_t first_id, std::int64_t second_id) {
  constexpr std::size_t processor_field = 36;  // Counted from the one after the program's name.
  const std::string status = files::read_file(message("/proc/{}/stat", first_id));
  const std::vector<std::string> fields = tools::split(status.substr(status.rfind(')') + 2), ' ');
  cpu_set_t core{};
  CPU_SET(std::stoi(fields.at(processor_field)), &core);
  for (const std::int64_t id : {first_id, second_id}) {
    sched_setaffinity(static_cast<pid_t>(id), sizeof(core), &core);
  }
}

}  // namespace falconet::platform
