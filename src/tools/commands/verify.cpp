// `falconet verify`: checks results against the reference back end, or against stored test data.
#include "tools/commands/commands.h"
#include "tools/flags/shared_flags.h"
#include "tools/verification/verification.h"

namespace falconet::tools {
namespace {

struct VerifyOptions {
  VerificationRequest request;
  remote::Board board;
};

Status verify(const VerificationRequest& request, Console& console) {
  return std::filesystem::is_directory(request.path) ? verify_against_test_data(request, console)
                                                     : verify_against_reference(request, console);
}

Status verify_on_board(const VerifyOptions& options, Console& console) {
  const auto& [request, board] = options;
  remote::JobBuilder job("verify", board);
  job.add_operand(job.uploads().add_models_and_test_data(request.path));
  job.add_setup(request.setup);
  if (request.tolerance) job.add_flag("tolerance", *request.tolerance);
  return job.run(console);
}

}  // namespace

Action define_verify(CLI::App& command) {
  const auto options = std::make_shared<VerifyOptions>();
  VerificationRequest& request = options->request;
  command
      .add_option("MODEL", request.path, "An ONNX or TFLite file, or a folder of ONNX test data")
      ->required();
  command
      .add_option("--tolerance", request.tolerance,
                  "Relative error (default 0.001; fp16 0.03; bf16 0.1)")
      ->check(at_least(0));
  add_setup_flags(command, request.setup, DefaultTimeout::none);
  add_remote_flags(command, options->board);
  return [options](Console& console) {
    return options->board.is_given() ? verify_on_board(*options, console)
                                     : verify(options->request, console);
  };
}

}  // namespace falconet::tools
