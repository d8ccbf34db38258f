#include "voxels/nanovdb/grid_file.hpp"

#include <algorithm>
#include <cmath>

#include "device/cpu/heartbeat.hpp"
#include "voxels/sites.hpp"

namespace shardwork::voxels {

i64 GridFile::read_point_header() {
  const auto blind = read<nanovdb::BlindHeader>(nanovdb::Layout::of(info_, 0).blind_at);
  const bool is_float =
      blind.data_type == nanovdb::float_triples && blind.value_bytes == sizeof(Triple<float>);
  const bool is_double =
      blind.data_type == nanovdb::double_triples && blind.value_bytes == sizeof(Triple<double>);
  require(is_float || is_double, "the grid's points are not float32 or float64 positions");
  require(blind.data_at == sizeof blind && blind.count >= 0 && blind.count <= bytes_.size(),
          "the file is damaged: its points lie outside it");
  info_.points = blind.count;
  return blind.value_bytes;
}

GridFile::GridFile(const GridBytes& bytes) : bytes_(bytes), front_(bytes.front()), info_(bytes.transform()) {
  const nanovdb::GridHeader& grid = front_.grid;
  const nanovdb::TreeHeader& tree = front_.tree;
  const auto* kind = std::ranges::find(nanovdb::kinds, grid.grid_type, &nanovdb::KindTraits::grid_type);
  require(kind != nanovdb::kinds.end(), "the file is damaged: its grid has an unknown type");
  info_.kind = static_cast<GridKind>(kind - nanovdb::kinds.begin());

  info_.leaves = tree.node_counts[0];
  info_.lower_nodes = tree.node_counts[1];
  info_.upper_nodes = tree.node_counts[2];
  const bool has_points = info_.kind == GridKind::points;
  require(grid.blind_count == (has_points ? 1 : 0), "the file is damaged: it counts other data channels");
  layout_ = nanovdb::Layout::of(info_, has_points ? read_point_header() : 0);
  const std::array<i64, 4> sections{layout_.leaves_at, layout_.lowers_at, layout_.uppers_at,
                                    nanovdb::root_at};
  require(layout_.bytes == bytes_.size() && grid.bytes == layout_.bytes &&
              front_.root.tile_count == info_.upper_nodes &&
              (!has_points || grid.blind_at == layout_.blind_at) &&
              std::ranges::equal(tree.nodes_at, sections,
                                 [](i64 at, i64 section) { return at == section - nanovdb::tree_at; }),
          "the file is damaged: its counts and offsets do not match its size");
}

template <class Node, class Visit>
void GridFile::for_each_child(i64 node_at, i64& next_child_at, i64 child_bytes, i64 children_end,
                              const Visit& visit) const {
  Heartbeat::beat_if_due();
  const i64 first_child_at = next_child_at;
  for (i64 word = 0; word < Node::children / 64; ++word) {
    require(read<u64>(node_at + Node::value_mask_at + (8 * word)) == 0,
            "the file is damaged: a node has an active tile");
    for (auto rest = read<u64>(node_at + Node::child_mask_at + (8 * word)); rest != 0; rest &= rest - 1) {
      const i64 child = (word * 64) + lowest_bit(rest);
      require(next_child_at < children_end &&
                  read<i64>(node_at + Node::table_at + (8 * child)) == next_child_at - node_at,
              "the file is damaged: a node's offset does not point to its child");
      visit(static_cast<u32>(child), next_child_at);
      next_child_at += child_bytes;
    }
  }
  require(next_child_at > first_child_at, "the file is damaged: a node has no children");
}

GridFile::Branches GridFile::read_branches() const {
  Branches branches;
  i64 next_lower_at = layout_.lowers_at;
  i64 next_leaf_at = layout_.leaves_at;
  for (i64 upper = 0; upper < info_.upper_nodes; ++upper) {
    const auto tile = read<nanovdb::RootTile>(layout_.tiles_at + (upper * i64{sizeof(nanovdb::RootTile)}));
    const i64 upper_at = layout_.uppers_at + (upper * nanovdb::upper_bytes);
    const Coord origin = nanovdb::origin_of_tile(tile.key);
    const u64 key = lower_key(origin).first;
    require(tile.child == upper_at - nanovdb::root_at && tile.key == nanovdb::tile_key(origin) &&
                (upper == 0 || branches.lower_keys.back().first < key),
            "the file is damaged: a root tile is out of order, or does not point to its node");
    for_each_child<nanovdb::Upper>(
        upper_at, next_lower_at, nanovdb::lower_bytes, layout_.leaves_at, [&](u32 lower, i64 lower_at) {
          branches.lower_keys.push_back({key, lower});
          const auto words = branches.children.insert(branches.children.end(), lower_words, 0);
          for_each_child<nanovdb::Lower>(
              lower_at, next_leaf_at, layout_.leaf_bytes, layout_.blind_at,
              [&](u32 leaf, i64 /*at*/) { words[leaf / 32] |= 1U << (leaf % 32); });
        });
  }
  require(next_lower_at == layout_.leaves_at && next_leaf_at == layout_.blind_at,
          "the file is damaged: a node has no parent");
  return branches;
}

i64 GridFile::first_value(i64 leaf) const {
  const i64 end = info_.kind == GridKind::points ? info_.points.value_or(0) : front_.tree.voxels;
  const u64 first = info_.kind == GridKind::points ? 0 : 1;
  const u64 value = leaf == info_.leaves ? end : read<nanovdb::Leaf>(leaf_at(leaf)).tail.first - first;
  require(end >= 0 && value <= static_cast<u64>(end) && (leaf > 0 || value == 0),
          "the file is damaged: a leaf's values lie outside it");
  return static_cast<i64>(value);
}

void GridFile::check_values(i64 leaf, const nanovdb::Leaf& head) const {
  const auto is_active = [&](int voxel) { return (head.mask.words[voxel / 64] >> (voxel % 64) & 1) != 0; };
  const i64 values_at = leaf_at(leaf) + i64{sizeof head};
  if (info_.kind == GridKind::density) {
    const auto values = read<std::array<float, leaf_voxels>>(values_at);
    for (int voxel = 0; voxel < leaf_voxels; ++voxel) {
      const float count = values[voxel];
      require(is_active(voxel) ? count >= 1 && count < 0x1p63F && count == std::floor(count) : count == 0,
              "the file is damaged: a density is no count of points");
    }
    return;
  }
  const i64 values = first_value(leaf + 1) - first_value(leaf);
  bool matches = values == head.mask.count() && head.tail.second == nanovdb::packed_voxel_counts(head.mask);
  if (info_.kind == GridKind::points) {
    const auto ends = read<std::array<u16, leaf_voxels>>(values_at);
    matches = values == ends.back() && head.tail.second == ends.back();
    for (int voxel = 0; voxel < leaf_voxels; ++voxel) {
      const int points = ends[voxel] - (voxel == 0 ? 0 : ends[voxel - 1]);
      matches = matches && (is_active(voxel) ? points > 0 : points == 0);
    }
  }
  require(matches, "the file is damaged: a leaf's offsets do not match its voxels");
}

GridFile::Leaves GridFile::read_leaves(const Branches& branches, Range leaves) const {
  Leaves found;
  i64 leaf = 0;
  for (std::size_t word = 0; word < branches.children.size() && leaf < leaves.end; ++word) {
    if (word % lower_words == 0) Heartbeat::beat_if_due();
    for (u64 rest = branches.children[word]; rest != 0; rest &= rest - 1, ++leaf) {
      if (!leaves.contains(leaf)) continue;
      const auto head = read<nanovdb::Leaf>(leaf_at(leaf));
      const WordPair key = branches.lower_keys[word / lower_words];
      require(lower_key(head.box.low) == key &&
                  offset_in_lower(head.box.low) == (word % lower_words * 32) + lowest_bit(rest) &&
                  head.mask.count() > 0,
              "the file is damaged: a leaf is empty, or not where its parent says");
      check_values(leaf, head);
      found.voxel_starts.push_back(found.voxel_starts.back() + head.mask.count());
      found.bounds.merge(Bounds::of(nanovdb::box_of(head.mask, Site{head.box.low, 0}.leaf().voxel)));
    }
  }
  return found;
}

}  // namespace shardwork::voxels
