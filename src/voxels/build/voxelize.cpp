// Builds a grid, for one shard of N: find the leaves, deal them out, find their voxels, write the nodes.
#include "voxels/build/occupancy.hpp"
#include "voxels/build/replay.hpp"
#include "voxels/nanovdb/nodes.hpp"
#include "voxels/operations/queries.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct Settings {
  std::array<double, 3> voxel_size;
  std::array<double, 3> origin;
  GridKind grid;
  bool operator==(const Settings&) const = default;
};

void check_options(Communicator& team, const VoxelOptions& options) {
  if (static_cast<std::size_t>(options.grid) >= nanovdb::kinds.size()) throw InputError("unknown grid kind");
  const Settings mine{options.voxel_size, options.origin, options.grid};
  if (!team.all_equal(mine)) {
    throw InputError("the ranks were given different voxel sizes, origins or grid kinds");
  }
}

PointInput checked_input(Communicator& team, const Source& points, const VoxelOptions& options) {
  PointInput input(team, points, make_quantizer(options.voxel_size, options.origin));
  check_options(team, options);
  if (options.grid == GridKind::points && input.dtype() == Dtype::int32) {
    throw InputError("a Point grid holds float32 or float64 positions, not int32 voxel coordinates");
  }
  return input;
}

GridPart build_part(Communicator& team, PointInput input, const VoxelOptions& options) {
  input.keep_if_room();
  TouchedLeaves touched = find_leaves(team, input, options.skip_invalid);
  const i64 skipped = team.sum(touched.skipped);
  // A Point grid gets its masks from the sorted points.
  auto [topology, masks] = options.grid == GridKind::points ? Occupancy{unite(team, touched.topology), {}}
                                                            : find_voxels(team, input, std::move(touched));
  GridPart part;
  part.topology = std::move(topology);
  const Buffer<i64> upper_starts = part.describe(team, options, input.total_rows(), skipped);

  if (options.grid == GridKind::points) {
    masks = place_points(team, part, input);
  } else {
    part.allocate(team, 0);
  }
  part.voxel_starts = count_voxels(masks);
  part.number_voxels(team);

  team.report("writing nodes", 0);
  const LeafRun all{part.leaves, part.leaves_view()};
  write_leaves(part, all, part.voxels.begin, masks);
  masks = {};
  const Buffer<Tally> tallies = blank_tallies(part);
  if (options.grid == GridKind::density) {
    const Buffer<i64> counts(team.device(), part.voxels.size());
    count_points(team, part, input, counts.data());
    write_densities(part, all, counts, tallies);
  }
  write_headers(part, write_branches(team, part, upper_starts, tallies));
  return part;
}

}  // namespace

VoxelGrid voxelize(const Source& points, const VoxelOptions& options) {
  auto state = std::make_shared<VoxelGrid::State>(options.execution, points);
  try {
    state->build(
        [&](Communicator& team) { return build_part(team, checked_input(team, points, options), options); },
        [&](Communicator& team) {
          PointInput input = checked_input(team, points, options);
          return build_in_passes(team, input, options);
        });
  } catch (const BudgetError& error) {
    throw BudgetError(std::string(error.what()) + "; a larger voxel size needs less");
  }
  return VoxelGrid(std::move(state));
}

}  // namespace shardwork
