// Finds a voxel's leaf. Each lower node has a slot of child words. Slots in a dense box over the bulk of
// the cloud are found by arithmetic, which saves each point a random read; all others through a hash table.
// A slot takes 1 KiB, used or not. A compact table, for small budgets, has only keys, and borrows its words.
#pragma once

#include <span>

#include "device/algorithms/atomics.hpp"
#include "voxels/occupancy/topology.hpp"

namespace shardwork::voxels {

inline constexpr i32 no_slot = -1;

/// A box of lower nodes.
struct DenseBox {
  Coord first{};
  Triple<u32> size{};

  /// The box around these voxels, or an empty one if that has more than `most_nodes`.
  static DenseBox around(std::span<const Coord> voxels, i64 most_nodes);

  SW_HD i32 slots() const { return static_cast<i32>(size.x * size.y * size.z); }

  SW_HD i32 slot_of(Coord voxel) const {
    const auto x = static_cast<u32>((voxel.x >> lower_shift) - first.x);
    const auto y = static_cast<u32>((voxel.y >> lower_shift) - first.y);
    const auto z = static_cast<u32>((voxel.z >> lower_shift) - first.z);
    const int inside =
        static_cast<int>(x < size.x) & static_cast<int>(y < size.y) & static_cast<int>(z < size.z);
    return inside != 0 ? static_cast<i32>((((x * size.y) + y) * size.z) + z) : no_slot;
  }
};

struct TableStatus {
  u64 hashed;        ///< lower nodes in the hash table
  u64 inverted_bad;  ///< ~row of the first point that has no voxel, or 0
  u64 skipped;
  u64 lowers;  ///< in use, once listed
};

struct LeafTableView {
  DenseBox box;
  u32 hash_slots;  // a power of two
  WordPair* hash_keys;
  const u32* node_numbers;  // for each hash slot of a compact table, whose words it has; else null
  u64* words;
  TableStatus* status;

  SW_HD bool is_overfull(u64 hashed) const { return hashed > hash_slots / 2; }
  /// A pass that inserts may stop once this is true, since it will be run again.
  SW_HD bool seems_overfull() const { return is_overfull(peek(&status->hashed)); }
  SW_HD u64* word_at(i32 slot, u32 child) const { return words + (i64{slot} * lower_words) + (child / 32); }

  /// With Insert, no_slot means that the table is overfull.
  template <bool Insert>
  SW_HD i32 slot_of(Coord voxel) const {
    const i32 slot = box.slot_of(voxel);
    return slot != no_slot ? slot : hashed_slot_of<Insert>(voxel);
  }

  // A key is too wide for one atomic, so its halves are claimed in turn. Whoever matches the first half
  // goes on to the second, so no slot stays half claimed and nobody waits.
  template <bool Insert>
  SW_HD i32 hashed_slot_of(Coord voxel) const {
    const WordPair key{(field(voxel.x) << 32 | field(voxel.y)) + 1, field(voxel.z) + 1};
    const u64 hash = mix_bits(key.first + (key.second * 0x9e3779b97f4a7c15));
    for (u32 probe = 0; probe < hash_slots; ++probe) {
      const u32 slot = (static_cast<u32>(hash) + probe) & (hash_slots - 1);
      WordPair seen = peek(hash_keys + slot);
      if constexpr (Insert) {
        const bool unclaimed = seen.first == 0 || (seen.first == key.first && seen.second == 0);
        if ((unclaimed || probe % 16 == 15) && is_overfull(atomic_load(&status->hashed))) break;
        if (unclaimed) seen = claim(hash_keys + slot, key);
      }
      if (seen == key)
        return node_numbers == nullptr ? box.slots() + static_cast<i32>(slot)
                                       : static_cast<i32>(node_numbers[slot]);
      if (seen.first == 0) break;
    }
    return no_slot;
  }

  /// A voxel in the slot's lower node.
  SW_HD Coord origin_of(i32 slot) const {
    const auto origin = [](u64 x, u64 y, u64 z) {
      return Coord{static_cast<i32>(x << lower_shift), static_cast<i32>(y << lower_shift),
                   static_cast<i32>(z << lower_shift)};
    };
    if (slot >= box.slots()) {
      const WordPair key = hash_keys[slot - box.slots()];
      return origin((key.first - 1) >> 32, key.first - 1, key.second - 1);
    }
    const u32 node = slot;
    return origin(box.first.x + (node / box.size.z / box.size.y),
                  box.first.y + (node / box.size.z % box.size.y), box.first.z + (node % box.size.z));
  }

 private:
  SW_HD static u64 field(i32 index) { return static_cast<u32>(index) >> lower_shift; }

  SW_HD WordPair claim(WordPair* slot, WordPair key) const {
    const u64 first = claim_if_zero(&slot->first, key.first);
    if (first != 0 && first != key.first) return {first, 0};
    const u64 second = claim_if_zero(&slot->second, key.second);
    if (second == 0) atomic_add(&status->hashed, 1);
    return {key.first, second == 0 ? key.second : second};
  }
};

class LeafTable {
 public:
  /// The most lower nodes that a hash table holds, so that slot numbers fit 32 bits.
  static constexpr i64 most_hashed = i64{1} << 28;

  /// Empty, and able to hold `hashed` lower nodes outside the box.
  LeafTable(Device& device, DenseBox box, i64 hashed);
  static i64 bytes_for(DenseBox box, i64 hashed);
  /// Empty and compact. It notes lower nodes, and forgets their leaves.
  static LeafTable for_keys(Device& device, i64 hashed);
  /// Finds the leaves of a topology. It is compact, and uses the topology's own words, if it would otherwise
  /// take over `most_bytes`.
  static LeafTable of(const Topology& topology, i64 most_bytes);

  LeafTableView view() const {
    return {
        box_,          static_cast<u32>(hash_keys_.size()), hash_keys_.data(), node_numbers_.data(), words_,
        status_.data()};
  }
  i64 bytes() const { return own_words_.bytes() + hash_keys_.bytes() + node_numbers_.bytes(); }

  struct Contents {
    TableStatus status;
    Buffer<WordPair> lower_keys;  ///< ascending
  };
  /// It waits for the device.
  Contents list_nodes() const;
  /// Numbers the marked leaves in NanoVDB's order, here and in the result.
  Topology number_leaves(Buffer<WordPair> lower_keys) const;

 private:
  LeafTable(Device& device, i64 hashed);

  DenseBox box_;
  Buffer<WordPair> hash_keys_;
  Buffer<TableStatus> status_;
  Buffer<u32> node_numbers_;
  Buffer<u64> own_words_;
  u64* words_ = nullptr;
};

[[noreturn]] inline void refuse_node_count() {
  throw InputError("the grid has too many nodes: use a larger voxel size");
}

}  // namespace shardwork::voxels
