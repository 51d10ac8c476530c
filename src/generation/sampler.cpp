#include "generation/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.h"

namespace falconet {
namespace {

constexpr float impossible = -std::numeric_limits<float>::infinity();

// SplitMix64's step, which maps neighbouring numbers to unrelated ones.
std::uint64_t scramble(std::uint64_t bits) {
  bits += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

// From 0 up to but without 1.
double uniform_draw(std::uint64_t seed, std::uint64_t position) {
  return static_cast<double>(scramble(scramble(seed) + position) >> 11U) * 0x1p-53;
}

void check_option(bool is_in_range, std::string_view name, double value, std::string_view range) {
  if (is_in_range && std::isfinite(value)) return;
  fail(ErrorCode::invalid_argument, "{} is {:g}, but must be {}", name, value, range);
}

}  // namespace

void check_sampling_options(const GenerateOptions& options) {
  check_option(options.temperature >= 0, "temperature", options.temperature, "finite, from 0 up");
  check_option(options.top_k >= 0, "top_k", options.top_k, "0 or more");
  check_option(options.top_p >= 0 && options.top_p <= 1, "top_p", options.top_p, "from 0 to 1");
  check_option(options.repetition_penalty > 0, "repetition_penalty", options.repetition_penalty,
               "finite and above 0");
}

Token Sampler::choose(std::span<const float> logits, std::span<const Token> context,
                      const GenerateOptions& options, std::uint64_t seed) {
  // Plain greedy decoding needs no list of candidates.
  const bool is_plain = options.temperature == 0 && options.repetition_penalty == 1;
  if (!is_plain) load(logits, context, options.repetition_penalty);
  Candidate best{impossible, 0};
  for (Token token = 0; token < std::ssize(logits); ++token) {
    const auto score = is_plain ? logits[token] : candidates_[token].score;
    if (score > best.score) [[unlikely]]
      best = {score, token};
  }
  if (best.score == impossible) {
    fail(ErrorCode::invalid_model, "no token can be chosen: every logit is NaN or minus infinity");
  }
  if (options.temperature == 0 || std::isinf(best.score)) return best.token;

  if (options.top_k > 0) keep_likeliest(options.top_k);
  for (Candidate& each : candidates_) {
    each.score = std::exp((each.score - best.score) / options.temperature);
  }
  if (options.top_p < 1) keep_nucleus(options.top_p);
  return candidates_[position_past(uniform_draw(seed, context.size()) * total_score())].token;
}

void Sampler::load(std::span<const float> logits, std::span<const Token> context, float penalty) {
  candidates_.resize(logits.size());
  for (Token token = 0; token < std::ssize(logits); ++token) {
    candidates_[token] = {std::isnan(logits[token]) ? impossible : logits[token], token};
  }
  if (penalty == 1) return;
  for (const Token token : context) {
    if (token >= std::ssize(logits) || std::isnan(logits[token])) continue;
    // From the original logit, so that a token which occurs twice is penalized once.
    const float logit = logits[token];
    candidates_[token].score = logit > 0 ? logit / penalty : logit * penalty;
  }
}

// Also sorts them.
void Sampler::keep_likeliest(std::size_t count) {
  count = std::min(count, candidates_.size());
  std::partial_sort(candidates_.begin(), candidates_.begin() + count, candidates_.end());
  candidates_.resize(count);
}

void Sampler::keep_nucleus(double top_p) {
  const double total = total_score();
  // Candidates under this have less than 1 - top_p together, so they need not be sorted.
  const double least = (1 - top_p) * total / static_cast<double>(candidates_.size());
  std::erase_if(candidates_, [&](const Candidate& each) { return each.score < least; });
  keep_likeliest(candidates_.size());
  // A sum that equals the target is enough.
  candidates_.resize(position_past(std::nextafter(top_p * total, 0.0)) + 1);
}

double Sampler::total_score() const {
  double total = 0;
  for (const Candidate& each : candidates_) total += each.score;
  return total;
}

std::size_t Sampler::position_past(double sum) const {
  double running = 0;
  for (std::size_t position = 0; position + 1 < candidates_.size(); ++position) {
    running += candidates_[position].score;
    if (running > sum) return position;
  }
  return candidates_.size() - 1;
}

}  // namespace falconet
