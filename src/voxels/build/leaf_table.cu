#include "voxels/build/leaf_table.hpp"

#include <algorithm>
#include <bit>

#include "device/algorithms/algorithms.hpp"
#include "device/launch.hpp"
#include "voxels/build/topology.hpp"

namespace shardwork::voxels {
namespace {

constexpr i64 most_slots = i64{1} << 29;  // of each kind, so that slot numbers fit 32 bits

struct ListUsedSlots {
  using Value = Sum;
  LeafTableView table;
  WordPair* keys;

  SW_HD static Range items(i64 slot) { return {slot * lower_words, (slot + 1) * lower_words}; }
  SW_HD Sum load(i64 word) const { return {children_of(table.words[word])}; }
  SW_HD void store(i64 slot, Sum children) const {
    if (children.total == 0) return;
    keys[atomic_add(&table.status->lowers, 1)] = lower_key(table.origin_of(static_cast<i32>(slot)));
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
  u32* children;

  SW_HD void operator()(i64 word) const {
    children[word] = children_of(*table_word<false>(table, keys, word));
  }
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

LeafTable empty_table_for(const Topology& topology) {
  std::vector<Coord> origins;
  for (const WordPair key : topology.lower_keys.to_vector()) origins.push_back(lower_origin(key));
  const Window window = Window::around(origins, 8 * topology.lowers());
  return {topology.device(), window, window.cells() > 0 ? 0 : 2 * topology.lowers()};
}

}  // namespace

Window Window::around(std::span<const Coord> voxels, i64 most_cells) {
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
  if (i128{size.x} * size.y * size.z > std::min(most_cells, most_slots)) return {};
  return {{low.x >> lower_shift, low.y >> lower_shift, low.z >> lower_shift}, size};
}

LeafTable::LeafTable(Device& device, Window window, i64 hashed) : window_(window) {
  if (2 * hashed > most_slots) throw InputError("the grid has too many nodes: use a larger voxel size");
  const auto hash_slots = static_cast<i64>(std::bit_ceil(static_cast<u64>(2 * hashed)));
  words_ = Buffer<u64>::zeroed(device, (window.cells() + hash_slots) * lower_words);
  hash_keys_ = Buffer<WordPair>::zeroed(device, hash_slots);
  status_ = Buffer<TableStatus>::zeroed(device, 1);
}

LeafTable::LeafTable(const Topology& topology) : LeafTable(empty_table_for(topology)) {
  adopt<true>(view(), topology);
}

Topology LeafTable::number_leaves() {
  Device& device = words_.device();
  const Buffer<WordPair> used(device, words_.size() / lower_words);
  reduce_segments(device, used.size(), ListUsedSlots{view(), used.data()});
  Buffer<WordPair> keys(device, static_cast<i64>(status().lowers));
  device.copy_in(keys.data(), used.data(), device.location(), keys.bytes());
  sort_wide_keys(device, keys.data(), keys.size());

  const Buffer<u32> children(device, keys.size() * lower_words);
  for_each(device, children.size(), CopyChildren{view(), keys.data(), children.data()});
  Topology topology(std::move(keys), children);
  adopt<false>(view(), topology);
  return topology;
}

}  // namespace shardwork::voxels
