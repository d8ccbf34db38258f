// Carries unsorted rows to the shards that own their keys, and answers back.
// Rows arrive by sender, and each sender's in their own order: that is, in global order.
#pragma once

#include "device/algorithms/select.hpp"
#include "team/exchange/collectives.hpp"
#include "team/exchange/splitters.hpp"

namespace shardwork {

template <class Key>
struct FindOwner {
  const Key* keys;
  const u64* splitters;
  int owners;
  u32* owner;
  i64* row;

  SW_HD void operator()(i64 index) const {
    owner[index] = owner_of(keys[index], splitters, owners);
    row[index] = index;
  }
};

class Route {
 public:
  /// The splitters are bounded: rows from the last key up go nowhere.
  template <class Key>
  Route(Communicator& team, const Key* keys, i64 count, const Splitters& splitters)
      : device_(team.device()), rows_(device_, count), plan_(team, group_by_owner(keys, splitters)) {}

  template <class T>
  Buffer<T> send(const T* rows, i64 columns = 1) const {
    const Buffer<T> grouped = gather_rows(device_, rows, rows_.data(), plan_.sent_rows(), columns);
    return plan_.send(grouped.data(), columns);
  }

  i64 received_rows() const { return plan_.received_rows(); }
  /// Where each sender's rows start among those received.
  const std::vector<i64>& arrivals() const { return plan_.arrivals(); }

  /// A part of `send`, which holds no more than one shard's rows: sends those for `to`, and receives
  /// `from`'s.
  template <class T>
  Buffer<T> send_to_one(Communicator& team, int to, int from, const T* rows, i64 columns) const {
    const std::vector<i64>& starts = plan_.departures();
    const Buffer<T> leaving =
        gather_rows(device_, rows, rows_.data() + starts[to], starts[to + 1] - starts[to], columns);
    Buffer<T> arriving(device_, (plan_.arrivals()[from + 1] - plan_.arrivals()[from]) * columns);
    const Send send{to, leaving.data(), leaving.bytes()};
    const Receive receive{from, arriving.data(), arriving.bytes()};
    team.exchange({&send, 1}, {&receive, 1});
    return arriving;
  }

  /// Writes to `out` the answer to each of this shard's rows, or `otherwise` if it went nowhere.
  template <class T>
  void reply(const T* answers, T otherwise, T* out) const {
    if (plan_.sent_rows() < rows_.size()) for_each(device_, rows_.size(), Fill<T>{otherwise, out});
    scatter(plan_.reply(answers), rows_.data(), out);
  }

 private:
  template <class Key>
  std::vector<i64> group_by_owner(const Key* keys, const Splitters& splitters) {
    const i64 count = rows_.size();
    const int shards = static_cast<int>(splitters.size());
    const auto limits = Buffer<u64>::copy_of(device_, splitters);
    const Buffer<u32> owners(device_, count);
    const Buffer<u32> sorted_owners(device_, count);
    const Buffer<i64> rows(device_, count);
    for_each(device_, count, FindOwner<Key>{keys, limits.data(), shards + 1, owners.data(), rows.data()});
    sort_pairs<u32, i64>(device_, {owners.data(), rows.data()}, {sorted_owners.data(), rows_.data()}, count,
                         bits_below(shards + 1));
    std::vector<i64> boundaries =
        find_boundaries(device_, sorted_owners.data(), count, bounded_splitters(shards, shards));
    boundaries.pop_back();
    return boundaries;
  }

  Device& device_;
  Buffer<i64> rows_;  // grouped by owner
  AllToAll plan_;
};

}  // namespace shardwork
