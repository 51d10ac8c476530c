#include "files/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/fail.h"
#include "core/tensor_access.h"

namespace falconet::files {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t version_bytes = 2;
constexpr Index data_alignment = 64;

[[noreturn]] void refuse_npy(std::string_view reason) {
  fail(ErrorCode::invalid_argument, "cannot read this .npy file: {}", reason);
}

// "f4", "u1": NumPy's code without the byte order.
std::string type_code(DType dtype) {
  const char kind = is_float(dtype)              ? 'f'
                    : is_signed_integer(dtype)   ? 'i'
                    : is_unsigned_integer(dtype) ? 'u'
                                                 : 'b';
  return message("{}{}", kind, size_of(dtype));
}

DType parse_type(std::string_view code) {
  for (int index = 0; index <= static_cast<int>(DType::boolean); ++index) {
    const auto dtype = static_cast<DType>(index);
    if (dtype != DType::bf16 && !code.empty() && type_code(dtype) == code.substr(1)) return dtype;
  }
  refuse_npy(message("its type {} is not a real number or bool", quote(code)));
}

// The header is a Python dict. Returns the text between the brackets or quotes after `key`.
std::string_view field(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t begin = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  if (end == std::string_view::npos) refuse_npy(message("its header has no {}", key));
  return header.substr(begin + 1, end - begin - 1);
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  constexpr std::string_view separators = " ,L";  // Python 2 wrote long integers with an L.
  while (text.find_first_not_of(separators) != std::string_view::npos) {
    text.remove_prefix(text.find_first_not_of(separators));
    Index extent = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc{} || extent < 0) refuse_npy("its shape is not a list of sizes");
    shape.push_back(extent);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

std::string_view take(std::string_view& content, std::size_t bytes) {
  if (content.size() < bytes) refuse_npy("it is cut short");
  const std::string_view taken = content.substr(0, bytes);
  content.remove_prefix(bytes);
  return taken;
}

std::string_view take_header(std::string_view& content) {
  if (!is_npy(content)) refuse_npy("it does not start as one");
  take(content, magic.size());
  const bool is_version_1 = take(content, version_bytes)[0] == 1;
  std::uint32_t length = 0;
  const std::string_view length_bytes = take(content, is_version_1 ? 2 : 4);
  std::ranges::copy(length_bytes, reinterpret_cast<char*>(&length));
  return take(content, length);
}

std::string encode_header(const TensorType& type) {
  std::string extents;
  for (const Index extent : type.shape) extents += message("{},", extent);
  std::string header = message("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                               type_code(type.dtype), extents);
  const Index before = std::ssize(magic) + version_bytes + sizeof(std::uint16_t);
  header.resize(round_up(before + std::ssize(header) + 1, data_alignment) - before, ' ');
  header.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                       static_cast<char>(header.size() / 256)};
  return std::string(magic) + version_and_length + header;
}

}  // namespace

bool is_npy(std::string_view content) {
  return content.starts_with(magic);
}

Tensor decode_npy(std::string_view content) {
  const std::string_view header = take_header(content);
  if (header.find('[') != std::string_view::npos) refuse_npy("it holds records, not numbers");
  const std::string_view code = field(header, "descr", '\'', '\'');
  const TensorType type{parse_type(code), parse_shape(field(header, "shape", '(', ')'))};
  checked_count(type);
  HostView stored = HostView::dense(take(content, type.bytes()).data(), type);
  if (header.find("True") != std::string_view::npos) {  // Only fortran_order can be.
    Axes reversed = all_axes(type.shape.rank());
    std::ranges::reverse(reversed);
    stored.strides = strides_in_order(type.shape, reversed);
  }

  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  const HostView view = TensorAccess::view(tensor);
  copy_elements(stored, view);
  if (code.front() == '>') {
    for (Index index = 0; index < type.count(); ++index) {
      std::reverse(view.address(index), view.address(index + 1));
    }
  }
  return tensor;
}

std::string encode_npy(const Tensor& tensor) {
  HostView source = TensorAccess::view(tensor);
  std::vector<float> widened;
  if (source.dtype == DType::bf16) {
    widened = source.to_vector<float>();
    source = HostView::dense(widened.data(), {DType::f32, source.shape});
  }
  std::string content = encode_header(source.type());
  const std::size_t header_bytes = content.size();
  content.resize(header_bytes + source.type().bytes());
  copy_elements(source, HostView::dense(content.data() + header_bytes, source.type()));
  return content;
}

}  // namespace falconet::files
