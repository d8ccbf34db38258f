// A slice's term of a digest. Terms add up, modulo 2^64, in any order.
#pragma once

#include "device/device.hpp"

namespace shardwork {

/// For data that is a block of a wider array: the bytes of one of its rows, and of one of the array's.
struct RowBytes {
  i64 own = 0;
  i64 whole = 0;
};

/// Hashes `bytes` of array number `array`, which start `offset` bytes into it, as 32-bit words.
u64 digest_term(Device& device, u64 array, i64 offset, const void* data, i64 bytes, RowBytes rows = {});
/// For a slice on the shard's device or on the host.
u64 digest_term(Device& device, u64 array, const Slice& slice);

}  // namespace shardwork
