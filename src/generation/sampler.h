// Chooses the next token from its logits.
#pragma once

#include <span>
#include <vector>

#include "falconet/generator.h"

namespace falconet {

/// Throws ErrorCode::invalid_argument for a value outside its range.
void check_sampling_options(const GenerateOptions& options);

class Sampler {
 public:
  /// The draw depends only on the seed and the length of the context, so a reply is the same
  /// whether it takes one call or many. A NaN is never chosen.
  Token choose(std::span<const float> logits, std::span<const Token> context,
               const GenerateOptions& options, std::uint64_t seed);

 private:
  struct Candidate {
    float score;  // A logit, and later a probability that is not normalized.
    Token token;

    // The likelier comes first, and of equals the lower token.
    bool operator<(const Candidate& other) const {
      return score != other.score ? score > other.score : token < other.token;
    }
  };

  void load(std::span<const float> logits, std::span<const Token> context, float penalty);
  void keep_likeliest(std::size_t count);
  void keep_nucleus(double top_p);
  double total_score() const;
  /// The position at which the running sum of the scores passes `sum`.
  std::size_t position_past(double sum) const;

  std::vector<Candidate> candidates_;
};

}  // namespace falconet
