// Builds a grid, for one shard of N: find the leaves, plan, deal the leaves out, fill them, write the
// branches.
#include "voxels/build/occupancy.hpp"
#include "voxels/build/values.hpp"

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
  const Job job(team, input, touched, options.grid);

  GridPart part;
  if (options.grid == GridKind::points) {
    part.topology = unite_leaves(job, std::move(touched));
    part.describe(team, options, input.total_rows(), job.skipped);
    fill_points(job, part);
  } else {
    Occupancy occupancy(job, std::move(touched), part.topology);
    part.describe(team, options, input.total_rows(), job.skipped);
    part.allocate(team, 0);
    std::move(occupancy).for_each_window(
        [&](Range window, const Buffer<LeafMask>& masks) { write_leaves(part, window, masks); });
  }
  part.number_voxels(team);
  if (options.grid == GridKind::index) add_voxels_of_earlier_shards(part);

  const Buffer<Tally> tallies = blank_tallies(part);
  if (options.grid == GridKind::density) fill_densities(job, part, tallies);
  team.report("writing nodes", 0);
  write_headers(part, write_branches(team, part, tallies));
  return part;
}

}  // namespace

VoxelGrid voxelize(const Source& points, const VoxelOptions& options) {
  auto state = std::make_shared<VoxelGrid::State>(options.execution, points);
  try {
    state->build(
        [&](Communicator& team) { return build_part(team, checked_input(team, points, options), options); });
  } catch (const BudgetError& error) {
    throw BudgetError(std::string(error.what()) + "; a larger voxel size needs less");
  }
  return VoxelGrid(std::move(state));
}

}  // namespace shardwork
