#include "tools/bench.h"

#include <algorithm>

#include "falconet/version.h"
#include "tools/find_files.h"
#include "tools/input_flags.h"
#include "tools/measure/statistics.h"
#include "tools/measure/supervisor.h"

namespace falconet::tools {
namespace {

// Enough for each layer's time to shrug off a few disturbed runs.
constexpr int most_profiled_runs = 15;

Measurement measure(const Job& job, const BenchRequest& request, Console& console) {
  Supervisor worker(job, console);
  worker.request(Phase::warm_up, request.warmup);
  worker.request(Phase::timing, request.loops);
  if (!request.json.empty()) {
    worker.request(Phase::profiling, std::min(request.loops, most_profiled_runs));
  }
  return worker.report();
}

void print_remarks(const Measurement& model, Console& console) {
  const std::string name = plain_text(model.name);
  for (const std::string& note : model.notes) console.note(message("{}: {}", name, note));
  for (const std::string& remark : remarks_on(model.session)) {
    console.note(message("{}: {}", name, remark));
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

}  // namespace

Status bench(const BenchRequest& request, Console& console) {
  if (request.operations) return bench_operations(request, console);
  const std::vector<FoundFile> models = find_files(request.paths, ".onnx");
  check_addressees(request.setup.inputs, paths_of(models));
  check(request.setup);
  const std::string hardware = hardware_of(request.setup);

  Record record{std::string(version()), this_machine(), {}};
  Status status = Status::fine;
  for (const FoundFile& file : models) {
    const Job job{file.name, file.path, request.setup, hardware};
    const Measurement& model = record.models.emplace_back(measure(job, request, console));
    print_remarks(model, console);
    if (model.failure) {
      status = Status::run_failed;
    } else if (request.format == BenchFormat::mnn) {
      print_as_mnn(model, console);
    }
    // After every model, so that an interrupted benchmark keeps what it has measured.
    if (!request.json.empty()) console.save(request.json, encode_record(record));
  }
  if (request.format == BenchFormat::table) console.print(tabulate(record.models));
  return status;
}

}  // namespace falconet::tools
