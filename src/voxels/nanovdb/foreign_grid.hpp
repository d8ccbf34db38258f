// The active voxels of a grid that another program wrote, whatever its values are. Offsets are followed,
// within the file and no more often than it has nodes.
#pragma once

#include <vector>

#include "voxels/nanovdb/grid_bytes.hpp"
#include "voxels/nanovdb/summary.hpp"
#include "voxels/sites.hpp"

namespace shardwork::voxels {

class ForeignGrid {
 public:
  explicit ForeignGrid(const GridBytes& bytes);

  /// With those that active tiles stand for.
  i64 leaves() const { return starts_.back(); }
  const Bounds& bounds() const { return bounds_; }
  std::vector<LeafRecord> read(Range leaves) const;

 private:
  /// A leaf in the file, or an active tile of one leaf or of one lower node.
  struct Piece {
    Coord origin;
    i64 leaf_at;  ///< -1 for a tile
  };

  template <class Node, class Visit>
  void for_each_entry(i64 node_at, const Visit& visit);
  void read_upper(i64 node_at, Coord origin);
  void read_lower(i64 node_at, Coord origin);
  void add(Piece piece, i32 side);
  i64 follow(i64 from, i64 offset, i64 least_bytes);

  const GridBytes& bytes_;
  i64 statistics_bytes_ = 0;
  i64 entry_bytes_ = 0;
  i64 unvisited_bytes_;
  std::vector<Piece> pieces_;
  std::vector<i64> starts_{0};
  Bounds bounds_ = Bounds::identity();
};

}  // namespace shardwork::voxels
