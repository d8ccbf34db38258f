// The rows of a sharded array that a list on one shard refers to. Each distinct row has a slot, so its value
// travels once however often it is listed.
#pragma once

#include "device/algorithms/id_table.hpp"
#include "team/exchange/rendezvous.hpp"

namespace shardwork {

/// All calls are collective. Shard s owns the rows [starts[s], starts[s + 1]).
struct Halo {
  Buffer<u32> slots;  ///< for each entry of the list
  Rendezvous owners;

  static Halo of(Communicator& team, const IdBatch& rows, const std::vector<i64>& starts) {
    const i64 distinct = most_distinct(rows.count, starts);
    IdTable table(team.device(), rows.count, lesser(most_slots, 2 * distinct), distinct);
    Buffer<u32> slots(team.device(), rows.count);
    table.add(rows, slots.data());
    return {std::move(slots), Rendezvous::by_row(team, std::move(table).take_ids(), starts)};
  }

  /// What a halo of `count` entries can hold, with values of 8 bytes in transit and five more for each slot.
  static i64 most_bytes(Communicator& team, i64 count, const std::vector<i64>& starts) {
    const i64 distinct = most_distinct(count, starts);
    const i64 own_rows = starts[team.rank() + 1] - starts[team.rank()];
    const i64 arrivals = lesser(team.sum(distinct), team.size() * own_rows);
    return (4 * count) + (2 * IdTable::bytes_per_slot * distinct) + (12 * arrivals);
  }

  /// The owner's value for each entry of the list.
  template <class T>
  Buffer<T> read(const T* owned) const {
    return gather_rows(slots.device(), owners.pull(owned).data(), slots.data(), slots.size());
  }

  /// Combines each entry's value into the owner's. Combining `identity` must change nothing.
  template <class T, class Combine>
  void write(const T* values, T* owned, Combine combine, T identity) const {
    const Buffer<T> of_slots = filled(slots.device(), owners.slots(), identity);
    for_each(slots.device(), slots.size(),
             CombineAt<T, Combine>{values, slots.data(), of_slots.data(), combine});
    owners.push(of_slots.data(), owned, combine);
  }

 private:
  static i64 most_distinct(i64 count, const std::vector<i64>& starts) { return lesser(count, starts.back()); }
};

}  // namespace shardwork
