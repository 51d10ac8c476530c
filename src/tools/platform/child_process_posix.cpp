#include "tools/platform/child_process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

#include "core/fail.h"
#include "tools/platform/calls_posix.h"
#include "tools/platform/process_control.h"
#include "tools/platform/stream.h"

namespace falconet::platform {
namespace {

// A copy numbered above every slot, so that filling one of the child's slots cannot close it.
Handle duplicate_above_slots(const Handle& original) {
  constexpr int least_number = 10;
  return Handle(checked(fcntl(descriptor_of(original), F_DUPFD_CLOEXEC, least_number), "fcntl"));
}

// The child's side of the fork, where it may not allocate. Returns only if it has failed.
void redirect_and_exec(char* const* argv, std::span<const Redirection> redirections,
                       std::span<const Handle> copies) {
  end_with_parent();
  for (std::size_t index = 0; index < copies.size(); ++index) {
    if (dup2(descriptor_of(copies[index]), redirections[index].slot) < 0) return;
  }
  execvp(argv[0], argv);
}

// Leaves the event for a later wait to collect.
bool has_event(std::int64_t id, int kind) {
  siginfo_t event{};
  return waitid(P_PID, static_cast<id_t>(id), &event, kind | WNOHANG | WNOWAIT) == 0 &&
         event.si_pid != 0;
}

// Returns the wait status. A process that is already exiting keeps the one that it had.
int kill_and_wait(std::int64_t id) {
  kill(static_cast<pid_t>(id), SIGKILL);
  int status = 0;
  waitpid(static_cast<pid_t>(id), &status, 0);
  return status;
}

}  // namespace

// By fork and exec, since Android has posix_spawn only from API 28.
ChildProcess::ChildProcess(const std::filesystem::path& program, std::vector<std::string> arguments,
                           std::span<const Redirection> redirections) {
  arguments.insert(arguments.begin(), program.string());
  std::vector<char*> argv(arguments.size() + 1);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    argv[index] = arguments[index].data();
  }
  std::vector<Handle> copies;
  for (const Redirection& each : redirections) copies.push_back(duplicate_above_slots(each.handle));

  // If exec fails, the child sends its errno here. If it succeeds, that closes the child's end.
  StreamPair exec_errors;
  exec_errors.theirs = Stream(duplicate_above_slots(exec_errors.theirs.handle()));
  int error = 0;
  id_ = checked(fork(), "fork");
  if (id_ == 0) {
    redirect_and_exec(argv.data(), redirections, copies);
    error = errno;
    exec_errors.theirs.write_all({reinterpret_cast<const char*>(&error), sizeof(error)});
    _exit(EXIT_FAILURE);
  }
  exec_errors.theirs = Stream();
  if (read(descriptor_of(exec_errors.ours.handle()), &error, sizeof(error)) > 0) {
    kill_and_wait(id_);
    fail(ErrorCode::io, "cannot start {}: {}", program.string(),
         std::generic_category().message(error));
  }
}

ChildProcess::~ChildProcess() {
  if (id_ != 0) kill_and_wait(id_);
}

bool ChildProcess::has_ended() const {
  return has_event(id_, WEXITED);
}

bool ChildProcess::is_stopped() const {
  return has_event(id_, WSTOPPED);
}

std::string ChildProcess::finish() {
  ensure(id_ != 0, "a process is finished once");
  const int status = kill_and_wait(std::exchange(id_, 0));
  if (WIFEXITED(status)) return message("exited with status {}", WEXITSTATUS(status));
  return describe_signal(WTERMSIG(status));
}

std::string describe_signal(int number) {
  return message("was killed by signal {} ({})", number, strsignal(number));
}

}  // namespace falconet::platform
