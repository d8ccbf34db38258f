// Splitters and boundaries for keys of any ordered type. `Keys` is a pointer, or anything that gives a key
// for an index. It launches kernels, so only a .cu file includes it.
#pragma once

#include <algorithm>
#include <vector>

#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "team/exchange/splitters.hpp"

namespace shardwork {

/// A stretch of a sorted array.
template <class Key>
struct KeySample {
  Key first_key;
  i64 length;
};

template <class Key, class Keys>
struct TakeSample {
  Keys sorted;
  i64 count;
  i64 sample_count;
  KeySample<Key>* samples;

  SW_HD void operator()(i64 index) const {
    const Range stretch = even_share(count, index, sample_count);
    samples[index] = {stretch.size() > 0 ? sorted[stretch.begin] : Key{}, stretch.size()};
  }
};

/// Splitters that give the shards nearly equal counts: off by at most twice the total over `sample_count`.
template <class Key, class Keys>
std::vector<Key> sampled_splitters(Communicator& team, Keys sorted, i64 count, i64 sample_count) {
  const Buffer<KeySample<Key>> mine(team.device(), sample_count);
  for_each(team.device(), sample_count, TakeSample<Key, Keys>{sorted, count, sample_count, mine.data()});
  std::vector<KeySample<Key>> samples = team.gather_all(mine.to_vector());
  std::ranges::sort(samples,
                    [](const auto& left, const auto& right) { return left.first_key < right.first_key; });

  std::vector<Key> splitters;
  std::size_t next = 0;
  i64 below = 0;
  for (const u64 wanted : even_splitters(team.sum(count), team.size())) {
    while (next + 1 < samples.size() && below + samples[next].length <= static_cast<i64>(wanted))
      below += samples[next++].length;
    splitters.push_back(samples[next].first_key);
  }
  return splitters;
}

template <class Key, class Keys>
struct FindBoundary {
  Keys sorted;
  i64 count;
  const Key* splitters;
  i64* boundaries;

  SW_HD void operator()(i64 index) const {
    boundaries[index] = lower_bound(sorted, {0, count}, splitters[index]);
  }
};

/// Where each shard's keys start, and then `count`.
template <class Key, class Keys>
std::vector<i64> boundaries_at(Device& device, Keys sorted, i64 count, const std::vector<Key>& splitters) {
  const auto keys = Buffer<Key>::copy_of(device, splitters);
  const Buffer<i64> found(device, keys.size());
  for_each(device, keys.size(), FindBoundary<Key, Keys>{sorted, count, keys.data(), found.data()});
  std::vector<i64> boundaries = found.to_vector();
  boundaries.insert(boundaries.begin(), 0);
  boundaries.push_back(count);
  return boundaries;
}

}  // namespace shardwork
