// The CRC-32 of zip files. That of a whole follows from those of its parts, so threads and shards share the
// work.
#pragma once

#include "device/portable.hpp"

namespace shardwork {

struct Crc32 {
  u32 value = 0;
  i64 bytes = 0;

  static Crc32 of(const void* data, i64 bytes, int threads = 1);
  /// Makes this the checksum of its own bytes, followed by those of `next`.
  void append(Crc32 next);
};

}  // namespace shardwork
