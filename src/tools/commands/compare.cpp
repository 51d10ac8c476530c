// `falconet compare`: whether B is slower than A, and in which layers.
#include <algorithm>
#include <set>

#include "files/file.h"
#include "tools/commands/commands.h"
#include "tools/flags/shared_flags.h"
#include "tools/measure/ab_run.h"
#include "tools/platform/process_control.h"
#include "tools/runner/find_files.h"
#include "tools/runner/input_flags.h"

namespace falconet::tools {
namespace {

struct CompareOptions {
  // Without `a` and `b`, two records or two folders of records. With either, the model or folder
  // of models for any side that does not name its own.
  std::vector<std::filesystem::path> paths;
  std::string a;  // KEY=VALUE,... on top of `setup`.
  std::string b;
  Setup setup;
  TokenCounts tokens;
  double threshold_percent = 10;
  int most_rounds = 20;
  remote::Board board;
};

// One KEY=VALUE of --a or --b.
struct Setting {
  std::string key;
  std::string value;

  bool is_path() const { return key == "model" || key == "exe"; }
};

// A comma may be part of a path, so a part without '=' continues the path before it.
std::vector<Setting> parse_settings(std::string_view flag, std::string_view text) {
  std::vector<Setting> settings;
  for (const std::string& part : split(text, ',')) {
    const std::size_t equals = part.find('=');
    const std::string key = part.substr(0, equals);
    if (equals == std::string::npos && !settings.empty() && settings.back().is_path()) {
      settings.back().value += "," + part;
    } else if (equals == std::string::npos || equals + 1 == part.size() ||
               std::ranges::count(settings, key, &Setting::key) > 0) {
      fail(ErrorCode::invalid_argument, "{} takes KEY=VALUE,... with each key once; {} is not that",
           flag, quote(part));
    } else {
      settings.push_back({key, part.substr(equals + 1)});
    }
  }
  return settings;
}

// A or B: the shared setup with that side's settings applied.
struct Side {
  Setup setup;
  std::filesystem::path models;
  std::filesystem::path program = platform::this_program();
  std::string hardware{};

  void set(const std::string& key, const std::string& value) {
    if (key == "device") {
      setup.device = value;
    } else if (key == "precision") {
      setup.precision = value;
    } else if (key == "cores") {
      setup.cores = value;
    } else if (key == "isa") {
      setup.isa = value;
    } else if (key == "model") {
      models = value;
    } else if (key == "exe") {
      program = value;
    } else if (key != "threads") {
      fail(ErrorCode::invalid_argument,
           "there is no key {}; choose from device, threads, cores, precision, isa, model, exe",
           quote(key));
    } else if (const auto threads = parse_count<int>(value)) {
      setup.threads = *threads;
    } else {
      fail(ErrorCode::invalid_argument, "threads takes a whole number, not {}", quote(value));
    }
  }

  /// One for each part of each model's work.
  std::vector<WorkerJob> jobs(const std::vector<FoundFile>& files,
                              const TokenCounts& tokens) const {
    std::vector<WorkerJob> jobs;
    for (const FoundFile& file : files) {
      for (const TokenCounts& part : tokens.parts()) {
        jobs.push_back({part.title(file.name), file.path, setup, hardware, program, part});
      }
    }
    return jobs;
  }
};

Side parse_side(std::string_view flag, const std::string& settings, const CompareOptions& options) {
  Side side{options.setup, options.paths.empty() ? "" : options.paths.front()};
  for (const auto& [key, value] : parse_settings(flag, settings)) side.set(key, value);
  if (side.models.empty()) {
    fail(ErrorCode::invalid_argument, "name a model, for both sides or as {} model=PATH", flag);
  }
  // Another build may have other devices.
  if (side.program == platform::this_program()) check(side.setup);
  side.hardware = hardware_of(side.setup);
  return side;
}

// Prints each model's outcome, and keeps the worst.
class Outcomes {
 public:
  Outcomes(double threshold_percent, Console& console)
      : threshold_percent_(threshold_percent), console_(console) {}

