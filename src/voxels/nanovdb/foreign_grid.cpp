#include "voxels/nanovdb/foreign_grid.hpp"

#include <algorithm>

#include "device/cpu/heartbeat.hpp"
#include "device/message.hpp"

namespace shardwork::voxels {
namespace {

/// The sizes that decide where a node has its table.
struct ValueType {
  i64 bytes;
  i64 statistic_bytes;
};

ValueType value_type(const GridBytes& grid) {
  constexpr ValueType narrow{4, 4};  // or less, which the padding hides
  constexpr ValueType wide{8, 8};
  constexpr ValueType unknown{0, 0};
  // By NanoVDB's GridType: Float, Double, Int16, Int32, Int64, Vec3f, Vec3d, Mask, Half, UInt32, Boolean,
  // RGBA8, Fp4, Fp8, Fp16, FpN, Vec4f, Vec4d, four kinds of Index, PointIndex, Vec3u8, Vec3u16 and UInt8.
  constexpr std::array<ValueType, 27> types{{unknown, narrow, wide,   narrow,  narrow,  wide,   {12, 4},
                                             {24, 8}, narrow, narrow, narrow,  narrow,  narrow, narrow,
                                             narrow,  narrow, narrow, {16, 4}, {32, 8}, wide,   wide,
                                             wide,    wide,   wide,   narrow,  {6, 4},  narrow}};
  const u32 type = grid.front().grid.grid_type;
  if (type >= types.size() || types[type].bytes == 0)
    grid.refuse(message("grids of type ", type, " cannot be read"));
  return types[type];
}

}  // namespace

ForeignGrid::ForeignGrid(const GridBytes& bytes) : bytes_(bytes), unvisited_bytes_(bytes.size()) {
  bytes.require(bytes.front().grid.version >> 21 == nanovdb::major_version,
                "only version 32 of NanoVDB can be read");
  const auto [value, statistic] = value_type(bytes);
  statistics_bytes_ = round_up((2 * value) + (2 * statistic), nanovdb::alignment);
  entry_bytes_ = round_up(value, sizeof(i64));
  const i64 root_bytes =
      round_up(round_up(28, statistic) + (3 * value) + (2 * statistic), nanovdb::alignment);
  const i64 tile_bytes = round_up(round_up(20, statistic) + value, nanovdb::alignment);

  const i64 root_at = follow(nanovdb::tree_at, bytes.front().tree.nodes_at.back(), root_bytes);
  const u32 tiles = bytes.read<nanovdb::Root>(root_at).tile_count;
  for (i64 number = 0; number < tiles; ++number) {
    const auto tile = bytes.read<nanovdb::RootTile>(root_at + root_bytes + (number * tile_bytes));
    const bool is_active = static_cast<u32>(tile.constant.first) != 0;
    bytes.require(tile.child != 0 || !is_active,
                  "the grid has an active root tile, whose 4096^3 voxels are too many to list");
    if (tile.child != 0)
      read_upper(follow(root_at, tile.child, nanovdb::upper_bytes), nanovdb::origin_of_tile(tile.key));
  }
}

i64 ForeignGrid::follow(i64 from, i64 offset, i64 least_bytes) {
  unvisited_bytes_ -= least_bytes;
  bytes_.require(offset >= -from && offset <= bytes_.size() - from - least_bytes && unvisited_bytes_ >= 0,
                 "the file is damaged: a node's offset does not point to its child");
  return from + offset;
}

/// Calls visit(child, offset), with the offset 0 for an active tile.
template <class Node, class Visit>
void ForeignGrid::for_each_entry(i64 node_at, const Visit& visit) {
  Heartbeat::beat_if_due();
  const i64 table_at = node_at + Node::statistics_at + statistics_bytes_;
  for (i64 word = 0; word < Node::children / 64; ++word) {
    const auto children = bytes_.read<u64>(node_at + Node::child_mask_at + (8 * word));
    for (u64 rest = children | bytes_.read<u64>(node_at + Node::value_mask_at + (8 * word)); rest != 0;
         rest &= rest - 1) {
      const auto child = static_cast<u32>((word * 64) + lowest_bit(rest));
      const bool is_tile = (children >> (child % 64) & 1) == 0;
      const i64 offset = is_tile ? 0 : bytes_.read<i64>(table_at + (child * entry_bytes_));
      bytes_.require(is_tile || offset != 0, "the file is damaged: a node is its own child");
      visit(child, offset);
    }
  }
}

void ForeignGrid::read_upper(i64 node_at, Coord origin) {
  for_each_entry<nanovdb::Upper>(node_at, [&](u32 child, i64 offset) {
    const Coord corner = child_origin<5, lower_shift>(origin, child);
    if (offset == 0) return add({corner, -1}, 1 << lower_shift);
    read_lower(follow(node_at, offset, nanovdb::lower_bytes), corner);
  });
}

void ForeignGrid::read_lower(i64 node_at, Coord origin) {
  for_each_entry<nanovdb::Lower>(node_at, [&](u32 child, i64 offset) {
    add({child_origin<4, leaf_shift>(origin, child),
         offset == 0 ? -1 : follow(node_at, offset, offsetof(nanovdb::Leaf, tail))},
        1 << leaf_shift);
  });
}

void ForeignGrid::add(Piece piece, i32 side) {
  const Coord low = piece.origin;
  bounds_.merge({{low, {low.x + (side - 1), low.y + (side - 1), low.z + (side - 1)}}});
  pieces_.push_back(piece);
  starts_.push_back(starts_.back() + (i64{side} * side * side / leaf_voxels));
}

std::vector<LeafRecord> ForeignGrid::read(Range leaves) const {
  LeafMask full{};
  std::ranges::fill(full.words, ~u64{0});
  std::vector<LeafRecord> records;
  auto number = std::ranges::upper_bound(starts_, leaves.begin) - starts_.begin() - 1;
  for (i64 leaf = leaves.begin; leaf < leaves.end; ++leaf) {
    if (leaf == starts_[number + 1]) ++number;
    const Piece& piece = pieces_[number];
    records.push_back(
        {{child_origin<4, leaf_shift>(piece.origin, static_cast<u32>(leaf - starts_[number])), 0},
         piece.leaf_at < 0 ? full
                           : bytes_.read<LeafMask>(piece.leaf_at + i64{offsetof(nanovdb::Leaf, mask)})});
  }
  return records;
}

}  // namespace shardwork::voxels
