// A bit for each item, in 32-bit words.
#pragma once

#include "device/algorithms/atomics.hpp"

namespace shardwork {

/// Whole pairs of words, with room for the bit after the last item.
inline i64 bitmap_words(i64 items) { return 2 * ((items / 64) + 1); }

SW_HD inline bool has_bit(const u32* bitmap, i64 item) { return (bitmap[item >> 5] >> (item & 31) & 1) != 0; }

/// Returns true to the one caller that sets it.
SW_HD inline bool set_bit(u32* bitmap, i64 item) {
  u32* word = bitmap + (item >> 5);
  const u32 bit = 1U << (item & 31);
  return (peek(word) & bit) == 0 && (atomic_or(word, bit) & bit) == 0;
}

}  // namespace shardwork
