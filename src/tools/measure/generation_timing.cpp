#include "tools/measure/generation_timing.h"

#include "falconet/generator.h"
#include "tools/measure/worker.h"
#include "tools/runner/runner.h"

namespace falconet::tools {
namespace {

// Any vocabulary has this many tokens, and time does not depend on which are read.
constexpr Token distinct_tokens = 16;

void add_sample(Generator& generator, const GenerationJob& job, GenerationTimes& times) {
  std::vector<Token> prompt(job.prompt_tokens);
  for (Token i = 0; i < job.prompt_tokens; ++i) prompt[i] = i % distinct_tokens;
  const RunOptions options = run_options(with_default_timeout(job.setup));
  const Stopwatch reading;
  generator.generate(prompt, {.max_tokens = 1}, options);
  times.prompt.samples.push_back(reading.milliseconds());
  const Stopwatch generating;
  // A token at a time, so that the timeout bounds each.
  for (int i = 0; i < job.generated_tokens; ++i) generator.generate({}, {.max_tokens = 1}, options);
  times.generation.samples.push_back(generating.milliseconds());
  times.prompt.session = times.generation.session = generator.report();
}

}  // namespace

GenerationTimes time_generation(const GenerationJob& job) {
  const Stopwatch loading;
  Generator generator(Model::open(job.model), {.session = session_options(job.setup)});
  const double load_milliseconds = loading.milliseconds();
  GenerationTimes times;
  add_sample(generator, job, times);  // This one packs the weights.
  for (int loop = 0; loop < job.warmup + job.samples; ++loop) {
    Generator fresh = generator.clone();
    add_sample(fresh, job, times);
  }
  const std::string hash = hash_of(job.model);
  for (Measurement* each : {&times.prompt, &times.generation}) {
    each->hash = hash;
    each->load_milliseconds = load_milliseconds;
    each->first_run_milliseconds = each->samples.front();
    each->samples.erase(each->samples.begin(), each->samples.end() - job.samples);
  }
  return times;
}

}  // namespace falconet::tools
