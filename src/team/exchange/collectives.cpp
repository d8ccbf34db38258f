#include "team/exchange/collectives.hpp"

namespace shardwork {

AllToAll::AllToAll(Communicator& team, std::vector<i64> boundaries)
    : team_(team), outgoing_(std::move(boundaries)), incoming_{0} {
  const std::vector<i64> all = team.gather_all(outgoing_);
  for (int sender = 0; sender < team.size(); ++sender) {
    const i64* to_me = &all[(sender * outgoing_.size()) + team.rank()];
    incoming_.push_back(incoming_.back() + to_me[1] - to_me[0]);
  }
}

void AllToAll::transfer(const void* from, const std::vector<i64>& from_starts, void* to,
                        const std::vector<i64>& to_starts, i64 row_bytes) const {
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int step = 0; step < team_.size(); ++step) {
    const int peer = (team_.rank() + step) % team_.size();  // so that not all start with the same peer
    sends.push_back({peer, static_cast<const std::byte*>(from) + (from_starts[peer] * row_bytes),
                     (from_starts[peer + 1] - from_starts[peer]) * row_bytes});
    receives.push_back({peer, static_cast<std::byte*>(to) + (to_starts[peer] * row_bytes),
                        (to_starts[peer + 1] - to_starts[peer]) * row_bytes});
  }
  team_.exchange(sends, receives);
}

std::vector<i64> even_boundaries(i64 total, int shards) {
  std::vector<i64> boundaries{0};
  for (int shard = 0; shard < shards; ++shard) boundaries.push_back(even_share(total, shard, shards).end);
  return boundaries;
}

}  // namespace shardwork
