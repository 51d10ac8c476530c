#include "tools/runner/generation.h"

#include "core/fail.h"

namespace falconet::tools {
namespace {

// Any vocabulary has this many tokens, and time hardly depends on which are read.
constexpr Token distinct_tokens = 16;

}  // namespace

std::vector<TokenCounts> TokenCounts::parts() const {
  if (generated == 0) return {*this};
  return {{.prompt = prompt}, *this};
}

std::string TokenCounts::title(const std::string& model) const {
  if (generated > 0) return message("{}: generate {} after {}", model, generated, prompt);
  return is_given() ? message("{}: prompt {}", model, prompt) : model;
}

std::vector<std::string> TokenCounts::flags() const {
  std::vector<std::string> flags;
  if (prompt > 0) flags.push_back(message("--prompt={}", prompt));
  if (generated > 0) flags.push_back(message("--generate={}", generated));
  return flags;
}

Generation::Generation(const Model& model, const Setup& setup, TokenCounts tokens)
    : generator_(model, {.session = session_options(setup)}),
      options_(run_options(setup)),
      prompt_(tokens.prompt),
      generated_(tokens.generated) {
  for (Token i = 0; i < tokens.prompt; ++i) prompt_[i] = i % distinct_tokens;
}

Timing Generation::time(RunObserver* observer) {
  const Stopwatch setting_up;
  const GenerateOptions one_token{.max_tokens = 1};
  generator_ = generator_.clone();
  options_.observer = nullptr;
  if (generated_ > 0) generator_.generate(prompt_, one_token, options_);
  options_.observer = observer;
  const double planned = planning_milliseconds_so_far();
  Timing timing{.set_up_milliseconds = setting_up.milliseconds()};

  const Stopwatch stopwatch;
  if (generated_ == 0) generator_.generate(prompt_, one_token, options_);
  // A call for each token, so that the timeout bounds each.
  for (int i = 0; i < generated_; ++i) generator_.generate({}, one_token, options_);
  timing.milliseconds = stopwatch.milliseconds();
  timing.planning_milliseconds = planning_milliseconds_so_far() - planned;
  return timing;
}

}  // namespace falconet::tools
