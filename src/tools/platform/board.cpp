#include "tools/platform/board.h"

#include "core/fail.h"

namespace falconet::platform {
namespace {

// Only ELF systems have <elf.h>, so the few fields that are needed are described here.
struct ElfField {
  std::uint64_t offset;
  std::uint64_t bytes;
};

struct ElfLayout {
  std::uint64_t header_bytes;
  ElfField e_phoff;
  ElfField e_phnum;
  std::uint64_t segment_bytes;  // Of one entry of the program header table.
  ElfField p_offset;
  ElfField p_filesz;
};

constexpr ElfLayout elf32{52, {28, 4}, {44, 2}, 32, {4, 4}, {16, 4}};
constexpr ElfLayout elf64{64, {32, 8}, {56, 2}, 56, {8, 8}, {32, 8}};
constexpr ElfField ei_class{4, 1};
constexpr ElfField ei_data{5, 1};
constexpr ElfField e_machine{18, 2};
constexpr ElfField p_type{0, 4};

constexpr std::string_view elf_magic = "\177ELF";
constexpr std::uint64_t elf_class_64 = 2;
constexpr std::uint64_t elf_little_endian = 1;
constexpr std::uint64_t interpreter_segment = 3;

[[noreturn]] void refuse_file() {
  fail(ErrorCode::invalid_argument, "this is not a program for Linux or Android");
}

std::string_view bytes_at(std::string_view file, std::uint64_t offset, std::uint64_t length) {
  if (offset > file.size() || length > file.size() - offset) refuse_file();
  return file.substr(offset, length);
}

std::uint64_t value_of(ElfField field, std::string_view record) {
  const std::string_view bytes = bytes_at(record, field.offset, field.bytes);
  std::uint64_t value = 0;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    value = value << 8U | static_cast<unsigned char>(*byte);
  }
  return value;
}

}  // namespace

ElfRequirements read_elf(std::string_view file) {
  if (!file.starts_with(elf_magic) || value_of(ei_data, file) != elf_little_endian) refuse_file();
  const ElfLayout& layout = value_of(ei_class, file) == elf_class_64 ? elf64 : elf32;
  const std::string_view header = bytes_at(file, 0, layout.header_bytes);

  ElfRequirements requirements{static_cast<ElfMachine>(value_of(e_machine, header)), {}};
  const std::uint64_t table = value_of(layout.e_phoff, header);
  for (std::uint64_t index = 0; index < value_of(layout.e_phnum, header); ++index) {
    const std::string_view segment =
        bytes_at(file, table + index * layout.segment_bytes, layout.segment_bytes);
    if (value_of(p_type, segment) != interpreter_segment) continue;
    const std::string_view loader =
        bytes_at(file, value_of(layout.p_offset, segment), value_of(layout.p_filesz, segment));
    requirements.loader = loader.substr(0, loader.find('\0'));
  }
  return requirements;
}

}  // namespace falconet::platform
