#include "generation/context.h"

#include <algorithm>
#include <random>

#include "core/deadline.h"
#include "core/fail.h"
#include "core/platform/fork.h"
#include "core/tensor_access.h"
#include "runtime/slot.h"

namespace falconet {
namespace {

std::uint64_t seed_for(const GenerateOptions& options) {
  if (options.seed || options.temperature == 0) return options.seed.value_or(0);
  std::random_device entropy;
  const std::uint64_t upper = entropy();
  return upper << 32U | entropy();
}

// A negative index would count from the end of the embedding table.
void check_tokens(std::span<const Token> tokens, std::optional<Index> vocabulary_size) {
  for (const Token token : tokens) {
    if (token < 0) fail(ErrorCode::invalid_argument, "a token is {}, which is negative", token);
    if (vocabulary_size && token >= *vocabulary_size) {
      fail(ErrorCode::invalid_argument, "a token is {}, but the model's vocabulary has only {}",
           token, *vocabulary_size);
    }
  }
}

}  // namespace

GeneratorContext::GeneratorContext(Decoder decoder, Index max_tokens, std::vector<Token> tokens)
    : decoder_(std::move(decoder)), max_tokens_(max_tokens), tokens_(std::move(tokens)) {}

std::unique_ptr<GeneratorContext> GeneratorContext::clone_with(std::vector<Token> tokens) const {
  return std::make_unique<GeneratorContext>(decoder_.clone(), max_tokens_, std::move(tokens));
}

std::vector<Token> GeneratorContext::generate(std::span<const Token> prompt,
                                              const GenerateOptions& options,
                                              const RunOptions& run_options) {
  if (options.max_tokens < 0) {
    fail(ErrorCode::invalid_argument, "max_tokens is {}, but must be 0 or more",
         options.max_tokens);
  }
  check_sampling_options(options);
  const std::uint64_t seed = seed_for(options);
  std::vector<Token> reply;
  extend(prompt, run_options, [&](const CallBudget& budget) {
    if (options.max_tokens == 0) decoder_.next_logits(tokens_, budget);
    while (std::ssize(reply) < options.max_tokens) {
      check_room_for(1);
      const std::span logits = decoder_.next_logits(tokens_, budget);
      const Token token = sampler_.choose(logits, tokens_, options, seed);
      add({&token, 1});
      kept_on_failure_ = std::ssize(tokens_);
      if (std::ranges::count(options.stop, token) > 0) break;
      reply.reserve(tokens_.capacity());  // So that it grows only when the KV cache does.
      reply.push_back(token);
      if (options.on_token && !options.on_token(token)) break;
    }
  });
  return reply;
}

Tensor GeneratorContext::append(std::span<const Token> tokens, Logits which,
                                const RunOptions& run_options) {
  if (which == Logits::all && tokens.empty()) {
    fail(ErrorCode::invalid_argument, "there are no tokens to give the logits of");
  }
  Tensor result;
  extend(tokens, run_options, [&](const CallBudget& budget) {
    if (which == Logits::all) {
      result = decoder_.last_logits(tokens_, std::ssize(tokens), budget);
    } else {
      const std::span logits = decoder_.next_logits(tokens_, budget);
      result = copy_of(HostView::dense(logits.data(), {DType::f32, {std::ssize(logits)}}));
    }
  });
  return result;
}

// Adds the tokens and calls `work`, and takes them back if that fails.
void GeneratorContext::extend(std::span<const Token> tokens, const RunOptions& options,
                              FunctionRef<void(const CallBudget&)> work) {
  const ExclusiveAccess::Scope in_use(access_);
  const Deadline deadline(options);
  const CallBudget budget(options);
  if (tokens.empty() && tokens_.empty()) {
    fail(ErrorCode::invalid_argument, "the context is empty, so at least one token must be given");
  }
  check_tokens(tokens, decoder_.vocabulary_size());
  check_room_for(std::ssize(tokens));
  deadline.check();
  kept_on_failure_ = std::ssize(tokens_);
  try {
    add(tokens);
    work(budget);
  } catch (const Error& error) {
    truncate(kept_on_failure_);
    if (error.code() != ErrorCode::timeout || !options.timeout) throw;
    // The run's own message has only what was left of the timeout.
    const double seconds = std::chrono::duration<double>(*options.timeout).count();
    throw Error(ErrorCode::timeout, message("timed out after {:g} s", seconds), error.node());
  } catch (...) {
    truncate(kept_on_failure_);
    throw;
  }
}

void GeneratorContext::check_room_for(Index count) const {
  if (max_tokens_ == 0 || count <= max_tokens_ - std::ssize(tokens_)) return;
  fail(ErrorCode::past_limit,
       "the context is full: it holds {} tokens, and {} more would exceed max_context, which is "
       "{}. Call `rewind` or `reset` to make room",
       tokens_.size(), count, max_tokens_);
}

// `tokens` may be a part of the context itself.
void GeneratorContext::add(std::span<const Token> tokens) {
  const std::size_t size = tokens_.size() + tokens.size();
  std::vector<Token> larger;
  if (size >= tokens_.capacity()) {
    larger.reserve(Decoder::capacity_for(std::ssize(tokens_) + std::ssize(tokens)));
    larger.assign(tokens_.begin(), tokens_.end());
  }
  const platform::ForkDelay no_fork;
  if (larger.capacity() > 0) tokens_.swap(larger);
  for (const Token token : tokens) tokens_.push_back(token);
}

void GeneratorContext::truncate(Index length) {
  decoder_.invalidate_from(length);
  const platform::ForkDelay no_fork;
  tokens_.resize(length);
}

void GeneratorContext::rewind(Index count) {
  const ExclusiveAccess::Scope in_use(access_);
  if (count < 0 || count > std::ssize(tokens_)) {
    fail(ErrorCode::invalid_argument, "cannot rewind {} tokens, since the context holds {}", count,
         tokens_.size());
  }
  truncate(std::ssize(tokens_) - count);
}

SessionReport GeneratorContext::report() {
  const ExclusiveAccess::Scope in_use(access_);
  return decoder_.report();
}

}  // namespace falconet
