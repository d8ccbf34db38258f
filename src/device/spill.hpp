// Bytes that a device has no room for: a GPU keeps them on the host, and the CPU in a temporary file.
#pragma once

#include "device/buffer.hpp"

namespace shardwork {

class Spill {
 public:
  Spill(Device& device, i64 bytes);
  Spill(const Spill&) = delete;
  Spill& operator=(const Spill&) = delete;
  ~Spill();

  /// `to` and `from` are memory of the device.
  void read(i64 offset, void* to, i64 bytes) const;
  void write(i64 offset, const void* from, i64 bytes);

  /// For a GPU's spill: hands over the host memory.
  Buffer<u8> release() && { return std::move(host_); }

 private:
  Device& device_;
  Buffer<u8> host_;
  int descriptor_ = -1;
};

}  // namespace shardwork
