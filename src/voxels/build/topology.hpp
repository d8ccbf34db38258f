// Which leaves exist, numbered in NanoVDB's order. At 1 KiB for a lower node of 33 KiB, every shard keeps it
// whole.
#pragma once

#include "device/buffer.hpp"
#include "team/communicator.hpp"
#include "voxels/rules.hpp"

namespace shardwork::voxels {

struct Topology {
  Buffer<WordPair> lower_keys;  ///< ascending
  Buffer<u64> words;            ///< lower_words for each lower node, and one more that holds the leaf count
  i64 leaves = 0;

  Topology() = default;
  /// `children` has lower_words masks for each key.
  Topology(Buffer<WordPair> keys, const Buffer<u32>& children);

  /// Collective. For `words` that hold each shard's children alone: joins those and numbers the leaves,
  /// `most` words at a time.
  void unite_and_number(Communicator& team, i64 most);

  Device& device() const { return words.device(); }
  i64 lowers() const { return lower_keys.size(); }
  i64 word_count() const { return lowers() * lower_words; }

  /// For each of these leaves: its lower node's number times lower_children, plus its offset there.
  Buffer<u64> list_leaves(Range wanted) const;
  /// The first lower node of each upper node, and then the number of lower nodes.
  Buffer<i64> find_upper_nodes() const;
  /// For each leaf here, its number in a topology that contains this one.
  Buffer<u32> numbers_in(const Topology& whole) const;
};

/// Collective: all shards' distinct keys, ascending.
Buffer<WordPair> unite_keys(Communicator& team, const Buffer<WordPair>& mine);
/// Collective: the union of all shards' topologies.
Topology unite(Communicator& team, const Topology& mine);

}  // namespace shardwork::voxels
