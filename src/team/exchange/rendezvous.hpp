// Connects each of a shard's slots with the one place where its key is kept, on whichever shard. Values can
// then be pushed there and pulled back.
#pragma once

#include <optional>

#include "device/algorithms/combine.hpp"
#include "device/algorithms/select.hpp"
#include "team/exchange/collectives.hpp"
#include "team/exchange/splitters.hpp"

namespace shardwork {

/// All calls are collective.
class Rendezvous {
 public:
  /// Deals out balanced ranges of keys, which differ in their low `bits` alone. `keys` goes in as the key of
  /// each slot, and comes out as the distinct keys that this shard owns, ascending. It saves a pass to say
  /// that no two slots of a shard share a key.
  static Rendezvous by_key(Communicator& team, Buffer<u64>& keys, int bits, bool slots_differ);
  /// For the global row of each slot. Shard s owns the rows [starts[s], starts[s + 1]).
  static Rendezvous by_row(Communicator& team, Buffer<u64> rows, const std::vector<i64>& starts);

  i64 slots() const { return plan_ ? order_.size() : homes_.size(); }

  /// The owner's value for each slot.
  template <class T>
  Buffer<T> pull(const T* owned) const {
    Buffer<T> answers = gather_rows(*device_, owned, homes_.data(), homes_.size());
    if (!plan_) return answers;
    answers = plan_->reply(answers.data());
    Buffer<T> values(*device_, order_.size());
    scatter(answers, order_.data(), values.data());
    return values;
  }

  /// Combines each slot's value into the owner's, by AtomicAdd, AtomicMin or AtomicMax.
  template <class T, class Combine>
  void push(const T* values, T* owned, Combine combine) const {
    Buffer<T> arrived;
    if (plan_) arrived = plan_->send(gather_rows(*device_, values, order_.data(), order_.size()).data());
    for_each(*device_, homes_.size(),
             CombineAt<T, Combine>{plan_ ? arrived.data() : values, homes_.data(), owned, combine});
  }

 private:
  explicit Rendezvous(Device& device) : device_(&device) {}
  Buffer<u64> send_sorted(Communicator& team, const Buffer<u64>& sorted, const Splitters& splitters);

  Device* device_;
  Buffer<u32> order_;             // the slots as they are sent
  std::optional<AllToAll> plan_;  // none with one shard, where slots arrive as they are
  Buffer<u32> homes_;             // for each arrival, its place among the owned
};

/// Sorts the keys on their low `bits`, and returns the index that each had.
Buffer<u32> sort_with_order(Buffer<u64>& keys, int bits);

/// The splitters that give shard s the rows [starts[s], starts[s + 1]).
inline Splitters row_splitters(const std::vector<i64>& starts) {
  return {starts.begin() + 1, starts.end() - 1};
}

}  // namespace shardwork
