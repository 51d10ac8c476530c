// What a Generator does: keeps the tokens of one text, and extends it with a decoder's help.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/exclusive_access.h"
#include "core/function_ref.h"
#include "generation/decoder.h"
#include "generation/sampler.h"

namespace falconet {

/// The tokens are the truth, and the decoder catches up with them when logits are needed. So
/// undoing a failed call, like rewinding, only shortens a list and cannot fail.
class GeneratorContext {
 public:
  GeneratorContext(Decoder decoder, Index max_tokens, std::vector<Token> tokens = {});

  /// True in the child of a fork that came in the middle of a call. The context may then be half
  /// changed: only `tokens` and `clone_with` can be called, and it must not be destroyed.
  bool is_abandoned() const { return access_.is_abandoned(); }
  const std::vector<Token>& tokens() const { return tokens_; }
  std::unique_ptr<GeneratorContext> clone_with(std::vector<Token> tokens) const;

  std::vector<Token> generate(std::span<const Token> prompt, const GenerateOptions& options,
                              const RunOptions& run_options);
  Tensor append(std::span<const Token> tokens, Logits which, const RunOptions& run_options);
  void rewind(Index count);
  SessionReport report();

 private:
  void extend(std::span<const Token> tokens, const RunOptions& options,
              FunctionRef<void(const CallBudget&)> work);
  void check_room_for(Index count) const;
  void add(std::span<const Token> tokens);
  void truncate(Index length);

  Decoder decoder_;
  Sampler sampler_;
  Index max_tokens_;           // Zero for no limit.
  std::vector<Token> tokens_;  // Changes only under a ForkDelay, so a child can rely on it.
  Index kept_on_failure_ = 0;  // How many tokens remain if the call under way fails.
  ExclusiveAccess access_;
};

}  // namespace falconet
