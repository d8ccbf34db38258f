// The NanoVDB 32.9 format, as far as our three grids use it. A grid is one little-endian buffer:
// header, tree, root and its tiles, upper nodes, lower nodes, leaves, and then any points.
#pragma once

#include <array>

#include "shardwork/voxels.hpp"
#include "voxels/rules.hpp"

namespace shardwork::voxels::nanovdb {

inline constexpr u64 old_magic = 0x304244566f6e614e;   // "NanoVDB0", once used for grids and files
inline constexpr u64 grid_magic = 0x314244566f6e614e;  // "NanoVDB1"
inline constexpr u64 file_magic = 0x324244566f6e614e;  // "NanoVDB2"
inline constexpr u32 major_version = 32;
inline constexpr u32 version = major_version << 21 | 9U << 10;
inline constexpr i64 alignment = 32;
inline constexpr u32 has_box = 2;  // a flag of grids and of nodes
inline constexpr u32 has_statistics = 4 | 8 | 16;
inline constexpr u32 is_breadth_first = 32;
inline constexpr u32 float_triples = 6;
inline constexpr u32 double_triples = 7;
inline constexpr i64 most_leaf_points = 65535;

/// An upper or lower node: box, flags, value mask, child mask, statistics, and a table of 8-byte child
/// offsets.
template <int Children>
struct Branch {
  static constexpr int children = Children;
  static constexpr i64 value_mask_at = 32;
  static constexpr i64 child_mask_at = value_mask_at + (Children / 8);
  static constexpr i64 statistics_at = child_mask_at + (Children / 8);
  static constexpr i64 table_at = statistics_at + 32;
  static constexpr i64 bytes = table_at + (i64{Children} * 8);
};
using Upper = Branch<upper_children>;
using Lower = Branch<lower_children>;
inline constexpr i64 upper_bytes = Upper::bytes;
inline constexpr i64 lower_bytes = Lower::bytes;
static_assert(upper_bytes == 270400 && lower_bytes == 33856);

/// Inclusive; an empty box has low above high.
struct Box {
  Coord low;
  Coord high;
};

struct alignas(16) Statistics {
  float least, most, mean, deviation;
};

struct alignas(16) BranchHead {
  Box box;
  u64 flags;
};

struct alignas(16) LeafBox {
  Coord low;
  Triple<u8> extent;  ///< high - low
  u8 flags;
};

/// All of an OnIndex leaf. In the other grids 512 values follow.
struct Leaf {
  LeafBox box;
  LeafMask mask;
  /// OnIndex: the first voxel's number, and 9-bit voxel counts up to each word.
  /// Point: the first point's number, and the count. Float: Statistics.
  WordPair tail;
};
static_assert(sizeof(Leaf) == 96);

SW_HD inline u64 packed_voxel_counts(const LeafMask& mask) {
  u64 packed = 0;
  u64 voxels = 0;
  for (int word = 0; word < LeafMask::size - 1; ++word) {
    voxels += count_bits(mask.words[word]);
    packed |= voxels << (9 * word);
  }
  return packed;
}

SW_HD inline LeafBox box_of(const LeafMask& mask, Coord origin) {
  u64 planes = 0;  // a bit for each x
  u64 square = 0;  // all planes laid over each other: a byte for each y
  for (int x = 0; x < LeafMask::size; ++x) {
    planes |= mask.words[x] != 0 ? 1U << x : 0;
    square |= mask.words[x];
  }
  if (planes == 0) return {origin, {}, 0};  // only if a source gave other points on replay
  u64 row = square | square >> 32;
  row |= row >> 16;
  row = (row | row >> 8) & 0xff;
  const Coord low{lowest_bit(planes), lowest_bit(square) / 8, lowest_bit(row)};
  return {{origin.x + low.x, origin.y + low.y, origin.z + low.z},
          {static_cast<u8>(highest_bit(planes) - low.x), static_cast<u8>((highest_bit(square) / 8) - low.y),
           static_cast<u8>(highest_bit(row) - low.z)},
          has_box};
}

/// `first_voxel` counts from 0.
SW_HD inline Leaf index_leaf(Coord origin, const LeafMask& mask, i64 first_voxel) {
  return {box_of(mask, origin), mask, {static_cast<u64>(1 + first_voxel), packed_voxel_counts(mask)}};
}

struct alignas(16) RootTile {
  u64 key;
  i64 child;  ///< from the root
  WordPair constant;
};

SW_HD inline u64 tile_key(Coord origin) {
  const auto field = [](i32 index) -> u64 { return static_cast<u32>(index) >> upper_shift; };
  return field(origin.x) << 42 | field(origin.y) << 21 | field(origin.z);
}

SW_HD inline Coord origin_of_tile(u64 key) {
  const auto index = [key](int shift) { return static_cast<i32>(key >> shift << upper_shift); };
  return {index(42), index(21), index(0)};
}

template <class T>
struct Transform {
  std::array<T, 9> matrix;
  std::array<T, 9> inverse;
  std::array<T, 3> translation;
  T taper;
};

struct GridHeader {
  u64 magic;
  u64 checksum;
  u32 version;
  u32 flags;
  u32 grid_index;
  u32 grid_count;
  i64 bytes;
  std::array<char, 256> name;
  Transform<float> single_transform;
  Transform<double> transform;
  std::array<double, 6> world_box;
  std::array<double, 3> voxel_size;
  u32 grid_class;
  u32 grid_type;
  i64 blind_at;
  u32 blind_count;
  u32 unused;
  i64 value_count;
  u64 padding;
};

struct TreeHeader {
  std::array<i64, 4> nodes_at;  ///< leaves, lower, upper and root, from the tree
  std::array<u32, 3> node_counts;
  std::array<u32, 3> tile_counts;
  i64 voxels;
};

struct Root {
  Box box;
  u32 tile_count;
  float background;
  Statistics statistics;
};

/// The start of a grid. The root goes on, with zeros, to its kind's size.
struct Front {
  GridHeader grid;
  TreeHeader tree;
  Root root;
};
inline constexpr i64 tree_at = 672;
inline constexpr i64 root_at = 736;
static_assert(offsetof(Front, tree) == tree_at && offsetof(Front, root) == root_at && sizeof(Root) == 48);

/// Describes the points that follow it.
struct BlindHeader {
  i64 data_at;  ///< from this header
  i64 count;
  u32 value_bytes;
  u32 semantic;
  u32 data_class;
  u32 data_type;
  std::array<char, 256> name;
};
static_assert(sizeof(BlindHeader) == 288);

/// A file is one or more segments: this, an entry and a name for each grid, and the grids.
struct SegmentHeader {
  u64 magic;
  u32 version;
  u16 grid_count;
  u16 codec;
};

struct FileEntry {
  i64 grid_bytes;
  i64 stored_bytes;
  u64 name_hash;
  i64 voxels;
  u32 grid_type;
  u32 grid_class;
  std::array<double, 6> world_box;
  Box box;
  std::array<double, 3> voxel_size;
  u32 name_bytes;
  std::array<u32, 4> node_counts;
  std::array<u32, 3> tile_counts;
  u16 grid_codec;
  u16 blind_count;
  u32 grid_version;
};
static_assert(sizeof(SegmentHeader) == 16 && sizeof(FileEntry) == 176);

struct KindTraits {
  const char* name;
  u32 grid_type;
  u32 grid_class;
  i64 root_bytes;
  i64 leaf_bytes;
};

/// By GridKind.
inline constexpr std::array<KindTraits, 3> kinds = {
    {{"index", 20, 8, 96, 96}, {"density", 1, 2, 64, 2144}, {"points", 23, 5, 96, 1120}}};

inline const KindTraits& traits_of(GridKind kind) { return kinds.at(static_cast<std::size_t>(kind)); }

/// Where each section starts.
struct Layout {
  i64 leaf_bytes = 0;
  i64 point_bytes = 0;  ///< 0 unless it is a Point grid
  i64 tiles_at = 0;
  i64 uppers_at = 0;
  i64 lowers_at = 0;
  i64 leaves_at = 0;
  i64 blind_at = 0;
  i64 points_at = 0;
  i64 points_end = 0;
  i64 bytes = 0;

  static Layout of(const GridInfo& info, i64 point_bytes) {
    Layout layout{traits_of(info.kind).leaf_bytes, point_bytes, root_at + traits_of(info.kind).root_bytes};
    layout.uppers_at = layout.tiles_at + (info.upper_nodes * i64{sizeof(RootTile)});
    layout.lowers_at = layout.uppers_at + (info.upper_nodes * upper_bytes);
    layout.leaves_at = layout.lowers_at + (info.lower_nodes * lower_bytes);
    layout.blind_at = layout.leaves_at + (info.leaves * layout.leaf_bytes);
    layout.points_at = layout.blind_at + (point_bytes > 0 ? i64{sizeof(BlindHeader)} : 0);
    layout.points_end = layout.points_at + (info.points.value_or(0) * point_bytes);
    layout.bytes = divide_up(layout.points_end, alignment) * alignment;
    return layout;
  }
};

}  // namespace shardwork::voxels::nanovdb
