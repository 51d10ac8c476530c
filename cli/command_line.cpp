#include "command_line.h"

#include <functional>

#include "falconet/version.h"
#include "flags.h"
#include "limit_settings.h"
#include "mnn_arguments.h"
#include "tools/bench.h"
#include "tools/compare.h"
#include "tools/convert.h"
#include "tools/devices.h"
#include "tools/inspect.h"
#include "tools/measure/duel.h"
#include "tools/measure/worker.h"
#include "tools/profile.h"
#include "tools/quantize.h"
#include "tools/remote/server.h"
#include "tools/run.h"
#include "tools/verify.h"

namespace falconet::cli {
namespace {

using tools::Console;
using tools::Status;

// The requests, each bound to its subcommand's flags.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", message("falconet {}", version()));
    app_.require_subcommand(0, 1);
    app_.footer(
        "Exit status: 0 fine; 1 a regression or mismatch; 2 bad usage or input; 3 a run failed or "
        "timed out.");
    add_run();
    add_bench();
    add_profile();
    add_compare();
    add_verify();
    add_inspect();
    add_convert();
    add_quantize();
    add_devices();
    add_worker();
    add_serve();
  }

  Status execute(const std::vector<std::string>& words, Console& console) {
    try {
      app_.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them last first.
    } catch (const CLI::Success& help_or_version) {
      app_.exit(help_or_version);
      return Status::fine;
    } catch (const CLI::ParseError& error) {
      fail(ErrorCode::invalid_argument, "{}; see --help", error.what());
    }
    if (chosen_) return chosen_(console);
    console.note(app_.help());
    return Status::bad_input;
  }

 private:
  using Action = std::function<Status(Console&)>;

