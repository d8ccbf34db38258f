// Each voxel's mean row, scaled to length 1.
#include <cmath>

#include "device/launch.hpp"
#include "voxels/operations/reduction.hpp"

namespace shardwork::voxels {
namespace {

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

}  // namespace

Slice find_directions(ValuePasses& passes) {
  Slice means = find_means(passes);
  for_each(passes.device(), means.rows, ScaleToLengthOne{means.columns, static_cast<double*>(means.data)});
  return means;
}

}  // namespace shardwork::voxels
