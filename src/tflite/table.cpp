#include "tflite/table.h"

#include <bit>
#include <limits>

#include "core/fail.h"

namespace falconet::tflite {
namespace {

using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are");

// A table's directory starts with its own size and that of the table.
constexpr int directory_header = 2;

voffset_t directory_entry(int number) {
  return static_cast<voffset_t>((directory_header + number) * sizeof(voffset_t));
}

const std::uint8_t* as_unsigned(const std::byte* bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes);
}

const std::uint8_t* follow_offset(const FlatBuffer& buffer, const std::byte* place) {
  const uoffset_t offset =
      buffer.verifier.VerifyOffset(static_cast<std::size_t>(place - buffer.bytes.data()));
  buffer.require(offset != 0, "an offset leads out of it");
  return as_unsigned(place) + offset;
}

}  // namespace

// Tables are verified one at a time, so they never nest. `expansion` bounds their number.
FlatBuffer::FlatBuffer(std::span<const std::byte> content)
    : bytes(content),
      verifier(as_unsigned(content.data()), content.size(), 1,
               std::numeric_limits<uoffset_t>::max()) {}

void FlatBuffer::require(bool is_sound, std::string_view damage) const {
  if (is_sound) return;
  fail(ErrorCode::invalid_model,
       "the TFLite file is truncated or damaged: {} (it has {} bytes). Copy or download it again.",
       damage, bytes.size());
}

Table::Table(FlatBuffer& buffer, const std::byte* place) : buffer_(&buffer) {
  if (place == nullptr) return;
  const std::uint8_t* start = follow_offset(buffer, place);
  buffer.require(buffer.verifier.VerifyTableStart(start) && buffer.verifier.EndTable(),
                 "a table is malformed");
  buffer.expansion.add_copy(sizeof(uoffset_t));
  table_ = reinterpret_cast<const flatbuffers::Table*>(start);
}

Table Table::root_of(FlatBuffer& buffer) {
  return {buffer, buffer.bytes.data()};
}

bool Table::has(int number) const {
  return table_ != nullptr && table_->CheckField(directory_entry(number));
}

// Null if the field is left out.
const std::byte* Table::scalar(int number, std::size_t size) const {
  if (!has(number)) return nullptr;
  const voffset_t offset = table_->GetOptionalFieldOffset(directory_entry(number));
  const auto* start = reinterpret_cast<const std::byte*>(table_);
  buffer_->require(buffer_->verifier.VerifyFieldStruct(as_unsigned(start), offset, size, 1),
                   "a field lies outside it");
  return start + offset;
}

std::span<const std::byte> Table::list(int number, std::size_t element_size) const {
  if (!has(number)) return {};
  const std::uint8_t* start = follow_offset(*buffer_, scalar(number, sizeof(uoffset_t)));
  buffer_->require(buffer_->verifier.VerifyVectorOrString(start, element_size),
                   "a list runs past its end");
  const std::size_t count = flatbuffers::ReadScalar<uoffset_t>(start);
  return std::as_bytes(std::span(start + sizeof(uoffset_t), count * element_size));
}

std::span<const std::byte> Table::operator[](Field<std::span<const std::byte>> field) const {
  return list(field.number, 1);
}

std::string_view Table::operator[](Field<std::string_view> field) const {
  const std::span text = list(field.number, 1);
  buffer_->expansion.add_copy(text.size());
  return {reinterpret_cast<const char*>(text.data()), text.size()};
}

Table Table::operator[](Field<Table> field) const {
  return {*buffer_, scalar(field.number, sizeof(uoffset_t))};
}

Tables Table::operator[](Field<Tables> field) const {
  return {*buffer_, list(field.number, sizeof(uoffset_t))};
}

Table Tables::at(std::size_t index, std::string_view what) const {
  if (index >= size()) {
    fail(ErrorCode::invalid_model, "there is no {} number {}, since the file has {}", what, index,
         size());
  }
  return {*buffer_, &offsets_[index * sizeof(uoffset_t)]};
}

}  // namespace falconet::tflite
