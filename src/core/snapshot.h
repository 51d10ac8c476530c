// A file's contents as they were when it was opened, whatever is done to the file afterwards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "core/memory.h"
#include "core/platform/file.h"
#include "core/platform/fork.h"
#include "falconet/model.h"

namespace falconet {

/// A mapping would show later writes, and end in SIGBUS once the file is cut short. A copy would
/// double the memory of a model. So this keeps a checksum of each block, and tests every block that
/// it reads: a read gives the original bytes, or throws ErrorCode::io. No time stamp is trusted,
/// so renaming, deleting or touching the file does no harm.
///
/// Safe to share between threads.
class Snapshot {
 public:
  /// One page, so that little is read around a tensor. The checksums take 0.2% of the file.
  static constexpr std::size_t block_bytes = 4096;

  explicit Snapshot(const std::filesystem::path& path);
  /// Of a part of an open file. The descriptor may be closed after.
  Snapshot(int descriptor, std::uint64_t offset, std::uint64_t length);
  /// Of bytes that their owner keeps unchanged.
  explicit Snapshot(Bytes bytes) : size_(bytes.data.size()), contents_(std::move(bytes)) {}

  std::uint64_t size() const { return size_; }
  /// If so, reading copies nothing and cannot fail. A small file is read whole when it is opened.
  bool is_in_memory() const { return contents_.has_value(); }

  /// Absolute, or empty if it was not opened by a path.
  const std::filesystem::path& path() const { return path_; }
  /// Whether the path still leads to this file, and the file system has recorded no change to it.
  bool is_at_its_path() const;
  /// Of all the contents. It guards against accidents, not forgery.
  std::uint64_t checksum() const;

  Bytes read_all() const { return read(0, size_); }
  /// All who hold the same part share one copy of it.
  Bytes read(std::uint64_t offset, std::uint64_t length) const;

  // These are only for a file that is not in memory.

  /// Gives the part within `buffer`, which must have `room_to_read(length)` bytes.
  std::span<const std::byte> read_into(Memory& buffer, std::uint64_t offset,
                                       std::size_t length) const;
  static std::size_t room_to_read(std::size_t length) { return length + 2 * block_bytes; }
  /// `blocks` must start and end with a block, or end with the file.
  void read_blocks(std::uint64_t offset, std::span<std::byte> blocks) const;

 private:
  void record(std::uint64_t length);
  std::shared_ptr<const std::byte> copy_part(std::uint64_t offset, std::size_t length) const;

  std::filesystem::path path_;
  std::optional<platform::File> file_;  // Without one, each read opens the path again.
  platform::FileStatus status_;
  std::uint64_t start_ = 0;  // Within the file.
  std::uint64_t size_ = 0;
  std::optional<Bytes> contents_;
  Memory checksums_;

  mutable platform::ForkSafeMutex mutex_;
  /// By offset and length.
  mutable std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<const std::byte>> copies_;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

}  // namespace falconet
