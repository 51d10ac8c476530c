#include "c/boundary.h"

#include <array>
#include <new>

namespace falconet::c {
namespace {

// C's numbers never change, so a new C++ enumerator goes at the end.
static_assert(FALCONET_MAX_RANK == max_rank && FALCONET_BOOL == static_cast<int>(DType::boolean));
static_assert(FALCONET_ERROR_INTERNAL == static_cast<int>(ErrorCode::internal));
static_assert(FALCONET_LOG_WARNING == static_cast<int>(LogLevel::warning));
static_assert(FALCONET_PRECISION_BF16 == static_cast<int>(Precision::bf16));
static_assert(FALCONET_CORES_ALL == static_cast<int>(Cores::all));
static_assert(FALCONET_LOGITS_ALL == static_cast<int>(Logits::all));
static_assert(FALCONET_FORMAT_I420 == static_cast<int>(PixelFormat::i420));
static_assert(FALCONET_YUV_BT709_FULL == static_cast<int>(YuvSpace::bt709_full));
static_assert(FALCONET_FIT_CROP == static_cast<int>(Fit::crop));
static_assert(FALCONET_SAMPLING_AREA == static_cast<int>(Sampling::area));
static_assert(FALCONET_LAYOUT_NHWC == static_cast<int>(TensorLayout::nhwc));
static_assert(FALCONET_HEAD_YOLOV8 == static_cast<int>(DetectorHead::yolov8));

// Plain arrays, so that an error is kept even when memory has run out, and no destructor of a
// thread keeps the library loaded.
thread_local std::array<char, 2048> latest_message;
thread_local std::array<char, 256> latest_node;

void keep(std::string_view text, std::span<char> room) {
  std::size_t length = std::min(text.size(), room.size() - 1);
  const auto continues_character = [](char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
  };
  while (length > 0 && length < text.size() && continues_character(text[length])) --length;
  room[text.copy(room.data(), length)] = '\0';
}

falconet_status failure(ErrorCode code, std::string_view text, std::string_view node = {}) {
  keep(text, latest_message);
  keep(node, latest_node);
  return static_cast<falconet_status>(code);
}

std::size_t checked_size(const void* given) {
  constexpr std::size_t largest = 4096;
  std::size_t size = 0;
  std::memcpy(&size, given, sizeof(size));
  if (size < sizeof(size) || size > largest) {
    fail(ErrorCode::invalid_argument, "a struct's size is {}; set it to the struct's sizeof", size);
  }
  return size;
}

}  // namespace

falconet_status guard(FunctionRef<void()> work) noexcept {
  try {
    work();
    return FALCONET_OK;
  } catch (const Error& error) {
    return failure(error.code(), error.what(), error.node());
  } catch (const std::bad_alloc&) {
    return failure(ErrorCode::out_of_memory, "out of memory");
  } catch (const std::exception& error) {
    return failure(ErrorCode::internal, error.what());
  } catch (...) {
    return failure(ErrorCode::internal, "a callback threw an exception");
  }
}

void fail_for_null(const char* name) {
  fail(ErrorCode::invalid_argument, "{} is a null pointer", name);
}

void read_struct(const void* given, void* known, std::size_t known_size) {
  const std::span bytes(static_cast<const char*>(given), checked_size(given));
  const std::size_t shared = std::min(bytes.size(), known_size);
  if (std::ranges::any_of(bytes.subspan(shared), [](char byte) { return byte != 0; })) {
    fail(ErrorCode::unsupported, "an option is set that Falconet {} does not have", version());
  }
  std::memcpy(known, given, shared);
}

void write_struct(const void* known, std::size_t known_size, void* given) {
  constexpr std::size_t skipped = sizeof(std::size_t);
  std::memcpy(static_cast<char*>(given) + skipped, static_cast<const char*>(known) + skipped,
              std::min(checked_size(given), known_size) - skipped);
}

AxisList from_c(const falconet_axes* axes) {
  const std::int32_t rank = required(axes, "a list of axes").rank;
  if (rank < 0 || rank > max_rank) {
    fail(ErrorCode::invalid_argument, "a rank is {}, but must be from 0 to {}", rank, max_rank);
  }
  return AxisList(std::span(axes->values).first(rank));
}

falconet_axes to_c(const AxisList& axes) {
  falconet_axes result{axes.rank(), {}};
  std::ranges::copy(axes, std::begin(result.values));
  return result;
}

std::shared_ptr<const void> keep_alive(const falconet_owner* owner) {
  if (owner == nullptr || owner->release == nullptr) return {};
  return std::shared_ptr<void>(owner->user, owner->release);
}

extern "C" {

FALCONET_API const char* falconet_error_message() {
  return latest_message.data();
}

FALCONET_API const char* falconet_error_node() {
  return latest_node.data();
}

FALCONET_API const char* falconet_version() {
  return version().data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
}

FALCONET_API falconet_status falconet_set_log_callback(falconet_log_callback callback, void* user) {
  return guard([&] {
    if (callback == nullptr) return set_log_callback({});
    set_log_callback([callback, user](LogLevel level, std::string_view text) {
      callback(user, static_cast<std::int32_t>(level), std::string(text).c_str());
    });
  });
}

FALCONET_API falconet_status falconet_set_limits(const falconet_limits* limits) {
  return guard([&] {
    const auto given = read_options<falconet_limits>(limits, FALCONET_LIMITS_INIT);
    set_limits(
        {given.tensor_bytes, given.memory_bytes, given.nodes, given.nesting, given.picture_pixels});
  });
}

FALCONET_API falconet_status falconet_get_limits(falconet_limits* limits) {
  return guard([&] {
    const auto [tensor_bytes, memory_bytes, nodes, nesting, picture_pixels] = falconet::limits();
    write_info({0, tensor_bytes, memory_bytes, nodes, nesting, picture_pixels}, limits);
  });
}

FALCONET_API int64_t falconet_memory_in_use() {
  return memory_in_use();
}

}  // extern "C"
}  // namespace falconet::c
