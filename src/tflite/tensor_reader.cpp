#include "tflite/tensor_reader.h"

#include <algorithm>
#include <array>

#include "core/element.h"
#include "core/fail.h"
#include "core/limits.h"
#include "graph/element_type.h"
#include "graph/stored_tensors.h"
#include "tflite/sparse.h"

namespace falconet::tflite {
namespace {

// ONNX's number for each of TFLite's types. Resources and variants have none.
constexpr std::array<std::uint8_t, 23> onnx_types = {1,  10, 6, 2,  7, 8, 9,  5,  14, 3,  11, 15,
                                                     13, 0,  0, 12, 4, 3, 16, 26, 21, 17, 19};
constexpr std::int64_t onnx_float32 = 1;
constexpr std::int64_t onnx_complex64 = 14;
constexpr std::uint8_t tflite_int4 = 17;

// The library reads numbers where they lie, so they must be aligned.
Bytes aligned_image(const Snapshot& file) {
  Bytes image = file.read(0, std::min<std::uint64_t>(file.size(), FlatBuffer::most_bytes));
  if (reinterpret_cast<std::uintptr_t>(image.data.data()) % sizeof(std::uint64_t) == 0) {
    return image;
  }
  const auto copy = std::make_shared<Memory>(image.data.size());
  std::ranges::copy(image.data, copy->data());
  return {{copy->data(), image.data.size()}, copy};
}

Shape shape_of(const Integers& extents) {
  const Shape shape(std::vector<Index>(extents.begin(), extents.end()));
  if (std::ranges::any_of(shape, [](Index extent) { return extent < 0; })) {
    fail(ErrorCode::invalid_model, "the shape {} has a negative size", shape);
  }
  return shape;
}

// Converters also note ranges on floats, and scales of zero on plain integers.
std::optional<Scales> read_quantization(const TensorInfo& tensor) {
  const Table table = tensor.table[TensorTable::quantization];
  if (is_float(tensor.dtype()) || tensor.dtype() == DType::boolean) return std::nullopt;
  Scales found{table[QuantizationTable::scales], table[QuantizationTable::zero_points],
               table[QuantizationTable::axis]};
  if (found.scales.empty() || found.scales == std::vector{0.0F}) return std::nullopt;
  // Old converters gave a bias the axis of its weights.
  if (tensor.table[TensorTable::shape].size() == 1) found.axis = 0;
  if (found.zero_points.empty()) found.zero_points = {0};
  return found;
}

// As in LiteRT, a buffer may be longer than its tensor.
Blob without_padding(Blob bytes, const TensorType& type) {
  return bytes.first(std::min(bytes.size(), type.bytes()));
}

// Two to a byte, the first in the lower half.
StoredTensor widen_four_bits(std::span<const std::byte> packed, const TensorType& type) {
  const TensorType pairs{DType::u8, {divide_up(type.count(), 2)}};
  require_size(without_padding(packed, pairs).size(), pairs);
  const auto memory = zeros_for(type);
  for (std::size_t i = 0; i < type.bytes(); ++i) {
    const auto upper = std::to_integer<std::int8_t>(packed[i / 2] << (i % 2 == 0 ? 4 : 0));
    memory->data()[i] = static_cast<std::byte>(divide_down(upper, 16));
  }
  return stored_in(memory, type);
}

}  // namespace

bool TensorInfo::is_complex() const {
  return element_type == onnx_complex64;
}

bool TensorInfo::has_four_bits() const {
  return table[TensorTable::type] == tflite_int4;
}

DType TensorInfo::dtype() const {
  return unsupported_type_name(element_type) ? DType::f32 : dtype_from_onnx(element_type);
}

ValueInfo TensorInfo::declaration() const {
  Integers extents = table[TensorTable::shape_signature];
  if (extents.empty()) extents = table[TensorTable::shape];
  ValueInfo declared{name, dtype(), std::vector<Dimension>(extents.size())};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] >= 0) (*declared.shape)[axis].size = extents[axis];
  }
  return declared;
}

TensorInfo describe_tensor(const Table& tensor, std::size_t number) {
  TensorInfo info{tensor, std::string(tensor[TensorTable::name])};
  if (info.name.empty()) info.name = message("tensor_{}", number);
  const std::uint8_t type = tensor[TensorTable::type];
  info.element_type = type < onnx_types.size() ? onnx_types.at(type) : 0;
  if (info.element_type == 0) {
    info.unsupported = "resources, variants and unknown types are not supported";
  } else if (const std::optional name = unsupported_type_name(info.element_type)) {
    info.unsupported = message("the element type {} is not supported", *name);
  } else if (tensor[TensorTable::quantization][QuantizationTable::details_type] != 0) {
    info.unsupported = "quantization in blocks or along several axes is not supported";
  } else if (tensor[TensorTable::external_buffer] != 0) {
    info.unsupported = "weights in another file are not supported";
  } else if (info.is_variable() && !is_float(info.dtype())) {
    info.element_type = onnx_float32;  // Nothing is rounded within an LSTM.
  } else {
    info.quantization = read_quantization(info);
  }
  return info;
}

OpenFile::OpenFile(SnapshotPtr file)
    : snapshot(std::move(file)),
      image(aligned_image(*snapshot)),
      buffer(image.data),
      model(Table::root_of(buffer)) {}

std::optional<StoredTensor> OpenFile::elements_of(const TensorInfo& tensor) const {
  const TensorType type{tensor.dtype(), shape_of(tensor.table[TensorTable::shape])};
  const bool is_empty = checked_count(type) == 0;
  if (tensor.is_variable()) return stored_in(zeros_for(type), type);
  const Table holder = model[ModelTable::buffers].at(tensor.table[TensorTable::buffer], "buffer");
  const Table sparsity = tensor.table[TensorTable::sparsity];
  const bool has_four_bits = tensor.has_four_bits();

  Bytes bytes{holder[BufferTable::data]};
  if (const std::uint64_t offset = holder[BufferTable::offset]; offset > 1) {
    const std::uint64_t size = holder[BufferTable::size];
    buffer.require(offset <= snapshot->size() && size <= snapshot->size() - offset,
                   "a tensor runs past its end");
    if (size >= type.bytes() && !sparsity && !has_four_bits) {
      const bool stays = !snapshot->is_in_memory() && type.bytes() >= least_weight_bytes;
      return stays ? StoredTensor{type, {}, snapshot, offset}
                   : StoredTensor{type, snapshot->read(offset, type.bytes())};
    }
    bytes = snapshot->read(offset, size);
  }
  if (sparsity) return densify(sparsity, bytes.data, type);
  if (bytes.data.empty() && !is_empty) return std::nullopt;
  if (has_four_bits) return widen_four_bits(bytes.data, type);
  return stored_within(snapshot, image, without_padding(bytes.data, type), type);
}

}  // namespace falconet::tflite
