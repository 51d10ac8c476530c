#include "generation/decoder.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tensor_access.h"
#include "generation/logits_to_keep.h"
#include "runtime/binding.h"
#include "runtime/model_access.h"
#include "runtime/slot.h"

namespace falconet {
namespace {

Session open_decoder(const Model& model, SessionOptions options) {
  options.auto_state = true;
  return Session(with_logits_to_keep(model), options);
}

// `from_end` is 1 for the last axis.
std::optional<Index> declared_size(const ValueInfo& value, std::size_t from_end) {
  if (!value.shape || value.shape->size() < from_end) return std::nullopt;
  return (*value.shape)[value.shape->size() - from_end].size;
}

// The declared shape with a batch of one, and `length` along the last axis.
Shape shape_to_feed(const ValueInfo& declared, Index length, const Shape& if_undeclared) {
  if (!declared.shape) return if_undeclared;
  Shape shape;
  for (const Dimension& axis : *declared.shape) shape.push_back(axis.size.value_or(1));
  if (!shape.empty()) shape.back() = length;
  return shape;
}

// Such a cache has a fixed capacity, which the number of tokens may equal by chance.
bool has_sliding_cache(const Model& model) {
  return std::ranges::any_of(ModelAccess::file(model).graph.nodes, [](const GraphNode& node) {
    const auto* flag = std::get_if<std::int64_t>(node.find_attribute("sliding_window_cache"));
    return flag != nullptr && *flag != 0;
  });
}

// The axis along which a state has an entry for each of `tokens` tokens, which are two or more. It
// is the first open axis after the batch.
std::optional<int> find_token_axis(const ValueInfo& declared, const Shape& shape, Index tokens) {
  for (int axis = 0; declared.shape && axis < shape.rank(); ++axis) {
    if ((*declared.shape)[axis].size || shape[axis] == 1) continue;
    return shape[axis] == tokens ? std::optional(axis) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

RunOptions CallBudget::remaining() const {
  RunOptions options = options_;
  if (options.timeout) {
    const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start_;
    options.timeout = std::max(*options.timeout, elapsed) - elapsed;
  }
  return options;
}

Decoder::Decoder(const Model& model, const GeneratorOptions& options)
    : Decoder(open_decoder(model, options.session), options.prefill_chunk) {}

Decoder::Decoder(Session session, Index prefill_chunk)
    : session_(std::move(session)), prefill_chunk_(prefill_chunk) {
  const std::vector<ValueInfo>& inputs = session_.inputs();
  for (const ValueInfo& input : inputs) {
    feeds_.push_back({input, role_of(input)});
    is_merged_ = is_merged_ || feeds_.back().role == Role::has_past;
  }
  const std::vector<ValueInfo>& outputs = session_.outputs();
  const ValueInfo& logits = outputs[find_declared(outputs, logits_output, "output")];
  vocabulary_size_ = declared_size(logits, 1);
  gives_one_row_ = declared_size(logits, 2) == 1;
  takes_one_token_ = declared_size(inputs[find_declared(inputs, "input_ids", "input")], 1) == 1;
}

Decoder::Role Decoder::role_of(const ValueInfo& input) {
  const std::string& name = input.name;
  if (name == "input_ids") return Role::tokens;
  if (name == "attention_mask") return Role::mask;
  if (name == "position_ids" || name == "cache_position") return Role::positions;
  if (name == "use_cache_branch") return Role::has_past;
  if (name == logits_to_keep_input) return Role::logits_to_keep;
  fail(ErrorCode::unsupported,
       "a Generator cannot fill in the input {}; it runs decoder-only models that take "
       "\"input_ids\". Pair the input with an output if it is state, or run the model in a Session",
       quote(name));
}

void Decoder::invalidate_from(Index position) {
  valid_length_ = std::min(valid_length_, position);
}

std::span<const float> Decoder::next_logits(std::span<const Token> text, const CallBudget& budget) {
  const Index size = std::ssize(text);
  if (!has_next_logits_ || length_ != size || valid_length_ != size) {
    shorten_state(std::min(valid_length_, size - 1));
    while (length_ < size) read_chunk(text.subspan(length_, chunk_size(size - length_)), 1, budget);
  }
  const Mapping logits = next_logits_.map<const float>();
  return {logits.begin(), logits.end()};
}

Tensor Decoder::last_logits(std::span<const Token> text, Index count, const CallBudget& budget) {
  const Index size = std::ssize(text);
  const Index first = size - count;
  shorten_state(std::min(valid_length_, first));
  Tensor all;
  while (length_ < size) {
    Index tokens = chunk_size(size - length_);
    if (gives_one_row_) tokens = std::min(tokens, std::max<Index>(first - length_, 0) + 1);
    const Index wanted = std::min(length_ + tokens - first, tokens);
    const Tensor rows =
        read_chunk(text.subspan(length_, tokens), std::max<Index>(wanted, 1), budget);
    if (wanted <= 0) continue;
    if (!all) all = Tensor::uninitialized(DType::f32, {count, *vocabulary_size_});
    copy_or_convert(rows, all.slice(0, length_ - first - wanted, length_ - first));
  }
  return all;
}

// Leaves the state covering `length` tokens, or none if it cannot be cut.
void Decoder::shorten_state(Index length) {
  if (length == length_) return;
  if (length == 0 || !try_to_cut_state(length)) {
    session_.reset_state();
    length = 0;
  }
  length_ = valid_length_ = length;
  has_next_logits_ = false;
}

bool Decoder::try_to_cut_state(Index length) {
  if (has_sliding_cache(session_.model())) return false;
  const std::vector<ValueInfo>& declared = session_.model().inputs();
  StateMap state = session_.get_state();
  for (auto& [name, tensor] : state) {
    const std::optional axis =
        find_token_axis(declared[find_declared(declared, name, "input")], tensor.shape(), length_);
    if (!axis) return false;
    tensor = tensor.slice(*axis, 0, length);
  }
  session_.set_state(state);
  return true;
}

Index Decoder::chunk_size(Index unread) const {
  if (takes_one_token_) return 1;
  // The branch with a past may have been traced with one token, and then it has no causal mask.
  if (is_merged_) return length_ == 0 ? unread : 1;
  return std::min(unread, prefill_chunk_);
}

void Decoder::fill(Feed& feed, std::span<const Token> chunk, Index logit_rows) const {
  const auto write = [&](Index length, const Shape& if_undeclared, const auto& value_at) {
    const TensorType type{feed.declared.dtype, shape_to_feed(feed.declared, length, if_undeclared)};
    const Index count = checked_count(type);
    resize_by_doubling(feed.tensor, type);
    const HostView view = TensorAccess::view(feed.tensor);
    // The positions of a multimodal model have a leading axis, along which they repeat for text.
    for (Index i = 0; i < count; ++i) view.store<Index>(i, value_at(i % length));
  };
  const Index tokens = std::ssize(chunk);
  const Index total = length_ + tokens;
  switch (feed.role) {
    case Role::tokens: return write(tokens, {1, tokens}, [&](Index i) { return chunk[i]; });
    case Role::mask: return write(total, {1, total}, [](Index) { return 1; });
    case Role::positions: return write(tokens, {1, tokens}, [&](Index i) { return length_ + i; });
    case Role::has_past: return write(1, {1}, [&](Index) { return length_ > 0 ? 1 : 0; });
    case Role::logits_to_keep: return write(1, {}, [&](Index) { return logit_rows; });
  }
}

// Gives a view of the logits of the chunk's last tokens, as [logit_rows, vocabulary].
Tensor Decoder::read_chunk(std::span<const Token> chunk, Index logit_rows,
                           const CallBudget& budget) {
  inputs_.clear();
  for (Feed& feed : feeds_) {
    fill(feed, chunk, logit_rows);
    inputs_.emplace_back(feed.declared.name, feed.tensor);
  }
  session_.run(inputs_, {{logits_output, output_}}, budget.remaining());
  length_ = valid_length_ = length_ + std::ssize(chunk);
  has_next_logits_ = false;

  const Shape& shape = output_.shape();
  const Index vocabulary = shape.empty() ? 0 : shape.back();
  const Index rows = vocabulary > 0 ? output_.element_count() / vocabulary : 0;
  if (!is_float(output_.dtype()) || rows < logit_rows ||
      vocabulary_size_.value_or(vocabulary) != vocabulary) {
    fail(ErrorCode::unsupported,
         "{}: the logits of {} tokens are {} {}, where floats of shape [1,tokens,vocabulary] are "
         "expected",
         printable(session_.model().name()), chunk.size(), output_.dtype(), shape);
  }
  vocabulary_size_ = vocabulary;
  const Tensor matrix = output_.reshape({rows, vocabulary});
  TensorAccess::resize(next_logits_, {DType::f32, {vocabulary}});
  copy_or_convert(matrix.select(0, rows - 1), next_logits_);
  has_next_logits_ = true;
  return matrix.slice(0, rows - logit_rows, rows);
}

}  // namespace falconet
