// Ids that lie close together need no hash table: an id's slot is its rank in a bitmap of the ids that occur.
#pragma once

#include <optional>

#include "device/algorithms/selection.hpp"
#include "graph/build/edges.hpp"

namespace shardwork::graph {

class DenseIds {
 public:
  /// Nothing if this shard's ids are few, far apart, too many for the plan, or slow to read again.
  static std::optional<DenseIds> find(Communicator& team, EdgeReader& reader);

  i64 size() const { return size_; }
  /// With one shard and slots that are vertices, such a word is its edge's sort key.
  WordLayout layout() const { return {bits_below(size_)}; }
  /// For targets and sources in turn, a word of two slots for each edge.
  void write_words(const IdBatch& ends, u64* words) const;
  /// The id in each slot, ascending.
  Buffer<u64> take_ids() &&;

 private:
  DenseIds(Device& device, i64 least, i64 size, Selection present)
      : device_(&device), least_(least), size_(size), present_(std::move(present)) {}

  Device* device_;
  i64 least_;
  i64 size_;
  Selection present_;  // empty if all are
};

}  // namespace shardwork::graph
