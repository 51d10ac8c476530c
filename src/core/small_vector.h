// A vector that holds its first few elements inside itself.
//
// Planning makes thousands of lists of one to three items. As std::vectors, their allocations were
// two fifths of its time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

namespace falconet {

/// The members mean what std::vector's do, but moving one also invalidates its iterators.
template <typename T, std::size_t inline_capacity>
class SmallVector {
 public:
  using value_type = T;

  // Not defaulted, so that `{}` leaves the storage unwritten.
  SmallVector() noexcept : data_(inline_data()) {}
  explicit SmallVector(std::size_t count) : SmallVector() { resize(count); }
  SmallVector(std::size_t count, const T& item) : SmallVector() { resize(count, item); }
  SmallVector(std::initializer_list<T> items) : SmallVector() { append(items); }
  explicit SmallVector(std::span<const T> items) : SmallVector() { append(items); }
  SmallVector(const SmallVector& other) : SmallVector() { append(other); }
  SmallVector(SmallVector&& other) noexcept : SmallVector() { take(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) *this = SmallVector(other);
    return *this;
  }

  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    take(other);
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  T* data() { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  T& operator[](std::size_t index) { return data_[index]; }
  T& front() { return data_[0]; }
  T& back() { return data_[size_ - 1]; }

  const T* data() const { return data_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& operator[](std::size_t index) const { return data_[index]; }
  const T& front() const { return data_[0]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(std::size_t capacity) {
    if (capacity <= capacity_) return;
    T* const larger = std::allocator<T>().allocate(capacity);
    const std::size_t size = size_;
    std::uninitialized_move(begin(), end(), larger);
    release();
    data_ = larger;
    size_ = size;
    capacity_ = capacity;
  }

  template <typename... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (size_ == capacity_) return grow_by(T(std::forward<Arguments>(arguments)...));
    std::construct_at(end(), std::forward<Arguments>(arguments)...);
    return data_[size_++];
  }
  void push_back(const T& item) { emplace_back(item); }
  void push_back(T&& item) { emplace_back(std::move(item)); }

  /// `items` lie elsewhere.
  void append(std::span<const T> items) {
    reserve(size_ + items.size());
    for (const T& item : items) {
      std::construct_at(end(), item);
      ++size_;
    }
  }

  template <typename... Filler>
  void resize(std::size_t count, const Filler&... filler) {
    while (size_ > count) pop_back();
    while (size_ < count) emplace_back(filler...);
  }
  void pop_back() { std::destroy_at(data_ + --size_); }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  T* inline_data() { return reinterpret_cast<T*>(storage_); }

  // The item is made first, since it may be a copy of one that is about to move.
  [[gnu::noinline]] T& grow_by(T&& item) {
    reserve(2 * capacity_);
    std::construct_at(end(), std::move(item));
    return data_[size_++];
  }

  // Leaves this empty, and without memory of its own.
  void release() noexcept {
    clear();
    if (data_ == inline_data()) return;
    std::allocator<T>().deallocate(std::exchange(data_, inline_data()),
                                   std::exchange(capacity_, inline_capacity));
  }

  // This is as `release` leaves it.
  void take(SmallVector& other) noexcept {
    if (other.data_ == other.inline_data()) {
      for (T& item : other) std::construct_at(data_ + size_++, std::move(item));
      other.clear();
      return;
    }
    data_ = std::exchange(other.data_, other.inline_data());
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, inline_capacity);
  }

  T* data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = inline_capacity;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
  alignas(T) std::byte storage_[inline_capacity * sizeof(T)];
};

}  // namespace falconet
