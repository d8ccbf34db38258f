// Splitters give each key one owner: shard s owns the keys from splitter s - 1 up to, but without, splitter
// s. Ownership goes by value alone, so a run of equal keys is never cut, and a shard may own nothing.
#pragma once

#include <vector>

#include "team/communicator.hpp"

namespace shardwork {

using Splitters = std::vector<u64>;

/// Splits the keys [0, total) evenly.
Splitters even_splitters(i64 total, int shards);

/// Those, and then `total`.
inline Splitters bounded_splitters(i64 total, int shards) {
  Splitters splitters = even_splitters(total, shards);
  splitters.push_back(total);
  return splitters;
}

/// Splits the shards' sorted keys into nearly equal counts, as far as their runs allow.
Splitters balanced_splitters(Communicator& team, const u64* sorted, i64 count);

/// Where each shard's keys start in a sorted array on the device, and then `count`.
template <class Key>
std::vector<i64> find_boundaries(Device& device, const Key* sorted, i64 count, const Splitters& splitters);

/// `splitters` holds shards - 1 keys.
SW_HD inline u32 owner_of(u64 key, const u64* splitters, int shards) {
  u32 owner = 0;
  for (int step = 1 << highest_bit(shards); step > 0; step >>= 1) {
    if (static_cast<int>(owner) + step < shards && splitters[owner + step - 1] <= key) owner += step;
  }
  return owner;
}

}  // namespace shardwork
