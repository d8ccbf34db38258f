// The point nearest each centroid. One pass finds the least distance, and another the first row that has it.
#include "voxels/operations/reduction.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct Nearest {
  const double* centroids;
  u64* distances;  // the bits of their squares, which order as they do
  u64* rows;
};

template <bool IsSecondPass>
struct OfferPoint {
  Arrivals from;
  Nearest nearest;

  SW_HD void operator()(i64 point) const {
    const i64 voxel = from.voxel_of(point);
    if (voxel < 0) return;
    double square = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double offset = from.values[(3 * point) + axis] - nearest.centroids[(3 * voxel) + axis];
      square += offset * offset;
    }
    if constexpr (IsSecondPass) {
      if (bits_as<u64>(square) == nearest.distances[voxel])
        atomic_min(nearest.rows + voxel, from.rows[point]);
    } else {
      atomic_min(nearest.distances + voxel, bits_as<u64>(square));
    }
  }
};

void write_representatives(ValuePasses& passes, Range window, i64* rows) {
  Device& device = passes.device();
  const Buffer<double> centroids(device, 3 * window.size());
  write_means(passes, window, centroids.data());
  const Buffer<u64> distances = filled(device, window.size(), ~u64{0});
  for_each(device, window.size(), Fill<i64>{-1, rows});
  const Nearest nearest{centroids.data(), distances.data(), reinterpret_cast<u64*>(rows)};
  passes.run(window,
             [&](const Arrivals& from) { for_each(device, from.count, OfferPoint<false>{from, nearest}); });
  passes.run(window,
             [&](const Arrivals& from) { for_each(device, from.count, OfferPoint<true>{from, nearest}); });
}

}  // namespace

ShardedArray voxel_representatives(const VoxelGrid& grid, const Source& points, const Source& batch) {
  return grid.state().collect_slices([&](Communicator& team, const GridPart& part) {
    ValuePasses passes(team, part, points, points, batch, {.rows = true});
    return passes.fill_by_windows<i64>(
        1, bytes_to_add(3) + (3 * i64{sizeof(double)}),
        [&](Range window, i64* rows) { write_representatives(passes, window, rows); });
  });
}

}  // namespace shardwork
