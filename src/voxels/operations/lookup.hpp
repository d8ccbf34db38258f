// Brings points, batch by batch, to the shards that own their voxels. Look-ups and reductions stand on it.
#pragma once

#include <optional>

#include "voxels/leaf_finder.hpp"

namespace shardwork::voxels {

struct Delivery {
  Range sent;                  ///< the rows of this shard's input that went out
  Buffer<i64> voxels;          ///< for each point that arrived, its voxel's global number, or -1
  std::optional<Route> route;  ///< none with one shard: the points that arrived are those sent
};

class Lookup {
 public:
  /// Collective. The caller needs `scratch_per_row` further bytes for each row that it is sent.
  Lookup(Communicator& team, const GridPart& part, PointInput& input, i64 scratch_per_row = 0);

  /// The same on every shard.
  i64 rounds() const { return std::ssize(batches_); }
  /// Collective.
  Delivery deliver(i64 round);

 private:
  Communicator& team_;
  const GridPart& part_;
  PointInput& input_;
  LeafFinder finder_;
  std::vector<Range> batches_;
};

}  // namespace shardwork::voxels
