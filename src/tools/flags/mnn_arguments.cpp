#include "tools/flags/mnn_arguments.h"

#include <array>
#include <filesystem>

namespace falconet::tools {
namespace {

struct Position {
  const char* name;
  const char* flag;  // Null where Falconet has no such setting.
  int neutral = 0;   // For those, the value that asks for nothing.
};

constexpr std::array positions{Position{"loops", "--loops"},
                               Position{"warm-up", "--warmup"},
                               Position{"device", "--device"},
                               Position{"threads", "--threads"},
                               Position{"precision", "--precision"},
                               Position{"weight sparsity", nullptr},
                               Position{"sparse block size", nullptr, 1},
                               Position{"quantized models", nullptr},
                               Position{"KleidiAI", nullptr}};

[[noreturn]] void refuse(std::string_view name, std::string_view value, std::string_view reason) {
  fail(ErrorCode::invalid_argument, "cannot honour {} for MNN's argument {}: {}", value,
       quote(name), reason);
}

std::string device_of(int number) {
  if (number == 0) return "cpu";
  if (number == 3) return "opencl";
  if (number == 7) return "vulkan";
  refuse("device", std::to_string(number), "choose 0 (CPU), 3 (OpenCL) or 7 (Vulkan)");
}

std::string precision_of(int number) {
  if (number <= 1) return "fp32";
  if (number == 2) return "fp16";
  if (number == 3) return "bf16";
  refuse("precision", std::to_string(number), "choose 0 or 1 (fp32), 2 (fp16) or 3 (bf16)");
}

void apply(std::string_view flag, int number, Setup& setup, RunCounts& counts) {
  if (flag == "--loops") {
    if (number == 0) refuse("loops", "0", "at least one run must be timed");
    counts.loops = number;
  }
  if (flag == "--warmup") counts.warmup = number;
  if (flag == "--device") setup.device = device_of(number);
  if (flag == "--threads") setup.threads = number;
  if (flag == "--precision") setup.precision = precision_of(number);
}

}  // namespace

void apply_mnn_arguments(const CLI::App& command, std::vector<std::filesystem::path>& paths,
                         Setup& setup, RunCounts& counts) {
  const auto is_given = [&](const char* flag) { return command.count(flag) > 0; };
  const std::vector<std::filesystem::path> words = paths;
  if (words.size() < 2 || !parse_count<int>(words[1].string())) return;
  paths.resize(1);
  if (!is_given("--precision")) setup.precision = "fp16";  // MNN's default is "low".

  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::string word = words[index].string();
    if (index > positions.size()) refuse(message("number {}", index + 1), word, "it is unknown");
    const Position& position = positions[index - 1];
    if (position.flag == nullptr) {
      if (word != message("{}", position.neutral) && word != message("{}.0", position.neutral)) {
        refuse(position.name, word,
               message("Falconet has no such setting; give {} or nothing", position.neutral));
      }
    } else if (is_given(position.flag)) {
      refuse(position.name, word, message("{} is given too", position.flag));
    } else if (const auto number = parse_count<int>(word)) {
      apply(position.flag, *number, setup, counts);
    } else {
      refuse(position.name, word, "it is not a whole number");
    }
  }
}

}  // namespace falconet::tools
