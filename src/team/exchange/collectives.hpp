// Collective operations on device buffers, built on Communicator::exchange. All counts are 64-bit.
#pragma once

#include <vector>

#include "device/buffer.hpp"
#include "team/communicator.hpp"

namespace shardwork {

/// A variable all-to-all. Planned once, it can carry several arrays out, and answers back.
class AllToAll {
 public:
  /// Rows [boundaries[s], boundaries[s + 1]) go to shard s. They arrive in the order of their senders.
  AllToAll(Communicator& team, std::vector<i64> boundaries);

  i64 sent_rows() const { return outgoing_.back(); }
  i64 received_rows() const { return incoming_.back(); }
  /// Where each sender's rows start among those received.
  const std::vector<i64>& arrivals() const { return incoming_; }
  /// Where the rows for each shard start among those sent.
  const std::vector<i64>& departures() const { return outgoing_; }

  template <class T>
  Buffer<T> send(const T* rows, i64 columns = 1) const {
    Buffer<T> received(team_.device(), received_rows() * columns);
    transfer(rows, outgoing_, received.data(), incoming_, columns * static_cast<i64>(sizeof(T)));
    return received;
  }

  /// Returns one answer for each received row to where that row came from.
  template <class T>
  Buffer<T> reply(const T* answers) const {
    Buffer<T> received(team_.device(), sent_rows());
    transfer(answers, incoming_, received.data(), outgoing_, sizeof(T));
    return received;
  }

 private:
  void transfer(const void* from, const std::vector<i64>& from_starts, void* to,
                const std::vector<i64>& to_starts, i64 row_bytes) const;

  Communicator& team_;
  std::vector<i64> outgoing_;
  std::vector<i64> incoming_;
};

/// Sends `mine` to every shard. Shard s's values land at all[starts[s]].
template <class T>
void all_gather_into(Communicator& team, const T* mine, const std::vector<i64>& starts, T* all) {
  const auto bytes_of = [&](int shard) {
    return (starts[shard + 1] - starts[shard]) * static_cast<i64>(sizeof(T));
  };
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int shard = 0; shard < team.size(); ++shard) {
    sends.push_back({shard, mine, bytes_of(team.rank())});
    receives.push_back({shard, all + starts[shard], bytes_of(shard)});
  }
  team.exchange(sends, receives);
}

/// Every shard's values, in shard order.
template <class T>
Buffer<T> all_gather(Communicator& team, const T* mine, i64 count) {
  const std::vector<i64> starts = team.offsets(count);
  Buffer<T> all(team.device(), starts.back());
  all_gather_into(team, mine, starts, all.data());
  return all;
}

/// The starts of `shards` nearly equal parts of [0, total), and then `total`.
std::vector<i64> even_boundaries(i64 total, int shards);

}  // namespace shardwork
