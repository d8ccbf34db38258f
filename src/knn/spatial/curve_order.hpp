// Orders rows of a few columns along a Hilbert curve, so that consecutive rows lie close together.
#pragma once

#include "device/buffer.hpp"
#include "knn/vectors/rows.hpp"

namespace shardwork::knn {

inline constexpr int leaf_points = 32;

/// The row at each place. Where more than a leaf's worth share a cell of the curve, they get a finer curve of
/// their own, so neither an outlier nor a tight cluster spoils the order. Equal rows ascend.
Buffer<u32> curve_order(Device& device, Shape shape, const float* rows, i64 count);

}  // namespace shardwork::knn
