#include "team/exchange/splitters.hpp"

#include <algorithm>

#include "team/exchange/sample_sort.hpp"

namespace shardwork {

Splitters even_splitters(i64 total, int shards) {
  Splitters splitters;
  for (int shard = 1; shard < shards; ++shard) splitters.push_back(even_share(total, shard, shards).begin);
  return splitters;
}

Splitters balanced_splitters(Communicator& team, const u64* sorted, i64 count) {
  if (team.size() == 1) return {};
  return sampled_splitters<u64>(team, sorted, count, std::min<i64>(4096, i64{64} * team.size()));
}

template <class Key>
std::vector<i64> find_boundaries(Device& device, const Key* sorted, i64 count, const Splitters& splitters) {
  return boundaries_at(device, sorted, count, splitters);
}

template std::vector<i64> find_boundaries(Device&, const u32*, i64, const Splitters&);
template std::vector<i64> find_boundaries(Device&, const u64*, i64, const Splitters&);

}  // namespace shardwork
