// The cases of the Attention primitive.
#include <limits>
#include <numeric>

#include "backends/kernel_cases.h"
#include "core/fail.h"
#include "ir/attention.h"

namespace falconet::testing {
namespace {

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

struct HeadSizes {
  Index heads;
  Index shared_heads;
  Index queries;
  Index keys;
  Index key_size = 12;
  Index value_size = 12;
};

constexpr Index samples = 2;

// The tokens come before the heads, as they do after a projection.
AttentionOperands random_heads(Sketch& b, const HeadSizes& sizes) {
  const auto heads = [&](Index count, Index tokens, Index size) {
    return b.permute(b.random_input({samples, tokens, count, size}), {0, 2, 1, 3});
  };
  return {heads(sizes.heads, sizes.queries, sizes.key_size),
          heads(sizes.shared_heads, sizes.keys, sizes.key_size),
          heads(sizes.shared_heads, sizes.keys, sizes.value_size)};
}

Value per_sample(Sketch& b, Index first, Index second) {
  return b.cast(b.input_of({static_cast<float>(first), static_cast<float>(second)}), DType::i64);
}

// Whether each key's number is below a bound, as [samples,1,keys,1].
Value rows_below(Sketch& b, const Value& bounds, Index keys) {
  std::vector<Index> numbers(static_cast<std::size_t>(keys));
  std::iota(numbers.begin(), numbers.end(), 0);
  return b.map(Op::less, {b.constant(numbers, {keys, 1}), b.reshape(bounds, {samples, 1, 1, 1})});
}

// A cache that each sample has filled to another length. The rest is NaN.
void leave_rows_unused(Sketch& b, AttentionOperands& heads) {
  const Index keys = heads.keys.shape[2];
  const Index queries = heads.queries.shape[2];
  heads.lengths = per_sample(b, keys - 3, queries + 1);
  heads.offsets = b.subtract(*heads.lengths, queries);
  const Value in_use = rows_below(b, *heads.lengths, keys);
  for (Value* cache : {&heads.keys, &heads.values}) {
    *cache = b.select(in_use, *cache, std::numeric_limits<float>::quiet_NaN());
  }
}

// Masks some keys at each end and between, and all the keys of some queries.
Value ragged_mask(Sketch& b, const HeadSizes& sizes, float masked) {
  std::vector<float> bias;
  for (Index row = 0; row < samples * sizes.queries; ++row) {
    for (Index key = 0; key < sizes.keys; ++key) {
      const bool is_seen =
          row % 5 != 1 && key >= row % 70 && key < sizes.keys - row && key % 7 != 3;
      bias.push_back(is_seen ? static_cast<float>(key % 3) : masked);
    }
  }
  return b.reshape(b.input_of(bias), {samples, 1, sizes.queries, sizes.keys});
}

void add_variants(Cases& cases, const char* kernel, const HeadSizes& sizes) {
  using Edit = std::function<void(Sketch&, Attention&, AttentionOperands&)>;
  const auto add = [&](const char* name, const Edit& edit) {
    cases.push_back({message("{} queries of {} heads, {}", sizes.queries, sizes.heads, name),
                     kernel, [=](Sketch& b) {
                       Attention attention{.scale = 0.7F};
                       AttentionOperands heads = random_heads(b, sizes);
                       edit(b, attention, heads);
                       return emit_attention(b, attention, heads);
                     }});
  };
  add("in a window of a cache", [](Sketch& b, Attention& attention, AttentionOperands& heads) {
    attention.window = {.before = 140, .after = 0};
    leave_rows_unused(b, heads);
  });
  add("in float16", [](Sketch& b, Attention& /*attention*/, AttentionOperands& heads) {
    leave_rows_unused(b, heads);
    for (Value* cache : {&heads.keys, &heads.values}) *cache = b.round_to(*cache, DType::f16);
  });
  add("with a cap, sinks and a bias",
      [=](Sketch& b, Attention& attention, AttentionOperands& heads) {
        attention.soft_cap = 1.5F;
        heads.sinks = b.weights({sizes.heads}, 0, 6);
        heads.bias = b.weights({sizes.heads, sizes.queries, sizes.keys});
      });
  add("with a bias for each key",
      [=](Sketch& b, Attention& /*attention*/, AttentionOperands& heads) {
        heads.bias = b.random_input({samples, 1, 1, sizes.keys}, -30, 30);
      });
  add("under a finite mask", [=](Sketch& b, Attention& /*attention*/, AttentionOperands& heads) {
    heads.bias = ragged_mask(b, sizes, masking_bias);
  });
  for (const NanRows rule : {NanRows::kept, NanRows::zero_if_masked, NanRows::zero}) {
    add("with rows of NaN", [=](Sketch& b, Attention& attention, AttentionOperands& heads) {
      attention.nan_rows = rule;
      heads.bias = ragged_mask(b, sizes, minus_infinity);
      heads.queries = b.add(heads.queries, b.map(Op::sqrt, {b.add(heads.queries, 0.99)}));
    });
  }
}

}  // namespace

Cases attention_cases() {
  Cases cases;
  add_variants(cases, "flash attention", {6, 2, 35, 171, 9, 11});
  add_variants(cases, "flash decoding", {6, 2, 1, 301, 21, 70});
  add_variants(cases, "flash decoding", {3, 3, 5, 140});
  const auto add_plain = [&](const char* kernel, const HeadSizes& sizes) {
    cases.push_back({message("{} queries of {} heads", sizes.queries, sizes.heads), kernel,
                     [=](Sketch& b) { return emit_attention(b, {}, random_heads(b, sizes)); }});
  };
  for (const Index queries : {9, 17, 30, 200}) add_plain("flash attention", {1, 1, queries, 13});
  for (const Index heads : {1, 2, 4, 19}) add_plain("flash decoding", {heads, 1, 1, 5, 32, 67});
  cases.push_back({"a head-major cache", "flash decoding", [](Sketch& b) {
                     const Shape cache = {samples, 3, 1100, 12};
                     AttentionOperands heads{b.random_input({samples, 6, 1, 12}),
                                             b.random_input(cache), b.random_input(cache)};
                     leave_rows_unused(b, heads);
                     return emit_attention(b, {}, heads);
                   }});
  cases.push_back({"an empty cache", "flash decoding", [](Sketch& b) {
                     AttentionOperands heads = random_heads(b, {2, 1, 1, 5});
                     heads.lengths = per_sample(b, 0, -7);
                     return emit_attention(b, {.nan_rows = NanRows::zero_if_masked}, heads);
                   }});
  return cases;
}

}  // namespace falconet::testing
