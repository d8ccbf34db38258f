#include "voxels/operations/reduction.hpp"

#include "device/message.hpp"

namespace shardwork::voxels {

ShardedArray run_reduction(const VoxelGrid& grid, const Source& points, const Source& values, Reduction rule,
                           Reduce& reduce) {
  return grid.state().collect_slices([&](Communicator& team, const GridPart& part) {
    if (!team.all_equal(rule)) throw InputError("the ranks were given different reductions");
    if (values.rows() != points.rows())
      throw InputError(
          message("there are ", points.rows(), " points but ", values.rows(), " rows of values"));
    PointInput input(team, points, part.quantizer());
    const i64 columns = greater<i64>(1, agree_on_format(team, values).columns);
    ShardInput value_input(team, values, share_of(team, points), Dtype::float64, columns);
    return reduce(team, part, input, value_input, columns);
  });
}

}  // namespace shardwork::voxels
