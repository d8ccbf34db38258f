// Connects each of a shard's slots with the one place where that vertex is kept, on whichever shard. Values
// can then be pushed there and pulled back, and each distinct vertex travels once.
#pragma once

#include <optional>

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "graph/build/id_table.hpp"
#include "team/exchange/collectives.hpp"
#include "team/exchange/splitters.hpp"

namespace shardwork::graph {

enum class Combine : u8 { add, min };

template <Combine How>
struct CombineAtHome {
  const u64* values;
  const u32* homes;
  u64* owned;

  SW_HD void operator()(i64 index) const {
    if constexpr (How == Combine::min) {
      atomic_min(owned + homes[index], values[index]);
    } else if (values[index] != 0) {
      atomic_add(owned + homes[index], values[index]);
    }
  }
};

/// All calls are collective.
class Rendezvous {
 public:
  /// Deals out ranges of labels. `labels` goes in as the label of each slot, and comes out as the distinct
  /// labels that this shard owns: ascending, and sortable().
  static Rendezvous of_labels(Communicator& team, Buffer<u64>& labels);
  /// For the vertex number of each slot, given each shard's first row.
  static Rendezvous of_vertices(Communicator& team, Buffer<u64> vertices, const std::vector<i64>& shard_rows);

  i64 slots() const { return plan_ ? order_.size() : homes_.size(); }

  /// The owner's value for each slot.
  Buffer<u64> pull(const u64* owned) const;

  /// Combines each slot's value into the owner's.
  template <Combine How>
  void push(const u64* values, u64* owned) const {
    Buffer<u64> arrived;
    if (plan_) arrived = plan_->send(gather_rows(*device_, values, order_.data(), order_.size()).data());
    for_each(*device_, homes_.size(),
             CombineAtHome<How>{plan_ ? arrived.data() : values, homes_.data(), owned});
  }

 private:
  explicit Rendezvous(Device& device) : device_(&device) {}
  Buffer<u64> send_sorted(Communicator& team, const Buffer<u64>& sorted, const Splitters& splitters);

  Device* device_;
  Buffer<u32> order_;             // the slots as they are sent
  std::optional<AllToAll> plan_;  // none with one shard, where slots arrive as they are
  Buffer<u32> homes_;             // for each arrival, its place among the owned
};

/// A list of vertex numbers, with repeats, and the way to their owners.
struct Halo {
  Buffer<u32> slots;  ///< for each entry of the list
  Rendezvous owners;

  /// Collective.
  static Halo of(Communicator& team, const IdBatch& vertices, const std::vector<i64>& shard_rows);

  /// The owner's value for each entry of the list.
  Buffer<u64> read(const u64* owned) const {
    return gather_rows(slots.device(), owners.pull(owned).data(), slots.data(), slots.size());
  }
};

/// The splitters that give each shard its rows.
inline Splitters row_splitters(const std::vector<i64>& shard_rows) {
  return {shard_rows.begin() + 1, shard_rows.end() - 1};
}

}  // namespace shardwork::graph
