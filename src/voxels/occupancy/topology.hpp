// Which leaves exist, numbered in NanoVDB's order. At 1 KiB for a lower node of 33 KiB, every shard keeps it
// whole.
#pragma once

#include "device/buffer.hpp"
#include "team/communicator.hpp"
#include "voxels/rules.hpp"

namespace shardwork::voxels {

inline constexpr i64 lower_word_bytes = lower_words * sizeof(u64);

struct Topology {
  /// So many words at a time keep their counts of leaves and of upper nodes in one integer.
  static constexpr i64 longest_piece = i64{1} << 29;

  Buffer<WordPair> lower_keys;  ///< ascending
  /// lower_words for each lower node, and one more that holds the leaf count. They are part of the result, so
  /// a GPU that has no room for them keeps them on the host.
  Buffer<u64> words;
  Buffer<i64> upper_starts;  ///< the first lower node of each upper node, and then the number of lower nodes
  i64 leaves = 0;
  i64 uppers = 0;

  Topology() = default;
  /// The caller writes the children into `words`, and then numbers the leaves.
  explicit Topology(Buffer<WordPair> keys);

  /// Writes the children of a topology whose lower nodes are all here.
  void copy_children(const Topology& part) const;
  /// Collective. Gives every shard the children of all, `piece_words` at a time.
  void unite_children(Communicator& team, i64 piece_words) const;
  void number_leaves(i64 piece_words = longest_piece);

  Device& device() const { return words.device(); }
  i64 lowers() const { return lower_keys.size(); }
  i64 word_count() const { return lowers() * lower_words; }
  /// Shards own equal, consecutive shares of the leaves, wherever these lie in the tree.
  Range owned_leaves(const Communicator& team) const { return even_share(leaves, team.rank(), team.size()); }

  /// For each of these leaves: its lower node's number times lower_children, plus its offset there.
  Buffer<u64> list_leaves(Range wanted) const;
  /// For each leaf here, its number in a topology that contains this one.
  Buffer<u32> numbers_in(const Topology& whole) const;
};

void check_leaf_count(i64 leaves);

/// Collective: all shards' distinct keys, ascending.
Buffer<WordPair> unite_keys(Communicator& team, const WordPair* mine, i64 count);

}  // namespace shardwork::voxels
