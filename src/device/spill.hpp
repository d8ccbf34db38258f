// Bytes that a device has no room for: a GPU keeps them on the host, and the CPU in a temporary file.
#pragma once

#include <map>

#include "device/buffer.hpp"

namespace shardwork {

class Spill {
 public:
  /// With room for `bytes`; `append` adds more.
  explicit Spill(Device& device, i64 bytes = 0);
  Spill(const Spill&) = delete;
  Spill& operator=(const Spill&) = delete;
  ~Spill();

  i64 size() const { return size_; }

  /// `to` and `from` are memory of the device.
  void read(i64 offset, void* to, i64 bytes) const;
  void write(i64 offset, const void* from, i64 bytes);
  u64 word_at(i64 offset) const;

  /// Says that nothing before this offset will be read again.
  void forget_before(i64 offset);

  /// Returns its offset.
  template <class T>
  i64 append(const Buffer<T>& values) {
    const i64 offset = size_;
    grow(values.bytes());
    write(offset, values.data(), values.bytes());
    return offset;
  }

  /// These items, if all that was written is of this type.
  template <class T>
  Buffer<T> items(Range range) const {
    Buffer<T> values(device_, range.size());
    read(range.begin * static_cast<i64>(sizeof(T)), values.data(), values.bytes());
    return values;
  }

  /// For a GPU's spill that was never appended to: hands over the host memory.
  Buffer<u8> release() &&;

 private:
  void grow(i64 bytes);
  template <class Copy>
  void for_pieces(i64 offset, i64 bytes, const Copy& copy) const;

  Device& device_;
  i64 size_ = 0;
  i64 allocated_ = 0;
  std::map<i64, Buffer<u8>> pieces_;  // a GPU's, by their offsets
  int descriptor_ = -1;
};

}  // namespace shardwork
