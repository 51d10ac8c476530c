#include "tools/remote/remote_job.h"

#include <optional>
#include <random>

#include "files/file.h"
#include "tools/platform/board.h"
#include "tools/platform/child_process.h"
#include "tools/remote/compatibility.h"
#include "tools/remote/frames.h"

namespace falconet::tools::remote {
namespace {

// A shell reports a program that a signal killed as this plus the signal's number.
constexpr int signal_status = 128;

// Quoted for the board's shell.
std::string new_folder(const Connection& connection) {
  std::random_device random;
  return message(
      R"("${{TMPDIR:-{}}}/falconet-{:08x}{:08x}")",
      connection.is_android() ? platform::android_scratch_folder : platform::linux_scratch_folder,
      random(), random());
}

void install(const std::filesystem::path& program, const std::string& folder,
             const Connection& connection) {
  std::string content = files::read_file(program);
  // A connection that breaks ends the input early, which only the size shows.
  const std::string text = message(
      "mkdir -m 700 {0} && {{ mkdir {0}/work && cat >{0}/falconet && chmod 700 {0}/falconet && "
      "test $(wc -c <{0}/falconet) -eq {1} || {{ rm -rf {0}; false; }}; }}",
      folder, content.size());
  const ScriptResult result = connection.run({text, [&] { return std::exchange(content, {}); }});
  if (result.status != 0) {
    fail(ErrorCode::device, "cannot copy the command to {}; TMPDIR there chooses the folder\n{}",
         connection.address(), result.messages);
  }
}

std::string serving_script(const std::string& folder, const Connection& connection) {
  // Android's shell has no home folder in which a GPU could keep its kernels.
  const std::string environment =
      connection.is_android()
          ? message("FALCONET_CACHE_DIR={}/falconet-cache ", platform::android_scratch_folder)
          : "";
  return message(
      "cd {0}/work && {1}../falconet serve --protocol={2}; code=$?; cd /; rm -rf {0}; (exit $code)",
      folder, environment, protocol_version);
}

// Acts on the board's frames.
class FrameHandler {
 public:
  FrameHandler(const RemoteJob& job, Console& console) : job_(job), console_(console) {}

  void receive(std::string_view bytes) {
    reader_.add(bytes);
    while (const std::optional frame = reader_.next()) {
      has_answered_ = true;
      handle(frame->kind, with_users_paths(frame->content));
    }
  }

  Status finish(const ScriptResult& result, const std::string& program,
                const std::string& address) {
    if (!status_ && !error_) {
      fail(has_answered_ ? ErrorCode::device : ErrorCode::invalid_argument,
           "{} {} on {}: it {}\n{}", program,
           has_answered_ ? "broke off" : "does not start as a build of falconet", address,
           result.status > signal_status ? platform::describe_signal(result.status - signal_status)
                                         : message("exited with status {}", result.status),
           result.messages);
    }
    console_.note(replace_all(result.messages, "\r\n", "\n"));
    if (error_) throw Error(*error_);
    return *status_;
  }

 private:
  template <typename Enum>
  static Enum parse_up_to(Enum last, std::string_view text) {
    const int largest = static_cast<int>(last);
    return static_cast<Enum>(std::min(parse_count<int>(text).value_or(largest), largest));
  }

  void handle(FrameKind kind, const std::string& content) {
    const std::size_t zero = content.find('\0');
    const std::string head = content.substr(0, zero);
    const std::string tail = content.substr(zero + 1);
    if (kind == FrameKind::heartbeat && !content.empty()) console_.progress(content);
    if (kind == FrameKind::result) console_.print("{}", content);
    if (kind == FrameKind::note) console_.note(content);
    if (kind == FrameKind::saved && job_.reports.contains(head)) {
      console_.save(job_.reports.at(head), tail);
    }
    if (kind == FrameKind::error) {
      const std::size_t node_end = tail.rfind('\0');
      error_.emplace(parse_up_to(ErrorCode::internal, head), tail.substr(node_end + 1),
                     tail.substr(0, node_end));
    }
    if (kind == FrameKind::status) status_ = parse_up_to(Status::run_failed, content);
  }

  const RemoteJob& job_;
  Console& console_;
  FrameReader reader_;
  bool has_answered_ = false;
  std::optional<Status> status_;
  std::optional<Error> error_;
};

}  // namespace

Status run_remote_job(RemoteJob& job, const Connection& connection, Console& console) {
  std::vector<Executable> executables{Executable(job.program)};
  for (const auto& program : job.other_programs) executables.emplace_back(program);
  console.progress("connecting to " + connection.address());
  check_compatibility(executables, connection);

  const std::string folder = new_folder(connection);
  install(job.program, folder, connection);

  std::string command_line;
  for (const std::string& argument : job.arguments) {
    command_line += encode_frame(FrameKind::argument, argument);
  }
  command_line += encode_frame(FrameKind::start, "");
  const auto next_part = [&] {
    const std::string frame = job.uploads.next_frame(console);
    return frame.empty() ? std::exchange(command_line, {}) : frame;
  };
  FrameHandler handler(job, console);
  const ScriptResult result =
      connection.run({serving_script(folder, connection), next_part,
                      [&](std::string_view bytes) { handler.receive(bytes); }});
  return handler.finish(result, executables.front().name, connection.address());
}

}  // namespace falconet::tools::remote
