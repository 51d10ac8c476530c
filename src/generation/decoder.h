// Drives a decoder-only model: fills in its inputs, and keeps its state in step with a text.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "core/geometry.h"
#include "falconet/generator.h"

namespace falconet {

/// Shares one call's timeout among the runs that it makes.
class CallBudget {
 public:
  /// Starts the clock. `options` must outlive the budget.
  explicit CallBudget(const RunOptions& options) : options_(options) {}

  /// The call's options, with what is left of its timeout.
  RunOptions remaining() const;

 private:
  const RunOptions& options_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Uses only the public interface of Session, so it does not depend on how a cache is stored.
class Decoder {
 public:
  Decoder(const Model& model, const GeneratorOptions& options);

  /// One that has read nothing. It is safe on a decoder that a fork has left half changed.
  Decoder clone() const { return {session_.clone(), prefill_chunk_}; }

  const Session& session() const { return session_; }
  /// Absent until the first run, unless the model declares it.
  std::optional<Index> vocabulary_size() const { return vocabulary_size_; }

  /// Says that the text has changed from this position on. Otherwise it may only grow.
  void invalidate_from(Index position);

  /// The logits that follow the text, which is not empty. They last until the next call.
  std::span<const float> next_logits(std::span<const Token> text, const CallBudget& budget);
  /// A new tensor with the logits that follow each of the text's last `count` tokens.
  Tensor last_logits(std::span<const Token> text, Index count, const CallBudget& budget);

 private:
  enum class Role : std::uint8_t { tokens, mask, positions, has_past, logits_to_keep };

  struct Feed {
    ValueInfo declared;
    Role role;
    Tensor tensor{};
  };

  Decoder(Session session, Index prefill_chunk);

  static Role role_of(const ValueInfo& input);
  void shorten_state(Index length);
  bool try_to_cut_state(Index length);
  Index chunk_size(Index unread) const;
  void fill(Feed& feed, std::span<const Token> chunk, Index logit_rows) const;
  Tensor read_chunk(std::span<const Token> chunk, Index logit_rows, const CallBudget& budget);

  Session session_;
  Index prefill_chunk_;
  std::vector<Feed> feeds_;
  std::optional<Index> vocabulary_size_;
  bool is_merged_ = false;        // Has a branch for the first run, and one for the rest.
  bool takes_one_token_ = false;  // In any run.
  bool gives_one_row_ = false;    // Of logits, however many tokens it reads.

  Index length_ = 0;        // The tokens that the session's state covers.
  Index valid_length_ = 0;  // How many of those are still the text's.
  std::vector<Input> inputs_;
  Tensor output_;
  Tensor next_logits_;            // In float32.
  bool has_next_logits_ = false;  // Whether they are those that follow `length_` tokens.
};

}  // namespace falconet
