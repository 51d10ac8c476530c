#include "tools/compare.h"

#include <algorithm>
#include <set>

#include "files/file.h"
#include "tools/find_files.h"
#include "tools/input_flags.h"
#include "tools/measure/duel.h"

namespace falconet::tools {
namespace {

struct Side {
  Setup setup;
  std::filesystem::path models;
  std::filesystem::path program = this_program;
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

  Job job(const FoundFile& model) const {
    return {model.name, model.path, setup, hardware, program};
  }
};

Side parse_side(std::string_view flag, const std::string& settings, const CompareRequest& request) {
  Side side{request.setup, request.paths.empty() ? "" : request.paths.front()};
  for (const auto& [key, value] : parse_settings(flag, settings)) side.set(key, value);
  if (side.models.empty()) {
    fail(ErrorCode::invalid_argument, "name a model, for both sides or as {} model=PATH", flag);
  }
  if (side.program == this_program) check(side.setup);  // Another build may have other devices.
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
      if (judge(ratio, threshold_percent_) == Verdict::regression) worsen(Status::check_failed);
      return;
    }
    for (const auto& [letter, failure] : {std::pair('A', a.failure), std::pair('B', b.failure)}) {
      if (!failure) continue;
      console_.print("{}: FAILED in {}: {}", a.name, letter, describe(*failure));
      console_.note(failure->message);
    }
    // In a record, the failure is old news; what counts is that B has no time for the model.
    if (rounds > 0) worsen(Status::run_failed);
    if (b.failure) worsen(Status::check_failed);
  }

  void worsen(Status status) { status_ = std::max(status_, status); }

  double threshold_percent_;
  Console& console_;
  Status status_ = Status::fine;
};

Record read_records(const std::filesystem::path& path) {
  Record all;
  std::set<std::string> names;
  for (const FoundFile& file : find_files({path}, ".json")) {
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

Status compare_records(const CompareRequest& request, Console& console) {
  const Record a = read_records(request.paths[0]);
  const Record b = read_records(request.paths[1]);
  if (a.machine.cpu != b.machine.cpu) {
    console.note(message("A was measured on {}, and B on {}", a.machine.cpu, b.machine.cpu));
  }
  console.note("the intervals leave out any drift of the machine between the two records");
  return Outcomes(request.threshold_percent, console).match(a.models, b.models, compare_stored);
}

Status compare_setups(const CompareRequest& request, Console& console) {
  const Side a = parse_side("--a", request.a, request);
  const Side b = parse_side("--b", request.b, request);
  const std::vector<FoundFile> models_of_a = find_files({a.models}, ".onnx");
  std::vector<FoundFile> models_of_b = find_files({b.models}, ".onnx");
  std::vector<std::filesystem::path> all_models = paths_of(models_of_a);
  std::ranges::copy(paths_of(models_of_b), std::back_inserter(all_models));
  check_addressees(request.setup.inputs, all_models);
  if (!std::filesystem::is_directory(a.models) && !std::filesystem::is_directory(b.models)) {
    models_of_b.front().name = models_of_a.front().name;  // Two files are a pair by any names.
  }

  const auto compare_pair = [&](const FoundFile& of_a, const FoundFile& of_b) {
    const Comparison comparison =
        duel(a.job(of_a), b.job(of_b), request.threshold_percent, request.most_rounds, console);
    for (const std::string& note : comparison.a.notes) console.note(note);
    return comparison;
  };
  return Outcomes(request.threshold_percent, console).match(models_of_a, models_of_b, compare_pair);
}

}  // namespace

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

Status compare(const CompareRequest& request, Console& console) {
  const bool has_setups = !request.a.empty() || !request.b.empty();
  if (has_setups && request.paths.size() <= 1) return compare_setups(request, console);
  const auto is_model = [](const std::filesystem::path& path) {
    return path.extension() == ".onnx";
  };
  if (!has_setups && request.paths.size() == 2 && std::ranges::none_of(request.paths, is_model)) {
    if (to_flags(request.setup) != to_flags({})) {
      fail(ErrorCode::invalid_argument,
           "records are compared as they are; flags such as --threads need --a or --b");
    }
    return compare_records(request, console);
  }
  fail(ErrorCode::invalid_argument,
       "compare takes two records, as in `compare A.json B.json`, or two setups, as in "
       "`compare MODEL --a threads=1 --b threads=2` or `compare OLD.onnx --b model=NEW.onnx`");
}

}  // namespace falconet::tools
