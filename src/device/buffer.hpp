// Owned, uninitialised memory on a device, counted against its budget and freed in stream order.
#pragma once

#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "device/cuda/gpus.hpp"
#include "device/device.hpp"

namespace shardwork {

/// Cuts a range into pieces of this length, and a shorter last one.
inline std::vector<Range> pieces_of(Range range, i64 length) {
  std::vector<Range> pieces;
  for (i64 first = range.begin; first < range.end; first += length)
    pieces.push_back({first, lesser(range.end, first + length)});
  return pieces;
}

inline i64 total_size(const std::vector<Range>& ranges) {
  i64 total = 0;
  for (const Range range : ranges) total += range.size();
  return total;
}

template <class T>
T download_one(Device& device, const T* value) {
  T copy;
  device.download(&copy, value, sizeof(T));
  return copy;
}

template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Device& device, i64 size) : Buffer(device, size, Use::scratch) {}

  /// For data that is handed to the caller.
  static Buffer result(Device& device, i64 size) { return Buffer(device, size, Use::result); }

  static Buffer zeroed(Device& device, i64 size) {
    Buffer buffer(device, size);
    buffer.zero();
    return buffer;
  }

  static Buffer copy_of(Device& device, const std::vector<T>& values) {
    Buffer buffer(device, std::ssize(values));
    device.copy_in(buffer.data(), values.data(), Location::host(), buffer.bytes());
    return buffer;
  }

  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() { release(Readers::own_stream); }

  void release(Readers readers) noexcept {
    if (data_ != nullptr) device_->release(std::exchange(data_, nullptr), bytes(), use_, readers);
    size_ = 0;
  }

  T* data() const { return data_; }
  i64 size() const { return size_; }
  i64 bytes() const { return size_ * item_bytes; }
  Device& device() const { return *device_; }
  Location location() const { return use_ == Use::result_on_host ? Location::host() : device_->location(); }

  /// The same memory as items of another type. The bytes must divide evenly.
  template <class Other>
  Buffer<Other> as() && {
    Buffer<Other> other;
    other.size_ = bytes() / Buffer<Other>::item_bytes;
    other.device_ = std::move(device_);
    other.data_ = reinterpret_cast<Other*>(std::exchange(data_, nullptr));
    other.use_ = use_;
    size_ = 0;
    return other;
  }

  void zero() { device_->zero(data_, bytes()); }
  /// Waits for the device.
  T read(i64 index) const { return download_one(*device_, data_ + index); }
  std::vector<T> to_vector() const {
    std::vector<T> values(size_);
    if (size_ > 0) device_->download(values.data(), data_, bytes());
    return values;
  }

 private:
  template <class Other>
  friend class Buffer;

  static constexpr i64 item_bytes = sizeof(T);

  Buffer(Device& device, i64 size, Use use) : device_(device.shared_from_this()), size_(size), use_(use) {
    if (size < 0 || size > std::numeric_limits<i64>::max() / 2 / item_bytes) {
      throw BudgetError("an array is too large to address");
    }
    if (size > 0) data_ = static_cast<T*>(device.allocate(bytes(), use_));
  }

  void swap(Buffer& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(use_, other.use_);
  }

  std::shared_ptr<Device> device_;
  T* data_ = nullptr;
  i64 size_ = 0;
  Use use_ = Use::scratch;
};

/// Hands a buffer to the caller. Their kernels may still read it when they drop it.
template <class T>
Slice to_slice(Buffer<T> buffer, i64 offset, i64 columns = 1) {
  const Location location = buffer.location();
  Slice slice{buffer.data(), dtype_of<T>(), offset, buffer.size() / columns, columns, location, {}};
  slice.owner = std::shared_ptr<Buffer<T>>(new Buffer<T>(std::move(buffer)), [](Buffer<T>* owned) {
    owned->release(Readers::any_stream);
    delete owned;
  });
  return slice;
}

}  // namespace shardwork
