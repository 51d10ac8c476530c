#include "tools/remote/job_builder.h"

#include <algorithm>

#include "tools/platform/process_control.h"

namespace falconet::tools::remote {
namespace {

// How long a connection may be silent follows --timeout, between these: a few missed heartbeats,
// and as long as anyone waits for a board that has gone.
constexpr double least_silence_seconds = 5;
constexpr double most_silence_seconds = 30;

}  // namespace

JobBuilder::JobBuilder(std::string command, Board board) : board_(std::move(board)) {
  job_.arguments.push_back(std::move(command));
  for (const std::string& settings : board_.limits) add_flag("limit", settings);
}

void JobBuilder::add_report(const std::string& flag, const std::filesystem::path& path) {
  if (path.empty()) return;
  add_flag(flag, flag);
  job_.reports[flag] = path;
}

void JobBuilder::add_setup(Setup setup) {
  picture_options(setup.inputs);  // Refuses bad flags before anything is uploaded.
  for (std::string& value : setup.inputs.files) value = uploads().add_input(value);
  for (std::string& value : setup.inputs.shapes) value = with_model_path_on_board(value);
  std::ranges::copy(to_flags(setup), std::back_inserter(job_.arguments));
  timeout_seconds_ = setup.timeout_seconds.value_or(timeout_seconds_);
}

void JobBuilder::add_tokens(const TokenCounts& tokens) {
  std::ranges::copy(tokens.flags(), std::back_inserter(job_.arguments));
}

std::string JobBuilder::add_program(const std::filesystem::path& path) {
  job_.other_programs.push_back(path);
  return "./" + uploads().add_file(path);
}

void JobBuilder::prefer_last_program() {
  if (board_.program.empty()) board_.program = job_.other_programs.back();
}

Status JobBuilder::run(Console& console) {
  job_.program = board_.program.empty() ? platform::this_program() : board_.program;
  if (!operands_.empty()) job_.arguments.emplace_back("--");
  std::ranges::copy(operands_, std::back_inserter(job_.arguments));
  const std::chrono::seconds timeout(
      static_cast<int>(std::clamp(timeout_seconds_, least_silence_seconds, most_silence_seconds)));
  return run_remote_job(job_, Connection(board_.address, timeout), console);
}

}  // namespace falconet::tools::remote
