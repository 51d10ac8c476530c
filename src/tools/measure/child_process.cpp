#include "tools/measure/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "core/fail.h"
#include "files/file.h"
#include "tools/setup.h"

namespace falconet::tools {
namespace {

int checked(int result, std::string_view call) {
  if (result < 0) {
    fail(ErrorCode::io, "cannot set up a worker: {}: {}", call,
         std::generic_category().message(errno));
  }
  return result;
}

// A copy numbered above the worker's own, so that putting one in place cannot close the other.
Descriptor out_of_the_way(const Descriptor& original) {
  return Descriptor(
      checked(fcntl(original.number(), F_DUPFD_CLOEXEC, worker_whereabouts + 1), "fcntl"));
}

pid_t spawn(const std::filesystem::path& program, std::vector<std::string> arguments,
            const Descriptor& socket, const Descriptor& memory) {
  arguments.insert(arguments.begin(), program.string());
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.number(), worker_socket);
  posix_spawn_file_actions_adddup2(&actions, memory.number(), worker_whereabouts);
  // Whatever a driver prints stays out of the results.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t id = 0;
  const int error = posix_spawnp(&id, program.c_str(), &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail(ErrorCode::io, "cannot start {}: {}", program.string(),
         std::generic_category().message(error));
  }
  return id;
}

}  // namespace

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void Channel::send(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t sent = ::send(socket_.number(), text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) text.remove_prefix(sent);
  }
}

std::optional<std::string> Channel::receive(std::optional<std::chrono::milliseconds> patience) {
  std::size_t end = 0;
  while ((end = received_.find('\n')) == std::string::npos) {
    pollfd watched{socket_.number(), POLLIN, 0};
    if (poll(&watched, 1, patience ? static_cast<int>(patience->count()) : -1) <= 0) return {};
    std::array<char, 1 << 16> chunk;
    const ssize_t count = read(socket_.number(), chunk.data(), chunk.size());
    is_closed_ = count <= 0;
    if (is_closed_) return {};
    received_.append(chunk.data(), count);
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

std::shared_ptr<Whereabouts> map_whereabouts(int descriptor) {
  void* memory =
      mmap(nullptr, sizeof(Whereabouts), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  checked(memory == MAP_FAILED ? -1 : 0, "mmap");
  return {static_cast<Whereabouts*>(memory),
          [](void* mapped) { munmap(mapped, sizeof(Whereabouts)); }};
}

void die_with_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

ChildProcess::ChildProcess(const std::filesystem::path& program,
                           std::vector<std::string> arguments) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor their_end(ends[1]);

  const Descriptor memory(checked(memfd_create("whereabouts", MFD_CLOEXEC), "memfd_create"));
  checked(ftruncate(memory.number(), sizeof(Whereabouts)), "ftruncate");
  whereabouts_ = map_whereabouts(memory.number());

  id_ = spawn(program.empty() ? "/proc/self/exe" : program, std::move(arguments),
              out_of_the_way(their_end), out_of_the_way(memory));
}

ChildProcess::~ChildProcess() {
  if (id_ != 0) reap();
}

bool ChildProcess::is_stopped() const {
  siginfo_t event{};
  return waitid(P_PID, id_, &event, WSTOPPED | WNOHANG | WNOWAIT) == 0 && event.si_pid != 0;
}

void ChildProcess::share_core_with(const ChildProcess& other) const {
  constexpr std::size_t processor_field = 36;  // Counted from the one after the program's name.
  const std::string status = files::read_file(message("/proc/{}/stat", id_));
  const std::vector<std::string> fields = split(status.substr(status.rfind(')') + 2), ' ');
  cpu_set_t core{};
  CPU_SET(std::stoi(fields.at(processor_field)), &core);
  for (const pid_t id : {id_, other.id_}) sched_setaffinity(id, sizeof(core), &core);
}

std::string ChildProcess::finish() {
  ensure(id_ != 0, "a process is finished once");
  const int status = reap();
  if (WIFEXITED(status)) return message("exited with status {}", WEXITSTATUS(status));
  return message("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

int ChildProcess::reap() {
  // A process that is already on its way out keeps the status that it had.
  kill(id_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return status;
}

}  // namespace falconet::tools
