// `falconet bench`: times models, each in a process of its own, text generation or operations.
#include <algorithm>

#include "falconet/version.h"
#include "tools/commands/commands.h"
#include "tools/flags/mnn_arguments.h"
#include "tools/flags/shared_flags.h"
#include "tools/measure/generation_timing.h"
#include "tools/measure/operation_timing.h"
#include "tools/measure/statistics.h"
#include "tools/measure/supervisor.h"
#include "tools/runner/find_files.h"
#include "tools/runner/input_flags.h"

namespace falconet::tools {
namespace {

enum class BenchFormat : std::uint8_t { table, mnn };

struct BenchOptions {
  std::vector<std::filesystem::path> paths;  // Models, and folders of them.
  Setup setup;
  RunCounts counts{.loops = 30};
  BenchFormat format = BenchFormat::table;
  std::filesystem::path json;
  bool operations = false;  // Times tensor and picture operations in place of models.
  std::string only;         // Of those, only the ones whose names contain this.
  int prompt_tokens = 0;    // With these two, it times the models as language models.
  int generated_tokens = 0;
  remote::Board board;
};

// Enough that a few disturbed runs do not move a layer's time.
constexpr int most_profiled_runs = 15;

// A reply takes as long as hundreds of runs, so fewer are timed by default.
constexpr RunCounts generation_counts{.loops = 5, .warmup = 0};

Measurement measure(const WorkerJob& job, const BenchOptions& options, Console& console) {
  Supervisor worker(job, console);
  worker.request(Phase::warm_up, options.counts.warmup);
  worker.request(Phase::timing, options.counts.loops);
  if (!options.json.empty()) {
    worker.request(Phase::profiling, std::min(options.counts.loops, most_profiled_runs));
  }
  return worker.report();
}

void print_warnings(const Measurement& model, Console& console) {
  const std::string name = plain_text(model.name);
  for (const std::string& note : model.notes) console.note(message("{}: {}", name, note));
  for (const std::string& warning : warnings_of(model.session)) {
    console.note(message("{}: {}", name, warning));
  }
  if (model.failure) {
    console.note(message("{}: {}: {}", name, describe(*model.failure), model.failure->message));
  }
}

void print_as_mnn(const Measurement& model, Console& console) {
  const auto [least, greatest] = std::ranges::minmax(model.samples);
  console.print("[ - ] {:<24}    max = {:8.3f} ms  min = {:8.3f} ms  avg = {:8.3f} ms", model.name,
                greatest, least, mean(model.samples));
}

Table tabulate(const std::vector<Measurement>& models) {
  Table table({"model (times in ms)", ">min", ">median", ">mean", ">p95", ">max", ">load",
               ">first run", ">peak memory", "ran on"});
  for (const Measurement& model : models) {
    if (model.failure) {
      table.add({model.name, "FAILED: " + describe(*model.failure)});
      continue;
    }
    std::vector<std::string> row{model.name};
    const std::vector<double>& samples = model.samples;
    for (const double milliseconds :
         {std::ranges::min(samples), median(samples), mean(samples), percentile(samples, 95),
          std::ranges::max(samples), model.load_milliseconds, model.first_run_milliseconds}) {
      row.push_back(message("{:.3f}", milliseconds));
    }
    row.insert(row.end(), {format_bytes(model.peak_memory_bytes), describe(model.session)});
    table.add(row);
  }
  return table;
}

// A model that fails is reported, and the others still run.
Status bench_models(const BenchOptions& options, Console& console) {
  const std::vector<FoundFile> models = find_files(options.paths, ".onnx");
  check_model_prefixes(options.setup.inputs, paths_of(models));
  check(options.setup);
  const std::string hardware = hardware_of(options.setup);

  Record record{std::string(version()), platform::this_machine(), {}};
  Status status = Status::success;
  for (const FoundFile& file : models) {
    const WorkerJob job{file.name, file.path, options.setup, hardware};
    const Measurement& model = record.models.emplace_back(measure(job, options, console));
    print_warnings(model, console);
    if (model.failure) {
      status = Status::run_failed;
    } else if (options.format == BenchFormat::mnn) {
      print_as_mnn(model, console);
    }
    // After every model, so that an interrupted benchmark keeps what it has measured.
    if (!options.json.empty()) console.save(options.json, encode_record(record));
  }
  if (options.format == BenchFormat::table) console.print(tabulate(record.models));
  return status;
}

Status bench_operations(const BenchOptions& options, Console& console) {
  const Device device = session_options(options.setup).device;
  std::vector<OperationCase> cases = operation_cases(device);
  const std::string plain_copy = cases.front().name;
  std::erase_if(cases, [&](const OperationCase& each) {
    return each.name.find(options.only) == std::string::npos;
  });
  if (cases.empty()) {
    fail(ErrorCode::invalid_argument, "no operation's name holds {}", quote(options.only));
  }

  Record record{std::string(version()), platform::this_machine(), {}};
  Table table({"operation (times in ms)", ">min", ">median", ">first call", ">GB/s", ">of a copy"});
  double bandwidth = 0;
  for (const OperationCase& each : cases) {
    console.progress(each.name);
    const ReadyOperation operation = each.prepare();
    Measurement& measurement = record.models.emplace_back(
        time_operation(operation, options.counts.warmup, options.counts.loops));
    measurement.name = each.name;
    measurement.session.device = device.name();
    measurement.session.threads = 1;

    const double typical = median(measurement.samples);
    const double speed = static_cast<double>(operation.bytes) / typical / 1e6;
    if (each.name == plain_copy) bandwidth = speed;
    table.add({each.name, message("{:.4f}", std::ranges::min(measurement.samples)),
               message("{:.4f}", typical), message("{:.3f}", measurement.first_run_milliseconds),
               speed > 0 ? message("{:.1f}", speed) : "",
               speed > 0 && bandwidth > 0 ? message("{:.0f}%", 100 * speed / bandwidth) : ""});
    if (!options.json.empty()) console.save(options.json, encode_record(record));
  }
  console.print(table);
  return Status::success;
}

Status bench_generation(const BenchOptions& options, Console& console) {
  const std::vector<FoundFile> models = find_files(options.paths, ".onnx");
  check(options.setup);
  Record record{std::string(version()), platform::this_machine(), {}};
  Table table({"model", ">tokens/s", ">min ms", ">median ms", ">max ms", "ran on"});
  const auto add = [&](Measurement part, std::string name, int tokens) {
    part.name = std::move(name);
    const auto [least, greatest] = std::ranges::minmax(part.samples);
    const double typical = median(part.samples);
    table.add({part.name, message("{:.1f}", 1000.0 * tokens / typical), message("{:.3f}", least),
               message("{:.3f}", typical), message("{:.3f}", greatest), describe(part.session)});
    record.models.push_back(std::move(part));
  };
  const int prompt = options.prompt_tokens;
  const int generated = options.generated_tokens;
  for (const FoundFile& file : models) {
    console.progress(file.name);
    const GenerationTimes times = time_generation(
        {file.path, options.setup, prompt, generated, options.counts.warmup, options.counts.loops});
    add(times.prompt, message("{}: prompt {}", file.name, prompt), prompt);
    add(times.generation, message("{}: generate {} after {}", file.name, generated, prompt),
        generated);
    print_warnings(record.models.back(), console);
    if (!options.json.empty()) console.save(options.json, encode_record(record));
  }
  console.print(table);
  return Status::success;
}

Status bench_on_board(const BenchOptions& options, Console& console) {
  remote::JobBuilder job("bench", options.board);
  for (const auto& path : options.paths) job.add_operand(job.uploads().add_models(path));
  job.add_setup(options.setup);
  job.add_flag("loops", options.counts.loops);
  job.add_flag("warmup", options.counts.warmup);
  job.add_report("json", options.json);
  if (options.format == BenchFormat::mnn) job.add_flag("format", "mnn");
  if (options.prompt_tokens > 0) {
    job.add_flag("prompt", options.prompt_tokens);
    job.add_flag("generate", options.generated_tokens);
  }
  if (options.operations) job.add_switch("ops");
  if (!options.only.empty()) job.add_flag("only", options.only);
  return job.run(console);
}

Status bench(BenchOptions options, const CLI::App& parsed, Console& console) {
  if (options.paths.empty() && !options.operations) {
    fail(ErrorCode::invalid_argument, "MODEL or --ops is required; see --help");
  }
  if (options.prompt_tokens > 0) {
    if (parsed.count("--loops") == 0) options.counts.loops = generation_counts.loops;
    if (parsed.count("--warmup") == 0) options.counts.warmup = generation_counts.warmup;
  }
  apply_mnn_arguments(parsed, options.paths, options.setup, options.counts);
  if (options.board.is_given()) return bench_on_board(options, console);
  if (options.prompt_tokens > 0) return bench_generation(options, console);
  return options.operations ? bench_operations(options, console) : bench_models(options, console);
}

}  // namespace

Action define_bench(CLI::App& command) {
  const auto options = std::make_shared<BenchOptions>();
  auto* models = command.add_option(
      "MODEL", options->paths,
      "Models and folders; or as for MNN, DIR LOOPS WARMUP DEVICE THREADS PRECISION");
  auto* operations =
      command.add_flag("--ops", options->operations, "Times tensor and picture operations instead")
          ->excludes(models);
  command.add_option("--only", options->only, "Only the operations whose names hold this")
      ->type_name("TEXT")
      ->needs(operations);
  const auto add_token_count = [&](const char* flag, int& count, const char* help) {
    return command.add_option(flag, count, help)->check(at_least(1))->excludes(operations);
  };
  auto* prompt = add_token_count("--prompt", options->prompt_tokens,
                                 "Times a language model as it reads this many tokens");
  auto* generate = add_token_count("--generate", options->generated_tokens,
                                   "And then as it generates this many; 5 times by default");
  prompt->needs(generate);
  generate->needs(prompt);
  add_loop_flags(command, options->counts);
  command.add_option("--json", options->json, "Writes a record that `compare` reads")
      ->type_name("FILE");
  const auto set_format = [options](const std::string& name) {
    options->format = name == "mnn" ? BenchFormat::mnn : BenchFormat::table;
  };
  command
      .add_option_function<std::string>("--format", set_format,
                                        "mnn prints the lines that MNN's benchmark does")
      ->check(CLI::IsMember({"table", "mnn"}))
      ->excludes(operations, prompt);
  add_setup_flags(command, options->setup, DefaultTimeout::applied);
  // An operation runs on the caller's thread, in its operands' types.
  operations->excludes("--threads", "--precision");
  prompt->excludes("--input", "--shape");
  add_remote_flags(command, options->board);
  return [options, &command](Console& console) { return bench(*options, command, console); };
}

}  // namespace falconet::tools
