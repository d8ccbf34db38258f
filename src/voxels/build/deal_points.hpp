// Brings a Point grid's points to their windows of leaves, with as many passes for a thousand windows as for
// two. They wait in the grid itself, where their window's points will lie once they are sorted.
#pragma once

#include "voxels/build/plan.hpp"

namespace shardwork::voxels {

struct PointWindow {
  Range leaves;
  Range points;  ///< counted from the shard's first
};

/// Collective. `windows` cover the shard's leaves. Each gets its points in the order of the input.
template <class Place, class Point>
void deal_points(const Job& job, PointRouter& router, const std::vector<PointWindow>& windows, Point* stored);

}  // namespace shardwork::voxels
