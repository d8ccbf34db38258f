// Bytes that a device has no room for: a GPU keeps them on the host, and the CPU in a temporary file.
// That host memory is not pinned: to pin it takes longer than to copy it, and staging is as fast as the bus.
#pragma once

#include <map>

#include "device/side_copy.hpp"

namespace shardwork {

class Spill {
 public:
  /// Ranges of bytes, to be taken end to end.
  using Parts = std::vector<Range>;

  /// With room for `bytes`; `append` adds more.
  explicit Spill(Device& device, i64 bytes = 0);
  Spill(const Spill&) = delete;
  Spill& operator=(const Spill&) = delete;
  ~Spill();

  i64 size() const { return size_; }

  Buffer<u8> read(const Parts& parts);
  /// Says what the next `read` will be, so that a GPU can copy it while it works.
  void read_ahead(Parts parts);
  u64 word_at(i64 offset);

  /// `from` is memory of the device.
  void write(i64 offset, const void* from, i64 bytes);
  /// A GPU goes on with its work while it copies them.
  void append(Buffer<u8> bytes);

  /// Says that nothing before this offset will be read again.
  void forget_before(i64 offset);

  /// These items, if all that was written is of this type.
  template <class T>
  Buffer<T> items(Range range) {
    constexpr i64 item_bytes = sizeof(T);
    return read({{range.begin * item_bytes, range.end * item_bytes}}).template as<T>();
  }

  /// For a GPU's spill that was never appended to: hands over the host memory.
  Buffer<u8> release() &&;

 private:
  void grow(i64 bytes);
  template <class Copy>
  void for_pieces(i64 offset, i64 bytes, const Copy& copy) const;
  void read_by(Device& device, const Parts& parts, u8* to) const;
  void write_by(Device& device, i64 offset, const u8* from, i64 bytes);
  void finish_writing();
  /// Call it before the bytes or their pieces change.
  void settle();

  Device& device_;
  i64 size_ = 0;
  i64 allocated_ = 0;
  std::map<i64, Buffer<u8>> pieces_;  // a GPU's, by their offsets
  int descriptor_ = -1;
  Parts expected_;
  std::unique_ptr<SideCopy> reading_;
  std::unique_ptr<SideCopy> writing_;
};

}  // namespace shardwork
