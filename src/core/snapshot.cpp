#include "core/snapshot.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "core/checksum.h"
#include "core/fail.h"
#include "core/function_ref.h"

namespace falconet {
namespace {

constexpr std::size_t block_bytes = Snapshot::block_bytes;

// One read. It is still in the second-level cache when its checksums are taken.
constexpr std::size_t piece_bytes = std::size_t{256} << 10U;

// A smaller part is copied out of the blocks around it, which would add much to its size.
constexpr std::size_t least_padded_bytes = 16 * block_bytes;

// A file system's clock ticks coarsely, and a write is stamped when it begins. A file with a stamp
// this recent may therefore change without getting another.
constexpr auto settling_time = std::chrono::milliseconds(20);

std::uint64_t blocks_in(std::uint64_t bytes) {
  return (bytes + block_bytes - 1) / block_bytes;
}

std::size_t addressable(std::uint64_t bytes) {
  if (bytes > std::uint64_t{std::numeric_limits<std::ptrdiff_t>::max()}) {
    fail(ErrorCode::io, "{} bytes are more than a 32-bit process can hold", bytes);
  }
  return static_cast<std::size_t>(bytes);
}

// The piece or block of `bytes` that starts at `offset`. The last one is shorter.
template <typename Byte>
std::span<Byte> up_to(std::size_t length, std::span<Byte> bytes, std::size_t offset) {
  return bytes.subspan(offset, std::min(length, bytes.size() - offset));
}

}  // namespace

Snapshot::Snapshot(const std::filesystem::path& path) : file_(std::in_place, path) {
  std::error_code no_working_folder;
  path_ = std::filesystem::absolute(path, no_working_folder);
  status_ = file_->status();
  record(status_.size);
  if (!path_.empty() && platform::File::are_too_many_open()) file_.reset();
}

Snapshot::Snapshot(int descriptor, std::uint64_t offset, std::uint64_t length)
    : file_(std::in_place, descriptor), status_(file_->status()), start_(offset) {
  if (offset > status_.size || length > status_.size - offset) {
    fail(ErrorCode::io, "{} bytes at offset {} lie outside the file, which has {}", length, offset,
         status_.size);
  }
  record(length);
}

// Takes the checksums. If the file may have changed meanwhile, a second reading must agree.
void Snapshot::record(std::uint64_t length) {
  size_ = length;
  checksums_ = Memory(addressable(blocks_in(size_) * sizeof(std::uint64_t)));
  const auto buffer = std::make_shared<Memory>(std::min<std::uint64_t>(size_, piece_bytes));
  const auto scan = [&](FunctionRef<bool(std::uint64_t&, std::uint64_t)> accept) {
    auto* recorded = checksums_.as<std::uint64_t>();
    for (std::uint64_t offset = 0; offset < size_; offset += piece_bytes) {
      const std::span piece(buffer->data(), std::min<std::uint64_t>(size_ - offset, piece_bytes));
      if (!file_->read(start_ + offset, piece)) return false;
      for (std::size_t block = 0; block < piece.size(); block += block_bytes) {
        if (!accept(*recorded++, checksum_of(up_to(block_bytes, piece, block)))) return false;
      }
    }
    return true;
  };
  const auto note = [](std::uint64_t& recorded, std::uint64_t checksum) {
    recorded = checksum;
    return true;
  };
  const bool has_settled =
      std::chrono::abs(std::chrono::system_clock::now() - status_.changed) > settling_time;
  if (!scan(note) || !((has_settled && file_->status() == status_) || scan(std::equal_to()))) {
    fail(ErrorCode::io,
         "the file changed while it was being read. Open it again once it has been written.");
  }
  if (size_ > piece_bytes) return;
  contents_ = {{buffer->data(), buffer->size()}, buffer};
  file_.reset();
}

bool Snapshot::is_at_its_path() const {
  return platform::status_of(path_) == status_;
}

std::uint64_t Snapshot::checksum() const {
  return checksum_of(contents_ ? contents_->data : std::span(checksums_.data(), checksums_.size()));
}

Bytes Snapshot::read(std::uint64_t offset, std::uint64_t length) const {
  const std::size_t count = addressable(length);
  if (contents_) {
    return {contents_->data.subspan(static_cast<std::size_t>(offset), count), contents_->owner};
  }
  std::unique_lock lock(mutex_);
  std::weak_ptr<const std::byte>& known = copies_[{offset, length}];
  std::shared_ptr copy = known.lock();
  if (!copy) {
    lock.unlock();
    copy = copy_part(offset, count);
    lock.lock();
    known = copy;
  }
  return {{copy.get(), count}, copy};
}

std::shared_ptr<const std::byte> Snapshot::copy_part(std::uint64_t offset,
                                                     std::size_t length) const {
  const auto blocks = std::make_shared<Memory>(room_to_read(length));
  const std::span part = read_into(*blocks, offset, length);
  if (length >= least_padded_bytes) return {blocks, part.data()};
  const auto exact = std::make_shared<Memory>(length);
  std::ranges::copy(part, exact->data());
  return {exact, exact->data()};
}

std::span<const std::byte> Snapshot::read_into(Memory& buffer, std::uint64_t offset,
                                               std::size_t length) const {
  const std::size_t lead = offset % block_bytes;
  const std::uint64_t end = std::min(blocks_in(offset + length) * block_bytes, size_);
  read_blocks(offset - lead, {buffer.data(), lead + static_cast<std::size_t>(end - offset)});
  return {buffer.data() + lead, length};
}

void Snapshot::read_blocks(std::uint64_t offset, std::span<std::byte> blocks) const {
  ensure(!contents_ && offset + blocks.size() <= size_, "the blocks lie within a file");
  const auto check = [&](bool is_unchanged) {
    if (is_unchanged) return;
    fail(ErrorCode::io,
         "the file{} changed after it was opened, and no longer holds the bytes that are needed "
         "now. Open the model again.",
         path_.empty() ? "" : ' ' + quote(path_.filename().string()));
  };
  std::optional<platform::File> reopened;
  if (!file_) check(platform::status_of(path_).has_value());
  const platform::File& file = file_ ? *file_ : reopened.emplace(path_);

  const std::uint64_t* recorded = checksums_.as<std::uint64_t>() + offset / block_bytes;
  for (std::size_t done = 0; done < blocks.size(); done += piece_bytes) {
    const std::span piece = up_to(piece_bytes, blocks, done);
    check(file.read(start_ + offset + done, piece));
    for (std::size_t block = 0; block < piece.size(); block += block_bytes) {
      check(*recorded++ == checksum_of(up_to(block_bytes, piece, block)));
    }
  }
}

}  // namespace falconet
