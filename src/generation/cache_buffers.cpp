#include "generation/cache_buffers.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tensor_access.h"
#include "runtime/binding.h"

namespace falconet {
namespace {

std::span<std::byte> bytes_of(const Tensor& dense) {
  const HostView view = TensorAccess::view(dense);
  return {view.data, view.type().bytes()};
}

}  // namespace

CacheBuffers::CacheBuffers(std::span<const StatePair> pairs, std::span<const ValueInfo> inputs) {
  for (const StatePair& pair : pairs) {
    const ValueInfo& declared = inputs[find_declared(inputs, pair.input, "input")];
    // After the tokens, the first open axis is the batch. Any other starts at zero, as state does.
    Shape shape = {0};
    Index open_axes = 0;
    for (const Dimension& axis : std::span(*declared.shape).subspan(1)) {
      shape.push_back(axis.size ? *axis.size : Index{open_axes++ == 0 && shape.rank() <= 2});
    }
    buffers_.push_back({&pair, Tensor::uninitialized(declared.dtype, shape),
                        element_count(without(shape, 0)) > 0});
  }
}

bool CacheBuffers::knows_rows() const {
  return std::ranges::all_of(buffers_, &Buffer::knows_rows);
}

Tensor CacheBuffers::Buffer::rows(Range range) const {
  return storage.slice(0, padding + range.begin, padding + range.end);
}

// One at a time, so that growing takes little more memory than the result. The spare rows are not
// touched, and so take none.
void CacheBuffers::reserve(Range rows, Index length) {
  for (Buffer& buffer : buffers_) {
    const Shape& shape = buffer.storage.shape();
    if (!buffer.knows_rows ||
        (-rows.begin <= buffer.padding && buffer.padding + rows.end <= shape[0])) {
      continue;
    }
    Buffer grown{buffer.names,
                 Tensor::uninitialized(buffer.storage.dtype(), with(shape, 0, rows.size()))};
    grown.padding = -rows.begin;
    std::ranges::fill(bytes_of(grown.rows({rows.begin, 0})), std::byte{});
    std::ranges::copy(bytes_of(buffer.rows({0, length})),
                      bytes_of(grown.rows({0, length})).begin());
    buffer = std::move(grown);
  }
}

void CacheBuffers::bind(Range past, Range present, std::vector<Input>& inputs,
                        std::vector<Output>& outputs) {
  for (Buffer& buffer : buffers_) {
    buffer.past = buffer.knows_rows ? buffer.rows(past) : buffer.storage;
    buffer.present = buffer.knows_rows ? buffer.rows(present) : Tensor{};
    inputs.emplace_back(buffer.names->input, buffer.past);
    outputs.emplace_back(buffer.names->output, buffer.present);
  }
}

void CacheBuffers::commit(Range present) {
  for (Buffer& buffer : buffers_) {
    const Tensor& result = buffer.present;
    const Shape expected =
        with(buffer.knows_rows ? buffer.storage.shape() : result.shape(), 0, present.size());
    if (result.dtype() != buffer.storage.dtype() || result.shape() != expected) {
      fail(
          ErrorCode::unsupported,
          "the KV cache {} is {} {} with its tokens first, where {} {} is expected: a row for each "
          "token",
          quote(buffer.names->output), result.dtype(), result.shape(), buffer.storage.dtype(),
          expected);
    }
    if (!std::exchange(buffer.knows_rows, true)) buffer.storage = result;
  }
}

std::size_t CacheBuffers::bytes() const {
  std::size_t total = 0;
  for (const Buffer& buffer : buffers_) total += bytes_of(buffer.storage).size();
  return total;
}

}  // namespace falconet
