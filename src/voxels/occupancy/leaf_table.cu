#include "voxels/occupancy/leaf_table.hpp"

#include <algorithm>
#include <bit>

#include "device/algorithms/algorithms.hpp"
#include "device/launch.hpp"

namespace shardwork::voxels {
namespace {

i64 hash_slots_for(i64 hashed) { return static_cast<i64>(std::bit_ceil(static_cast<u64>(2 * hashed))); }

// A slot in the box is in use if it has children, and a hash slot if it has a key.
struct ListUsedSlots {
  using Value = Sum;
  LeafTableView table;
  WordPair* keys;

  SW_HD Range items(i64 slot) const {
    return slot < table.box.slots() ? Range{slot * lower_words, (slot + 1) * lower_words} : Range{};
  }
  SW_HD Sum load(i64 word) const { return {children_of(table.words[word])}; }
  SW_HD void store(i64 slot, Sum children) const {
    const i64 hash_slot = slot - table.box.slots();
    if (hash_slot < 0 ? children.total == 0 : table.hash_keys[hash_slot].first == 0) return;
    keys[atomic_add(&table.status->lowers, 1)] = lower_key(table.origin_of(static_cast<i32>(slot)));
  }
};

struct NumberNode {
  LeafTableView table;
  const WordPair* keys;
  u32* node_numbers;

  SW_HD void operator()(i64 lower) const {
    node_numbers[table.hashed_slot_of<true>(lower_origin(keys[lower]))] = static_cast<u32>(lower);
  }
};

template <bool Insert>
SW_HD u64* table_word(const LeafTableView& table, const WordPair* keys, i64 word) {
  return table.word_at(table.slot_of<Insert>(lower_origin(keys[word / lower_words])),
                       word % lower_words * 32);
}

struct CopyChildren {
  LeafTableView table;
  const WordPair* keys;
  u64* words;

  SW_HD void operator()(i64 word) const { words[word] = *table_word<false>(table, keys, word); }
};

template <bool Insert>
struct AdoptWords {
  LeafTableView table;
  const WordPair* keys;
  const u64* words;

  SW_HD void operator()(i64 word) const {
    if (children_of(words[word]) != 0) *table_word<Insert>(table, keys, word) = words[word];
  }
};

template <bool Insert>
void adopt(const LeafTableView& table, const Topology& topology) {
  for_each(topology.device(), topology.word_count(),
           AdoptWords<Insert>{table, topology.lower_keys.data(), topology.words.data()});
}

DenseBox box_around(const Topology& topology) {
  std::vector<Coord> origins;
  for (const WordPair key : topology.lower_keys.to_vector()) origins.push_back(lower_origin(key));
  return DenseBox::around(origins, 8 * topology.lowers());
}

}  // namespace

DenseBox DenseBox::around(std::span<const Coord> voxels, i64 most_nodes) {
  if (voxels.empty()) return {};
  Coord low = voxels.front();
  Coord high = low;
  for (const Coord voxel : voxels) {
    low = {std::min(low.x, voxel.x), std::min(low.y, voxel.y), std::min(low.z, voxel.z)};
    high = {std::max(high.x, voxel.x), std::max(high.y, voxel.y), std::max(high.z, voxel.z)};
  }
  const auto side = [](i32 from, i32 to) {
    return static_cast<u32>((to >> lower_shift) - (from >> lower_shift) + 1);
  };
  const Triple<u32> size{side(low.x, high.x), side(low.y, high.y), side(low.z, high.z)};
  if (i128{size.x} * size.y * size.z > std::min(most_nodes, LeafTable::most_hashed)) return {};
  return {{low.x >> lower_shift, low.y >> lower_shift, low.z >> lower_shift}, size};
}

LeafTable::LeafTable(Device& device, i64 hashed) {
  if (hashed > most_hashed) refuse_node_count();
  hash_keys_ = Buffer<WordPair>::zeroed(device, hash_slots_for(hashed));
  status_ = Buffer<TableStatus>::zeroed(device, 1);
}

LeafTable::LeafTable(Device& device, DenseBox box, i64 hashed) : LeafTable(device, hashed) {
  box_ = box;
  own_words_ = Buffer<u64>::zeroed(device, (box.slots() + hash_keys_.size()) * lower_words);
  words_ = own_words_.data();
}

i64 LeafTable::bytes_for(DenseBox box, i64 hashed) {
  return (box.slots() + hash_slots_for(hashed)) * (lower_word_bytes + i64{sizeof(WordPair)});
}

// All nodes share the words of one.
LeafTable LeafTable::for_keys(Device& device, i64 hashed) {
  LeafTable table(device, hashed);
  table.node_numbers_ = Buffer<u32>::zeroed(device, table.hash_keys_.size());
  table.own_words_ = Buffer<u64>::zeroed(device, lower_words);
  table.words_ = table.own_words_.data();
  return table;
}

LeafTable LeafTable::of(const Topology& topology, i64 most_bytes) {
  Device& device = topology.device();
  const i64 lowers = topology.lowers();
  if (lowers * lower_word_bytes < most_bytes) {
    const DenseBox box = box_around(topology);
    const i64 hashed = box.slots() > 0 ? 0 : 2 * lowers;
    if (bytes_for(box, hashed) <= most_bytes) {
      LeafTable table(device, box, hashed);
      adopt<true>(table.view(), topology);
      return table;
    }
  }
  LeafTable table(device, lowers);
  auto numbers = Buffer<u32>::zeroed(device, table.hash_keys_.size());
  for_each(device, lowers, NumberNode{table.view(), topology.lower_keys.data(), numbers.data()});
  table.node_numbers_ = std::move(numbers);
  table.words_ = topology.words.data();
  return table;
}

LeafTable::Contents LeafTable::list_nodes() const {
  Device& device = status_.device();
  const Buffer<WordPair> used(device, box_.slots() + hash_keys_.size());
  device.zero(&status_.data()->lowers, sizeof(u64));
  reduce_segments(device, used.size(), ListUsedSlots{view(), used.data()});
  const TableStatus status = status_.read(0);
  Buffer<WordPair> keys(device, static_cast<i64>(status.lowers));
  device.copy_in(keys.data(), used.data(), device.location(), keys.bytes());
  sort_wide_keys(device, keys.data(), keys.size());
  return {status, std::move(keys)};
}

Topology LeafTable::number_leaves(Buffer<WordPair> lower_keys) const {
  Topology topology(std::move(lower_keys));
  for_each(topology.device(), topology.word_count(),
           CopyChildren{view(), topology.lower_keys.data(), topology.words.data()});
  topology.number_leaves();
  adopt<false>(view(), topology);
  return topology;
}

}  // namespace shardwork::voxels
