// Chooses a voxel size by counting voxels. It comes down from a size that holds the whole cloud, since a size
// that is too small can take any amount of memory, and then bisects. Only exact counts steer it.
#include <algorithm>
#include <cmath>
#include <limits>

#include "device/algorithms/add_up.hpp"
#include "device/message.hpp"
#include "shardwork/voxels.hpp"
#include "team/team.hpp"
#include "voxels/occupancy/occupancy.hpp"

namespace shardwork {
namespace {

using namespace voxels;

constexpr int bisections = 8;
constexpr double tolerance = 1.01;
constexpr int most_halvings = 31;  // from twice the reach, after which indices would pass 2^30

template <class T>
struct FindReach {
  const Triple<T>* points;
  Triple<double> origin;
  u64* reach;  // the bits of a double that is not negative, which order as it does

  SW_HD void operator()(i64 index) const {
    const Triple<T> point = points[index];
    if (!is_finite(point)) return;
    const double farthest =
        greater(fabs(point.x - origin.x), greater(fabs(point.y - origin.y), fabs(point.z - origin.z)));
    atomic_max(reach, bits_as<u64>(farthest));
  }
};

// The largest distance from the origin along an axis.
double find_reach(Communicator& team, PointInput& input) {
  const auto reach = Buffer<u64>::zeroed(team.device(), 1);
  for (const Range rows : input.batches()) {
    team.report("measuring the cloud", static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    const PointBatch batch = input.batch(rows);
    batch.with_points([&]<class T>(const Triple<T>* points) {
      for_each(team.device(), rows.size(), FindReach<T>{points, batch.quantizer.origin, reach.data()});
    });
  }
  return bits_as<double>(team.max(reach.read(0)));
}

struct Trial {
  double size;
  double points_per_voxel;
};

Trial try_size(Communicator& team, PointInput& input, const VoxelOptions& options, double size) {
  input.set_quantizer(make_quantizer({size, size, size}, options.origin));
  TouchedLeaves touched = find_leaves(team, input, {.skip_invalid = options.skip_invalid});
  const Job job(team, input, touched, GridKind::index, false);
  const i64 points = input.total_rows() - job.skipped;
  Topology topology;
  u64 owned_voxels = 0;
  Occupancy(job, std::move(touched), topology)
      .for_each_window([&](Range window, const Buffer<LeafMask>& masks) {
        owned_voxels += add_up(team.device(), window.size(), CountVoxels{masks.data()});
      });
  const i64 voxel_count = team.sum(static_cast<i64>(owned_voxels));
  if (voxel_count == 0) throw InputError("there are no points to choose a voxel size for");
  return {size, static_cast<double>(points) / static_cast<double>(voxel_count)};
}

double search(Communicator& team, const Source& points, double wanted, const VoxelOptions& options) {
  if (!(wanted >= 1) || !std::isfinite(wanted))
    throw InputError(message("points per voxel must be at least 1, not ", wanted));
  PointInput input(team, points, make_quantizer({1, 1, 1}, options.origin));
  if (!team.all_equal(wanted) || !team.all_equal(options.origin))
    throw InputError("the ranks were given different densities or origins");
  if (input.dtype() == Dtype::int32)
    throw InputError("int32 points are voxel coordinates already, whatever the size");
  input.keep_if_room();
  int exponent = 0;
  std::frexp(find_reach(team, input), &exponent);

  Trial fine = try_size(team, input, options, std::ldexp(1, exponent + 1));
  Trial coarse = fine;
  for (int halvings = 0; fine.points_per_voxel > wanted * tolerance;) {
    if (halvings == most_halvings) {
      throw InputError(message("no voxel size gives ", wanted, " points per voxel: at size ", fine.size,
                               " there are still ", fine.points_per_voxel,
                               ", as points repeat or lie far from the origin"));
    }
    // A halving gives about eight times the voxels at most, so this many cannot overshoot by much.
    const int steps = std::clamp(std::ilogb(fine.points_per_voxel / wanted) / 3, 1, most_halvings - halvings);
    halvings += steps;
    coarse = fine;
    fine = try_size(team, input, options, std::ldexp(fine.size, -steps));
  }
  for (int step = 0; step < bisections && fine.size < coarse.size; ++step) {
    const Trial middle = try_size(team, input, options, (fine.size + coarse.size) / 2);
    if (middle.points_per_voxel > wanted * (fine.points_per_voxel >= wanted ? tolerance : 1)) {
      coarse = middle;
    } else {
      fine = middle;
    }
  }
  return coarse.points_per_voxel - wanted < wanted - fine.points_per_voxel ? coarse.size : fine.size;
}

}  // namespace

double choose_voxel_size(const Source& points, double points_per_voxel, const VoxelOptions& options) {
  Team team(options.execution, points);
  return team.collect([&](Communicator& shard) { return search(shard, points, points_per_voxel, options); })
      .front();
}

}  // namespace shardwork
