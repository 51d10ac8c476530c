// Tables of a FlatBuffer. The flatbuffers library verifies each part just before it is read, so the
// schema needs no second description for a verifier, and an unverified read cannot be written.
#pragma once

// The library's other way of parsing numbers would need it to be linked.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0  // NOLINT(cppcoreguidelines-macro-usage)
#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "graph/expansion.h"

namespace falconet::tflite {

/// A field of a table: its number in the schema, and what it holds. That is a number, a `Table`,
/// `Tables`, a string_view, a span of bytes, or a vector of numbers.
template <typename T>
struct Field {
  int number;
};

/// A buffer that is being read. Any number of tables may share one list or string, so all that is
/// read counts towards the limits.
struct FlatBuffer {
  /// The format's offsets are signed, and have 32 bits.
  static constexpr std::size_t most_bytes = FLATBUFFERS_MAX_BUFFER_SIZE - 1;

  /// `content` must be aligned to eight bytes, and no longer than `most_bytes`.
  explicit FlatBuffer(std::span<const std::byte> content);

  /// Throws ErrorCode::invalid_model, as for a damaged file.
  void require(bool is_sound, std::string_view damage) const;

  std::span<const std::byte> bytes;
  flatbuffers::Verifier verifier;
  Expansion expansion;
};

class Tables;

/// A table that the file leaves out is an empty one. A field that it leaves out is zero, or empty.
class Table {
 public:
  static Table root_of(FlatBuffer& buffer);

  explicit operator bool() const { return table_ != nullptr; }
  bool has(int number) const;
  /// An empty table.
  Table absent() const { return {*buffer_, nullptr}; }

  template <typename T>
    requires std::is_arithmetic_v<T>
  T operator[](Field<T> field) const {
    T value{};
    if (has(field.number)) std::memcpy(&value, scalar(field.number, sizeof(T)), sizeof(T));
    return value;
  }

  template <typename T>
  std::vector<T> operator[](Field<std::vector<T>> field) const {
    const std::span elements = list(field.number, sizeof(T));
    buffer_->expansion.add_copy(elements.size());
    std::vector<T> values(elements.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), elements.data(), elements.size());
    return values;
  }

  std::span<const std::byte> operator[](Field<std::span<const std::byte>> field) const;
  std::string_view operator[](Field<std::string_view> field) const;
  Table operator[](Field<Table> field) const;
  Tables operator[](Field<Tables> field) const;

 private:
  friend class Tables;

  /// The table that the offset at `place` leads to, or without a place an empty one.
  Table(FlatBuffer& buffer, const std::byte* place);

  const std::byte* scalar(int number, std::size_t size) const;
  std::span<const std::byte> list(int number, std::size_t element_size) const;

  FlatBuffer* buffer_;
  const flatbuffers::Table* table_ = nullptr;
};

class Tables {
 public:
  std::size_t size() const { return offsets_.size() / sizeof(flatbuffers::uoffset_t); }
  /// Throws if the file has no such entry. `what` says what the entries are.
  Table at(std::size_t index, std::string_view what) const;

 private:
  friend class Table;

  Tables(FlatBuffer& buffer, std::span<const std::byte> offsets)
      : buffer_(&buffer), offsets_(offsets) {}

  FlatBuffer* buffer_;
  std::span<const std::byte> offsets_;
};

}  // namespace falconet::tflite
