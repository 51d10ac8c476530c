// Generates text with a decoder-only language model. Token ids go in and come out.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "falconet/export.h"
#include "falconet/session.h"

namespace falconet {

using Token = std::int32_t;

struct GeneratorOptions {
  /// Past and present are always paired by name. `state` adds pairs that are named otherwise.
  SessionOptions session{};
  /// The most tokens that the context may hold. Zero means no limit.
  std::int64_t max_context = 0;
  /// The most tokens that one run reads. It bounds the working memory for a long prompt.
  std::int64_t prefill_chunk = 256;
};

/// The penalty applies first, then the temperature, `top_k` and `top_p`.
struct GenerateOptions {
  std::int64_t max_tokens = 200;
  /// Tokens that end the reply. One of them stays in the context, but is not part of the reply.
  std::vector<Token> stop{};
  /// Divides the logits. Zero means greedy decoding.
  float temperature = 0;
  /// Samples from this many of the likeliest tokens. Zero means all.
  std::int32_t top_k = 0;
  /// Samples from the fewest likeliest tokens whose probabilities add up to this.
  float top_p = 1;
  /// Divides the positive logits, and multiplies the negative ones, of the tokens in the context.
  float repetition_penalty = 1;
  /// The same seed, options and context give the same reply. Without one, each call draws its own.
  std::optional<std::uint64_t> seed{};
  /// Is given each token of the reply as soon as it is chosen. False ends the reply after it.
  std::function<bool(Token)> on_token{};
};

/// Which tokens `Generator::append` gives logits for.
enum class Logits : std::uint8_t {
  last,  ///< The shape is [vocabulary].
  all,   ///< The shape is [tokens, vocabulary]. Row `i` predicts the token that follows token `i`.
};

class GeneratorContext;

/// Holds one text, the context, with the model's KV cache for it. It takes models as ONNX Runtime
/// GenAI's builder and optimum export them, and fills in their masks and positions.
///
/// It runs one call at a time, and refuses one that overlaps another. A call that fails, times out
/// or is cancelled leaves the context as it was, unless it has chosen a token: then the prompt and
/// the reply so far stay. Going past `max_context` throws ErrorCode::past_limit.
class FALCONET_API Generator {
 public:
  explicit Generator(const Model& model, const GeneratorOptions& options = {});
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  /// Adds the prompt to the context, then a reply, which it returns. With an empty prompt, it
  /// continues the context. A timeout covers the whole call.
  std::vector<Token> generate(ListOf<Token> prompt, const GenerateOptions& options = {},
                              const RunOptions& run_options = {});

  /// Adds tokens to the context, and returns float32 logits for what follows.
  Tensor append(ListOf<Token> tokens, Logits which = Logits::last,
                const RunOptions& run_options = {});

  /// Forgets the last `count` tokens. The next call cuts the KV cache, or reads the context again
  /// if the model has state that cannot be cut, such as a convolution's.
  void rewind(std::int64_t count);

  /// Forgets all tokens.
  void reset();

  /// The context. The reference is valid until the next call.
  const std::vector<Token>& tokens() const;

  /// Another generator with the same options and an empty context. It shares the packed weights.
  Generator clone() const;

  SessionReport report() const;

 private:
  explicit Generator(std::unique_ptr<GeneratorContext> context);

  std::unique_ptr<GeneratorContext> context_;
};

}  // namespace falconet