  CLI::App& add(const char* name, const char* description, const Action& action) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command
        .add_option("--limit", "Changes a limit on what files may ask for, as in memory_bytes=2G")
        ->type_name("NAME=VALUE")
        ->take_all()
        ->each([this](const std::string& settings) {
          change_limits(settings);
          board_.limits.push_back(settings);
        });
    return *command.callback([this, action] { chosen_ = action; });
  }

  // Runs the request on the board if --remote names one, and here otherwise.
  template <typename Request>
  Action anywhere(const Request& request, Status (*here)(const Request&, Console&),
                  Status (*there)(const Request&, const tools::remote::Board&, Console&)) {
    return [this, &request, here, there](Console& console) {
      return board_.address.empty() ? here(request, console) : there(request, board_, console);
    };
  }

  void add_run() {
    CLI::App& command = add("run", "Runs a model once", [this](Console& console) {
      const CLI::App* parsed = app_.get_subcommand("run");
      tools::assume_preprocessing(
          run_.detect, run_.setup.inputs, [&](const char* flag) { return parsed->count(flag) > 0; },
          console);
      return tools::run(run_, console);
    });
    command.add_option("MODEL", run_.model, "An ONNX file")->required();
    command.add_option("--output", run_.output_folder, "Writes each output to DIR/NAME.npy")
        ->type_name("DIR");
    auto* labels = command.add_option("--labels", run_.labels, "Class names, one to a line")
                       ->type_name("FILE");
    add_detect_flags(command, run_.detect);
    command.add_option("--top", run_.top, "How many classes to name")
        ->check(at_least(1))
        ->needs(labels)
        ->excludes("--detect")
        ->capture_default_str();
    add_setup_flags(command, run_.setup, false);
  }

  void add_bench() {
    CLI::App& command =
        add("bench", "Times models, each in a process of its own", [this](Console& console) {
          if (bench_.paths.empty() && !bench_.operations) {
            fail(ErrorCode::invalid_argument, "MODEL or --ops is required; see --help");
          }
          const CLI::App* parsed = app_.get_subcommand("bench");
          apply_mnn_arguments(bench_,
                              [&](const std::string& flag) { return parsed->count(flag) > 0; });
          return anywhere(bench_, tools::bench, tools::remote::bench)(console);
        });
    auto* models = command.add_option(
        "MODEL", bench_.paths,
        "Models and folders; or as for MNN, DIR LOOPS WARMUP DEVICE THREADS PRECISION");
    auto* operations =
        command.add_flag("--ops", bench_.operations, "Times tensor and picture operations instead")
            ->excludes(models);
    command.add_option("--only", bench_.only, "Only the operations whose names hold this")
        ->type_name("TEXT")
        ->needs(operations);
    add_loop_flags(command, bench_.loops, bench_.warmup);
    command.add_option("--json", bench_.json, "Writes a record that `compare` reads")
        ->type_name("FILE");
    const auto set_format = [this](const std::string& name) {
      bench_.format = name == "mnn" ? tools::BenchFormat::mnn : tools::BenchFormat::table;
    };
    command
        .add_option_function<std::string>("--format", set_format,
                                          "mnn prints the lines that MNN's benchmark does")
        ->check(CLI::IsMember({"table", "mnn"}))
        ->excludes(operations);
    add_setup_flags(command, bench_.setup, true);
    // An operation runs on the caller's thread, in its operands' types.
    operations->excludes("--threads", "--precision");
    add_remote_flags(command, board_);
  }

  void add_profile() {
    CLI::App& command = add("profile", "Times each layer",
                            anywhere(profile_, tools::profile, tools::remote::profile));
    command.add_option("MODEL", profile_.model, "An ONNX file")->required();
    add_loop_flags(command, profile_.loops, profile_.warmup);
    command
        .add_option("--html", profile_.html, "Writes a page with a timeline and a roofline plot")
        ->type_name("FILE");
    command.add_option("--trace", profile_.trace, "Writes a trace for Perfetto")->type_name("FILE");
    add_setup_flags(command, profile_.setup, true);
    add_remote_flags(command, board_);
  }

  void add_compare() {
    CLI::App& command = add("compare", "Says whether B is slower than A, and in which layers",
                            anywhere(compare_, tools::compare, tools::remote::compare));
    command.add_option("PATH", compare_.paths,
                       "A.json B.json; or with --a or --b, a model or a folder");
    command
        .add_option("--a", compare_.a, "Keys: device, threads, cores, precision, isa, model, exe")
        ->type_name("KEY=VALUE,...");
    command.add_option("--b", compare_.b, "The same for the other side")
        ->type_name("KEY=VALUE,...");
    const CLI::Validator drop_percent_sign(
        [](std::string& text) {
          if (text.ends_with('%')) text.pop_back();
          return std::string();
        },
        "");
    command
        .add_option("--threshold", compare_.threshold_percent,
                    "A slowdown past this is a regression")
        ->type_name("PERCENT")
        ->transform(drop_percent_sign)
        ->check(at_least(0))
        ->capture_default_str();
    command
        .add_option("--rounds", compare_.most_rounds, "The most rounds to spend on a noisy model")
        ->check(at_least(tools::fewest_rounds))
        ->capture_default_str();
    add_setup_flags(command, compare_.setup, true);
    add_remote_flags(command, board_);
  }

  void add_verify() {
    CLI::App& command = add("verify", "Checks results, and names the first layer that goes wrong",
                            anywhere(verify_, tools::verify, tools::remote::verify));
    command.add_option("MODEL", verify_.path, "An ONNX file, or a folder of ONNX test data")
        ->required();
    command
        .add_option("--tolerance", verify_.tolerance,
                    "Relative error (default 0.001; fp16 0.03; bf16 0.1)")
        ->check(at_least(0));
    add_setup_flags(command, verify_.setup, false);
    add_remote_flags(command, board_);
  }

  void add_inspect() {
    CLI::App& command = add("inspect", "Shows what a model takes, gives, holds and costs",
                            std::bind_front(tools::inspect, std::cref(inspect_)));
    command.add_option("MODEL", inspect_.model, "An ONNX file")->required();
    add_setup_flags(command, inspect_.setup, true);
  }

  void add_convert() {
    CLI::App& command = add("convert", "Simplifies a model, fixes its shapes or halves its weights",
                            std::bind_front(tools::convert, std::cref(convert_)));
    add_editing_flags(command, convert_.model, convert_.destination, convert_.setup);
    command.add_flag("--half", convert_.half, "Stores the weights in float16");
    command.add_flag("--keep-open", convert_.keep_open,
                     "--shape serves only the check, and the model's sizes stay open");
    command
        .add_option("--tolerance", convert_.tolerance,
                    "Relative error against IN (default 0.001; with --half 0.03)")
        ->check(at_least(0));
  }

  void add_quantize() {
    using enum tools::RangeMethod;
    static const std::map<std::string, tools::RangeMethod> methods{
        {"mse", mse}, {"minmax", minmax}, {"percentile", percentile}, {"entropy", entropy}};
    CLI::App& command = add("quantize", "Makes an int8 model, calibrated on your data",
                            std::bind_front(tools::quantize, std::cref(quantize_)));
    add_editing_flags(command, quantize_.model, quantize_.destination, quantize_.setup);
    command.add_option("--data", quantize_.data, "Pictures or .npy files like those it will meet")
        ->type_name("[NAME=]DIR")
        ->allow_extra_args(false)
        ->required();
    command
        .add_option_function<std::string>(
            "--method", [this](const std::string& name) { quantize_.method = methods.at(name); },
            "How ranges are chosen (default mse)")
        ->check(CLI::IsMember(methods));
    command
        .add_option("--max-error", quantize_.max_error,
                    "Keeps layers in float until the outputs' relative error is within this")
        ->check(at_least(0));
    const auto add_format = [&](const char* flag, tools::WeightFormat format, const char* help) {
      return command.add_flag_callback(
          flag, [this, format] { quantize_.weight_format = format; }, help);
    };
    add_format("--reduce-range", tools::WeightFormat::int7,
               "7-bit weights in int8, which ONNX Runtime multiplies faster")
        ->excludes(add_format("--signed-weights", tools::WeightFormat::int8,
                              "The weights as int8 in place of uint8, for engines that need it"));
    command.add_option("--json", quantize_.json, "Writes the report as JSON")->type_name("FILE");
  }

  void add_devices() {
    CLI::App& command =
        add("devices", "Lists the CPU's features and the devices", [this](Console& console) {
          return board_.address.empty() ? tools::devices(console)
                                        : tools::remote::devices(board_, console);
        });
    add_remote_flags(command, board_);
  }

  void add_worker() {
    CLI::App& command = add("worker", "Started by bench and compare", [this](Console& /*console*/) {
      return tools::serve_as_worker(worker_);
    });
    command.group("");  // Hides it from the help.
    command.add_option("MODEL", worker_.model)->required();
    command.add_option("--protocol", worker_.protocol)->required();
    add_setup_flags(command, worker_.setup, false);
  }

  void add_serve() {
    CLI::App& command = add("serve", "Started on a board by --remote", [this](Console& /*unused*/) {
      return tools::remote::serve(remote_protocol_, [](const auto& words, Console& user) {
        return cli::execute(words, user);
      });
    });
    command.group("");
    command.add_option("--protocol", remote_protocol_)->required();
  }

  CLI::App app_{"Runs, times and examines ONNX models.", "falconet"};
  Action chosen_;
  tools::RunRequest run_;
  tools::BenchRequest bench_;
  tools::ProfileRequest profile_;
  tools::CompareRequest compare_;
  tools::VerifyRequest verify_;
  tools::InspectRequest inspect_;
  tools::ConvertRequest convert_;
  tools::QuantizeRequest quantize_;
  tools::WorkerRequest worker_;
  tools::remote::Board board_;
  int remote_protocol_ = 0;
};

}  // namespace

Status execute(const std::vector<std::string>& words, Console& console) {
  return CommandLine().execute(words, console);
}

}  // namespace falconet::cli
