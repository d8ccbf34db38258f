// Brings points, batch by batch, to the shards that own their voxels. Look-ups and reductions stand on it.
#pragma once

#include <optional>

#include "team/exchange/route.hpp"
#include "voxels/grid_part.hpp"
#include "voxels/point_router.hpp"

namespace shardwork::voxels {

struct Delivery {
  Range sent;                  ///< the rows of this shard's input that went out
  Buffer<i64> voxels;          ///< for each point that arrived, its voxel's global number, or -1
  std::optional<Route> route;  ///< none with one shard: the points that arrived are those sent
};

struct ValueDelivery {
  Buffer<i64> voxels;
  const double* values = nullptr;  ///< a row for each of `voxels`, valid until the next delivery
  Buffer<double> storage;
};

class Lookup {
 public:
  /// Collective. The caller needs `scratch_per_row` further bytes for each row of a batch.
  Lookup(Communicator& team, const GridPart& part, PointInput& input, i64 scratch_per_row = 0);

  /// The same on every shard.
  i64 rounds() const { return router_.rounds(); }
  /// Collective.
  Delivery deliver(i64 round);
  /// Collective. `values` is float64, with a row for each point, which travels with it.
  ValueDelivery deliver(i64 round, ShardInput& values, i64 columns);

 private:
  Communicator& team_;
  const GridPart& part_;
  PointRouter router_;
};

}  // namespace shardwork::voxels
