#include "team/exchange/splitters.hpp"

#include <algorithm>

#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {
namespace {

// A share is off by at most twice the total over this, so there are many for each shard.
i64 sample_count(int shards) { return std::min<i64>(4096, i64{64} * shards); }

// A sample is the first key of a stretch of the array, and that stretch's length.
struct TakeSample {
  const u64* sorted;
  i64 count;
  i64 sample_count;
  WordPair* samples;

  SW_HD void operator()(i64 index) const {
    const Range stretch = even_share(count, index, sample_count);
    samples[index] = {stretch.size() > 0 ? sorted[stretch.begin] : 0, static_cast<u64>(stretch.size())};
  }
};

template <class Key>
struct FindBoundary {
  const Key* sorted;
  i64 count;
  const u64* splitters;
  i64* boundaries;

  SW_HD void operator()(i64 index) const {
    boundaries[index] = lower_bound(sorted, {0, count}, splitters[index]);
  }
};

}  // namespace

Splitters even_splitters(i64 total, int shards) {
  Splitters splitters;
  for (int shard = 1; shard < shards; ++shard) splitters.push_back(even_share(total, shard, shards).begin);
  return splitters;
}

Splitters balanced_splitters(Communicator& team, const u64* sorted, i64 count) {
  if (team.size() == 1) return {};
  const Buffer<WordPair> mine(team.device(), sample_count(team.size()));
  for_each(team.device(), mine.size(), TakeSample{sorted, count, mine.size(), mine.data()});
  std::vector<WordPair> samples = team.gather_all(mine.to_vector());
  std::sort(samples.begin(), samples.end());

  Splitters splitters;
  std::size_t next = 0;
  u64 below = 0;
  for (const u64 wanted : even_splitters(team.sum(count), team.size())) {
    while (next + 1 < samples.size() && below + samples[next].second <= wanted)
      below += samples[next++].second;
    splitters.push_back(samples[next].first);
  }
  return splitters;
}

template <class Key>
std::vector<i64> find_boundaries(Device& device, const Key* sorted, i64 count, const Splitters& splitters) {
  const auto keys = Buffer<u64>::copy_of(device, splitters);
  const Buffer<i64> found(device, keys.size());
  for_each(device, keys.size(), FindBoundary<Key>{sorted, count, keys.data(), found.data()});
  std::vector<i64> boundaries = found.to_vector();
  boundaries.insert(boundaries.begin(), 0);
  boundaries.push_back(count);
  return boundaries;
}

template std::vector<i64> find_boundaries(Device&, const u32*, i64, const Splitters&);
template std::vector<i64> find_boundaries(Device&, const u64*, i64, const Splitters&);

}  // namespace shardwork
