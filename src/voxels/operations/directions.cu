// Each voxel's mean row, scaled to length 1.
#include <cmath>

#include "device/launch.hpp"
#include "voxels/operations/reduction.hpp"

namespace shardwork {
namespace {

using namespace voxels;

// Dividing by the largest part first keeps the squares from overflowing, or from vanishing.
struct ScaleToLengthOne {
  i64 columns;
  double* rows;

  SW_HD void operator()(i64 voxel) const {
    double* row = rows + (voxel * columns);
    double largest = 0;
    bool has_gap = false;
    for (i64 column = 0; column < columns; ++column) {
      largest = greater(largest, fabs(row[column]));
      has_gap = has_gap || !is_finite(row[column]);
    }
    if (largest == 0 && !has_gap) return;
    double squares = 0;
    for (i64 column = 0; column < columns; ++column) {
      row[column] /= largest;
      squares += row[column] * row[column];
    }
    for (i64 column = 0; column < columns; ++column)
      row[column] = has_gap ? no_value() : row[column] / sqrt(squares);
  }
};

Slice find_directions(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values,
                      i64 columns) {
  Slice means = average(team, part, points, values, columns);
  for_each(team.device(), means.rows, ScaleToLengthOne{columns, static_cast<double*>(means.data)});
  return means;
}

}  // namespace

ShardedArray voxel_directions(const VoxelGrid& grid, const Source& points, const Source& values) {
  return run_reduction(grid, points, values, Reduction::direction, find_directions);
}

}  // namespace shardwork
