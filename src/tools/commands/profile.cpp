// `falconet profile`: where a run's time goes, and how near each layer is to the roofline.
#include "tools/commands/commands.h"
#include "tools/flags/shared_flags.h"
#include "tools/measure/profile_files.h"
#include "tools/runner/model_graph.h"
#include "tools/runner/runner.h"

namespace falconet::tools {
namespace {

struct ProfileOptions {
  std::filesystem::path model;
  Setup setup;
  RunCounts counts{.loops = 100};
  TokenCounts tokens;
  std::filesystem::path html;
  std::filesystem::path trace;
  remote::Board board;
};

Table tabulate(const LayerProfile& profile) {
  Table table({">ms", ">%", ">GMAC/s", ">GB/s", ">roof", "node", "operators", "kernel", "shapes"});
  for (const Layer& layer : profile.times.layers) {
    const LayerFigures figures(layer, profile);
    table.add({message("{:.3f}", layer.milliseconds), message("{:.1f}", figures.percent_of_run),
               layer.step.multiply_adds > 0
                   ? message("{:.1f}", figures.giga_multiply_adds_per_second)
                   : "",
               message("{:.1f}", figures.gigabytes_per_second),
               figures.percent_of_roofline ? message("{:.0f}%", *figures.percent_of_roofline) : "",
               layer.node().name + (layer.calls == 1 ? "" : message(" x{}", layer.calls)),
               figures.operators, layer.step.kernel, figures.shapes});
  }
  if (profile.planning_milliseconds > 0) {
    table.add({message("{:.3f}", profile.planning_milliseconds), "", "", "", "", "(planning)"});
  }
  return table;
}

LayerProfile print_profile(Workload& workload, const std::string& name, const RunCounts& counts,
                           Console& console) {
  console.progress("profiling");
  for (int run = 0; run < counts.warmup; ++run) workload.time(nullptr);
  LayerProfile measured = measure_profile(workload, name, counts.loops);
  console.print(tabulate(measured));
  console.blank_line();
  for (const std::string& line : measured.summary()) console.print("{}", line);
  return measured;
}

LayerProfile profile_run(const ProfileOptions& options, Console& console) {
  Runner runner = open_runner(options.model, with_default_timeout(options.setup), console);
  runner.prepare();
  return print_profile(runner, runner.session().model().name(), options.counts, console);
}

// Returns the last part's profile.
LayerProfile profile_generation(const ProfileOptions& options, Console& console) {
  const Model model = open_model(options.model, options.setup);
  LayerProfile measured;
  for (const TokenCounts& part : options.tokens.parts()) {
    if (part.generated > 0) console.blank_line();
    Generation generation(model, with_default_timeout(options.setup), part);
    measured = print_profile(generation, part.title(model.name()), options.counts, console);
  }
  return measured;
}

Status profile(const ProfileOptions& options, Console& console) {
  const LayerProfile measured = options.tokens.is_given() ? profile_generation(options, console)
                                                          : profile_run(options, console);
  if (!options.html.empty()) console.save(options.html, encode_page(measured));
  if (!options.trace.empty()) console.save(options.trace, encode_trace(measured));
  return Status::success;
}

Status profile_on_board(const ProfileOptions& options, Console& console) {
  remote::JobBuilder job("profile", options.board);
  job.add_operand(job.uploads().add_models(options.model));
  job.add_setup(options.setup);
  job.add_tokens(options.tokens);
  job.add_flag("loops", options.counts.loops);
  job.add_flag("warmup", options.counts.warmup);
  job.add_report("html", options.html);
  job.add_report("trace", options.trace);
  return job.run(console);
}

}  // namespace

Action define_profile(CLI::App& command) {
  const auto options = std::make_shared<ProfileOptions>();
  command.add_option("MODEL", options->model, "An ONNX or TFLite file")->required();
  add_loop_flags(command, options->counts);
  command.add_option("--html", options->html, "Writes a page with a timeline and a roofline plot")
      ->type_name("FILE");
  command.add_option("--trace", options->trace, "Writes a trace for Perfetto")->type_name("FILE");
  add_setup_flags(command, options->setup, DefaultTimeout::applied);
  add_token_flags(command, options->tokens);
  add_remote_flags(command, options->board);
  return [options, &command](Console& console) {
    options->counts = counts_for(command, options->counts);
    return options->board.is_given() ? profile_on_board(*options, console)
                                     : profile(*options, console);
  };
}

}  // namespace falconet::tools
