#include "allocators.h"

#include <array>
#include <new>

#include "entries.h"

namespace falconet::ort {
namespace {

constexpr std::align_val_t cache_line{64};

// The two kinds of device in the C interface that a name can tell apart.
constexpr int cpu_device = 0;
constexpr int gpu_device = 1;

void* allocate_aligned(Allocator* /*self*/, std::size_t bytes) noexcept {
  return bytes == 0 ? nullptr : ::operator new(bytes, cache_line, std::nothrow);
}

void free_aligned(Allocator* /*self*/, void* block) noexcept {
  ::operator delete(block, cache_line);
}

const MemoryInfo* memory_of_allocator(const Allocator* /*self*/) noexcept {
  return &host_memory();
}

// Some programs test the later members for null without looking at the version.
struct FullAllocator {
  Allocator first{FALCONET_ORT_API_VERSION, allocate_aligned, free_aligned, memory_of_allocator};
  decltype(Allocator::allocate) reserve = allocate_aligned;
  std::array<void (*)(), 8> absent{};
};

void default_allocator(Allocator*& allocator) {
  static constinit FullAllocator only;
  allocator = &only.first;
}

void allocator_for(const void* /*owner*/, const MemoryInfo& memory, Allocator*& allocator) {
  require_host(memory);
  default_allocator(allocator);
}

void allocator_allocate(Allocator& allocator, std::size_t bytes, void*& block) {
  block = allocate_bytes(allocator, bytes).release();
}

void allocator_free(Allocator& allocator, void* block) {
  allocator.free(&allocator, block);
}

void allocator_memory(const Allocator& allocator, const MemoryInfo*& memory) {
  memory = allocator.memory(&allocator);
}

void create_memory(Text name, int allocator_type, int id, int memory_type, MemoryInfo*& memory) {
  memory = new MemoryInfo{std::string(name), allocator_type, id, memory_type};
}

void create_host_memory(int allocator_type, int memory_type, MemoryInfo*& memory) {
  create_memory(host_memory().name, allocator_type, 0, memory_type, memory);
}

void create_memory_on(Text name, int device, std::uint32_t /*vendor*/, int id, int /*access*/,
                      std::size_t /*alignment*/, int allocator_type, MemoryInfo*& memory) {
  create_memory(device == cpu_device ? host_memory().name : name, allocator_type, id, 0, memory);
}

void compare_memory(const MemoryInfo& a, const MemoryInfo& b, int& difference) {
  difference = a == b ? 0 : -1;
}

void memory_name(const MemoryInfo& memory, const char*& name) {
  name = memory.name.c_str();
}

template <int MemoryInfo::* member>
void memory_number(const MemoryInfo& memory, int& number) {
  number = memory.*member;
}

void memory_device(const MemoryInfo* memory, int* device) noexcept {
  if (memory == nullptr || device == nullptr) return;
  *device = memory->name == host_memory().name ? cpu_device : gpu_device;
}

// Of settings for an arena, or of a container for packed weights, only the handle is needed.
struct Placeholder {};

void create_arena_settings(std::size_t /*most*/, int /*strategy*/, int /*first*/, int /*dead*/,
                           Placeholder*& settings) {
  create(settings);
}

void create_arena_settings_by_key(const void* /*keys*/, const void* /*values*/,
                                  std::size_t /*count*/, Placeholder*& settings) {
  create(settings);
}

}  // namespace

const MemoryInfo& host_memory() {
  static const auto* const host = new MemoryInfo();  // Programs use it while they exit.
  return *host;
}

void require_host(const MemoryInfo& memory) {
  if (memory.name == host_memory().name) return;
  fail(ErrorCode::unsupported,
       R"(the memory "{}" is not the host's; keep tensors in "Cpu", and choose a GPU with )"
       "FALCONET_DEVICE",
       memory.name);
}

Allocated<void> allocate_bytes(Allocator& allocator, std::size_t bytes) {
  Allocated<void> block(bytes > 0 ? allocator.allocate(&allocator, bytes) : nullptr, {&allocator});
  if (!block && bytes > 0) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", bytes);
  return block;
}

Allocated<char> allocate_text(Allocator& allocator, std::string_view text) {
  Allocated<char> copy = allocate<char>(allocator, text.size() + 1);
  *std::ranges::copy(text, copy.get()).out = '\0';
  return copy;
}

Entries allocator_entries() {
  return {
      entry<"GetAllocatorWithDefaultOptions", default_allocator>(),
      entry<"CreateAllocator", allocator_for>(),
      entry<"GetSharedAllocator", allocator_for>(),
      ignored_entry("ReleaseAllocator"),
      entry<"AllocatorAlloc", allocator_allocate>(),
      entry<"AllocatorFree", allocator_free>(),
      entry<"AllocatorGetInfo", allocator_memory>(),

      entry<"CreateMemoryInfo", create_memory>(),
      entry<"CreateMemoryInfo_V2", create_memory_on>(),
      entry<"CreateCpuMemoryInfo", create_host_memory>(),
      entry<"CompareMemoryInfo", compare_memory>(),
      entry<"MemoryInfoGetName", memory_name>(),
      entry<"MemoryInfoGetId", memory_number<&MemoryInfo::id>>(),
      entry<"MemoryInfoGetMemType", memory_number<&MemoryInfo::memory_type>>(),
      entry<"MemoryInfoGetType", memory_number<&MemoryInfo::allocator_type>>(),
      plain_entry("MemoryInfoGetDeviceType", memory_device),
      ignored_entry("MemoryInfoGetDeviceMemType"),  // Zero is right for the host, in both.
      ignored_entry("MemoryInfoGetVendorId"),
      plain_entry("ReleaseMemoryInfo", release<MemoryInfo>),

      entry<"CreateArenaCfg", create_arena_settings>(),
      entry<"CreateArenaCfgV2", create_arena_settings_by_key>(),
      plain_entry("ReleaseArenaCfg", release<Placeholder>),
      ignored_entry("CreateAndRegisterAllocator"),
      ignored_entry("CreateAndRegisterAllocatorV2"),
      entry<"CreatePrepackedWeightsContainer", create<Placeholder>>(),
      plain_entry("ReleasePrepackedWeightsContainer", release<Placeholder>),
  };
}

}  // namespace falconet::ort