  /// Calls `compare_pair` for each of A's entries that B has too.
  template <typename Entry, typename ComparePair>
  Status match(const std::vector<Entry>& a, const std::vector<Entry>& b,
               const ComparePair& compare_pair) {
    for (const Entry& entry : a) {
      if (&entry != &a.front()) console_.blank_line();
      const auto partner = std::ranges::find(b, entry.name, &Entry::name);
      if (partner != b.end()) {
        add(compare_pair(entry, *partner));
      } else {
        console_.print("{}: MISSING from B", entry.name);
        worsen(Status::check_failed);
      }
    }
    for (const Entry& entry : b) {
      if (std::ranges::count(a, entry.name, &Entry::name) > 0) continue;
      console_.blank_line();
      console_.print("{}: only in B", entry.name);
    }
    return status_;
  }

 private:
  void add(const Comparison& comparison) {
    const auto& [a, b, ratio, rounds] = comparison;
    if (!a.failure && !b.failure) {
      print_comparison(comparison, threshold_percent_, console_);
      if (verdict_of(ratio, threshold_percent_) == Verdict::regression)
        worsen(Status::check_failed);
      return;
    }
    for (const auto& [letter, failure] : {std::pair('A', a.failure), std::pair('B', b.failure)}) {
      if (!failure) continue;
      console_.print("{}: FAILED in {}: {}", a.name, letter, describe(*failure));
      console_.note(failure->message);
    }
    // A failure stored in a record is not a failure of this run, but B then has no time to compare.
    if (rounds > 0) worsen(Status::run_failed);
    if (b.failure) worsen(Status::check_failed);
  }

  void worsen(Status status) { status_ = std::max(status_, status); }

