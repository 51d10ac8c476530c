// A language model whose tokens follow from arithmetic, for the tests of generators.
#pragma once

#include <numeric>

#include "support/onnx_writer.h"

namespace falconet::testing {

inline constexpr Token toy_vocabulary = 23;

/// The only token whose logit is 1 after this text. The others' are 0.
inline Token toy_next(const std::vector<Token>& text) {
  const auto last_position = static_cast<Token>(text.size()) - 1;
  return std::accumulate(text.begin(), text.end(), last_position) % toy_vocabulary;
}

/// The next `count` tokens of greedy decoding.
inline std::vector<Token> toy_reply(std::vector<Token> text, int count) {
  for (int i = 0; i < count; ++i) text.push_back(toy_next(text));
  return {text.end() - count, text.end()};
}

enum class ToyState : std::uint8_t {
  cache,          ///< It sums a cache of all tokens, which can be cut.
  cache_and_sum,  ///< It also carries the sum, which cannot.
};

/// Its results are wrong unless the mask and the positions are right. It allows left padding.
inline std::string toy_decoder_bytes(ToyState state = ToyState::cache) {
  std::vector<float> identity(std::size_t{toy_vocabulary} * toy_vocabulary);
  for (std::size_t i = 0; i < identity.size(); i += toy_vocabulary + 1) identity[i] = 1;
  GraphParts parts{
      .initializers = {float_tensor("identity", {toy_vocabulary, toy_vocabulary}, identity),
                       integer_tensor("one", {}, {1}), integer_tensor("axes", {1}, {1}),
                       integer_tensor("vocabulary", {}, {toy_vocabulary})},
      .nodes = {node("Concat", {"past_key_values.0.key", "input_ids"}, {"present.0.key"},
                     {integer_attribute("axis", 1)}),
                node("ReduceSum", {"attention_mask", "axes"}, {"length"}),
                node("ReduceMax", {"position_ids"}, {"last_position"}),
                node("Sub", {"length", "last_position"}, {"unit"}),
                node("CumSum", {"input_ids", "one"}, {"new_sums"}),
                node("Add", {"past_sum", "new_sums"}, {"sums"}),
                node("Add", {"sums", "position_ids"}, {"keys"}),
                node("Mul", {"keys", "unit"}, {"same_keys"}),
                node("Mod", {"same_keys", "vocabulary"}, {"next"}),
                node("Gather", {"identity", "next"}, {"hidden"}),
                node("MatMul", {"hidden", "identity"}, {"logits"})},
      .outputs = {"logits", "present.0.key"}};
  for (const char* name :
       {"input_ids", "attention_mask", "position_ids", "past_key_values.0.key"}) {
    parts.inputs.push_back(value_info(name, ElementType::i64, {-1, -1}));
  }
  if (state == ToyState::cache) {
    parts.nodes.push_back(node("ReduceSum", {"past_key_values.0.key", "axes"}, {"past_sum"}));
  } else {
    parts.inputs.push_back(value_info("past_sum", ElementType::i64, {-1, 1}));
    parts.nodes.push_back(node("ReduceSum", {"input_ids", "axes"}, {"new_sum"}));
    parts.nodes.push_back(node("Add", {"past_sum", "new_sum"}, {"present_sum"}));
    parts.outputs.emplace_back("present_sum");
  }
  return model_bytes(parts);
}

}  // namespace falconet::testing
