#include "core/limits.h"

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "core/platform/pages.h"

namespace falconet {
namespace {

constexpr std::size_t place_of(Limit limit) {
  return static_cast<std::size_t>(std::ranges::find(all_limits, limit, &LimitInfo::limit) -
                                  all_limits.begin());
}

// In the order of `all_limits`. Planning reads them for every tensor, so there is no lock.
constinit std::array<std::atomic<Index>, all_limits.size()> settings = {
    Limits{}.tensor_bytes, Limits{}.memory_bytes, Limits{}.nodes, Limits{}.nesting,
    Limits{}.picture_pixels};

constinit std::atomic<Index> bytes_in_use = 0;
constinit std::atomic<Index> installed_bytes = 0;  // Asked of the system when first needed.

Index value_of(Limit limit) {
  const Index value = settings.at(place_of(limit)).load(std::memory_order_relaxed);
  if (value > 0 || limit != &Limits::memory_bytes) return value;
  if (installed_bytes == 0) installed_bytes = static_cast<Index>(platform::installed_memory());
  return installed_bytes;
}

[[noreturn]] void refuse(Limit limit, Index amount, std::string_view subject) {
  const LimitInfo& info = all_limits.at(place_of(limit));
  fail(ErrorCode::past_limit,
       "{} takes {} {}, past the limit {}={}. To raise that, see docs/security.md", subject, amount,
       info.unit, info.name, value_of(limit));
}

[[noreturn]] void refuse_memory(std::size_t bytes, Index in_use) {
  constexpr std::uint64_t most_stated = std::uint64_t{1} << 62U;
  refuse(&Limits::memory_bytes,
         in_use + static_cast<Index>(std::min<std::uint64_t>(bytes, most_stated)),
         message("adding {} bytes to the memory in use", bytes));
}

bool has_room(std::size_t bytes, Index in_use) {
  return std::cmp_less_equal(bytes, value_of(&Limits::memory_bytes) - in_use) || bytes == 0;
}

}  // namespace

void set_limits(const Limits& limits) {
  for (const auto& [limit, name, unit, least, most] : all_limits) {
    if (limits.*limit < least || limits.*limit > most) {
      fail(ErrorCode::invalid_argument, "the limit {} is {}, but must be from {} to {}", name,
           limits.*limit, least, most);
    }
  }
  for (const LimitInfo& info : all_limits) settings.at(place_of(info.limit)) = limits.*info.limit;
}

Limits limits() {
  Limits result;
  for (const LimitInfo& info : all_limits) result.*info.limit = value_of(info.limit);
  return result;
}

std::int64_t memory_in_use() {
  return bytes_in_use;
}

void check_limit(Limit limit, Index amount, std::string_view subject) {
  if (amount > value_of(limit)) refuse(limit, amount, subject);
}

Index checked_count(const TensorType& type) {
  const Index count = type.count();
  Index measured = count;
  if (count == 0) {
    measured = 1;
    for (const Index extent : type.shape) measured *= std::max<Index>(extent, 1);
  }
  const Index bytes = measured * static_cast<Index>(size_of(type.dtype));
  if (bytes > value_of(&Limits::tensor_bytes)) {
    refuse(&Limits::tensor_bytes, bytes, message("a tensor of {} {}", type.dtype, type.shape));
  }
  return count;
}

void check_memory_limit(Index bytes) {
  const Index in_use = bytes_in_use;
  const auto wanted = static_cast<std::size_t>(bytes);
  if (!has_room(wanted, in_use)) refuse_memory(wanted, in_use);
}

MemoryCharge::MemoryCharge(std::size_t bytes) : bytes_(bytes) {
  Index in_use = bytes_in_use;
  do {
    if (!has_room(bytes, in_use)) refuse_memory(bytes, in_use);
  } while (!bytes_in_use.compare_exchange_weak(in_use, in_use + static_cast<Index>(bytes)));
}

MemoryCharge& MemoryCharge::operator=(MemoryCharge&& other) noexcept {
  const MemoryCharge former(std::move(*this));
  bytes_ = std::exchange(other.bytes_, 0);
  return *this;
}

MemoryCharge::~MemoryCharge() {
  if (bytes_ > 0) bytes_in_use -= static_cast<Index>(bytes_);
}

}  // namespace falconet
