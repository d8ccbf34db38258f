// A grid in the form that Shardwork writes, under inspection. No offset in it is followed: each must equal
// the one that the node counts imply.
#pragma once

#include <vector>

#include "voxels/nanovdb/grid_bytes.hpp"
#include "voxels/nanovdb/summary.hpp"

namespace shardwork::voxels {

class GridFile {
 public:
  /// Checks the headers, and that the file has the size they imply.
  explicit GridFile(const GridBytes& bytes);

  const GridInfo& info() const { return info_; }
  const nanovdb::Layout& layout() const { return layout_; }

  struct Branches {
    std::vector<WordPair> lower_keys;
    std::vector<u64> children;  ///< lower_words for each key, as a Topology takes them
  };
  /// Checks the root and all upper and lower nodes.
  Branches read_branches() const;

  struct Leaves {
    std::vector<i64> voxel_starts{0};  ///< the voxels before each leaf and after the last
    Bounds bounds = Bounds::identity();
  };
  /// Checks these leaves.
  Leaves read_leaves(const Branches& branches, Range leaves) const;
  /// The voxels (OnIndex) or points (Point) before a leaf, as the file has it; the leaf count gives them all.
  i64 first_value(i64 leaf) const;

 private:
  void require(bool holds, const char* otherwise) const { bytes_.require(holds, otherwise); }
  template <class T>
  T read(i64 offset) const {
    return bytes_.read<T>(offset);
  }
  i64 read_point_header();
  template <class Node, class Visit>
  void for_each_child(i64 node_at, i64& next_child_at, i64 child_bytes, i64 children_end,
                      const Visit& visit) const;
  void check_values(i64 leaf, const nanovdb::Leaf& head) const;
  i64 leaf_at(i64 leaf) const { return layout_.leaves_at + (leaf * layout_.leaf_bytes); }

  const GridBytes& bytes_;
  const nanovdb::Front& front_;
  GridInfo info_;
  nanovdb::Layout layout_;
};

}  // namespace shardwork::voxels