  double threshold_percent_;
  Console& console_;
  Status status_ = Status::success;
};

Record read_records(const std::filesystem::path& path) {
  Record all;
  std::set<std::string> names;
  for (const FoundFile& file : find_files({path}, std::array<std::string_view, 1>{".json"})) {
    const Record record = files::decode_file(file.path, decode_record);
    all.machine = record.machine;
    for (const Measurement& model : record.models) {
      if (!names.insert(model.name).second) {
        fail(ErrorCode::invalid_argument, "{} has two measurements of {}", path.string(),
             quote(model.name));
      }
      if (model.samples.empty() && !model.failure) {
        fail(ErrorCode::invalid_argument, "{} has no times for {}", file.path.string(),
             quote(model.name));
      }
      all.models.push_back(model);
    }
  }
  return all;
}

Status compare_records(const CompareOptions& options, Console& console) {
  const Record a = read_records(options.paths[0]);
  const Record b = read_records(options.paths[1]);
  if (a.machine.cpu != b.machine.cpu) {
    console.note(message("A was measured on {}, and B on {}", a.machine.cpu, b.machine.cpu));
  }
  console.note("the intervals leave out any drift of the machine between the two records");
  return Outcomes(options.threshold_percent, console).match(a.models, b.models, compare_stored);
}

Status compare_setups(const CompareOptions& options, Console& console) {
  const Side a = parse_side("--a", options.a, options);
  const Side b = parse_side("--b", options.b, options);
  const std::vector<FoundFile> models_of_a = find_files({a.models}, model_extensions);
  std::vector<FoundFile> models_of_b = find_files({b.models}, model_extensions);
  std::vector<std::filesystem::path> all_models = paths_of(models_of_a);
  std::ranges::copy(paths_of(models_of_b), std::back_inserter(all_models));
  check_model_prefixes(options.setup.inputs, all_models);
  if (!std::filesystem::is_directory(a.models) && !std::filesystem::is_directory(b.models)) {
    models_of_b.front().name = models_of_a.front().name;  // Two files are a pair by any names.
  }

  const auto compare_pair = [&](const WorkerJob& of_a, const WorkerJob& of_b) {
    const Comparison comparison =
        run_ab(of_a, of_b, options.threshold_percent, options.most_rounds, console);
    for (const std::string& note : comparison.a.notes) console.note(note);
    return comparison;
  };
  return Outcomes(options.threshold_percent, console)
      .match(a.jobs(models_of_a, options.tokens), b.jobs(models_of_b, options.tokens),
             compare_pair);
}

Status compare(const CompareOptions& options, Console& console) {
  const bool has_setups = !options.a.empty() || !options.b.empty();
  if (has_setups && options.paths.size() <= 1) return compare_setups(options, console);
  if (!has_setups && options.paths.size() == 2 &&
      std::ranges::none_of(options.paths, is_named_as_model)) {
    if (to_flags(options.setup) != to_flags({}) || options.tokens.is_given()) {
      fail(ErrorCode::invalid_argument,
           "records are compared as they are; flags such as --threads need --a or --b");
    }
    return compare_records(options, console);
  }
  fail(ErrorCode::invalid_argument,
       "compare takes two records, as in `compare A.json B.json`, or two setups, as in "
       "`compare MODEL --a threads=1 --b threads=2` or `compare OLD.onnx --b model=NEW.onnx`");
}

// Adds --a or --b to the job, with the files that it names. Returns whether it names a build.
bool add_side(remote::JobBuilder& job, std::string_view flag, std::string_view text) {
  bool has_build = false;
  std::vector<std::string> settings;
  for (auto [key, value] : parse_settings(message("--{}", flag), text)) {
    if (key == "model") value = job.uploads().add_models(value);
    if (key == "exe") {
      value = job.add_program(value);
      has_build = true;
    }
    settings.push_back(message("{}={}", key, value));
  }
  if (!settings.empty()) job.add_flag(flag, join(settings, ","));
  return has_build;
}

Status compare_on_board(const CompareOptions& options, Console& console) {
  if (options.a.empty() && options.b.empty()) {
    fail(ErrorCode::invalid_argument, "--remote needs --a or --b; records are compared without it");
  }
  remote::JobBuilder job("compare", options.board);
  for (const auto& path : options.paths) job.add_operand(job.uploads().add_models(path));
  job.add_setup(options.setup);
  job.add_tokens(options.tokens);
  job.add_flag("threshold", options.threshold_percent);
  job.add_flag("rounds", options.most_rounds);
  const bool a_has_build = add_side(job, "a", options.a);
  const bool b_has_build = add_side(job, "b", options.b);
  if (a_has_build && b_has_build) job.prefer_last_program();
  return job.run(console);
}

}  // namespace

Action define_compare(CLI::App& command) {
  const auto options = std::make_shared<CompareOptions>();
  command.add_option("PATH", options->paths,
                     "A.json B.json; or with --a or --b, a model or a folder");
  command.add_option("--a", options->a, "Keys: device, threads, cores, precision, isa, model, exe")
      ->type_name("KEY=VALUE,...");
  command.add_option("--b", options->b, "The same for the other side")->type_name("KEY=VALUE,...");
  const CLI::Validator drop_percent_sign(
      [](std::string& text) {
        if (text.ends_with('%')) text.pop_back();
        return std::string();
      },
      "");
  command
      .add_option("--threshold", options->threshold_percent, "A slowdown past this is a regression")
      ->type_name("PERCENT")
      ->transform(drop_percent_sign)
      ->check(at_least(0))
      ->capture_default_str();
  command.add_option("--rounds", options->most_rounds, "The most rounds to spend on a noisy model")
      ->check(at_least(fewest_rounds))
      ->capture_default_str();
  add_setup_flags(command, options->setup, DefaultTimeout::applied);
  add_token_flags(command, options->tokens);
  add_remote_flags(command, options->board);
  return [options](Console& console) {
    return options->board.is_given() ? compare_on_board(*options, console)
                                     : compare(*options, console);
  };
}

}  // namespace falconet::tools
