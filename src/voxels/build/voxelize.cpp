// Builds a grid, for one shard of N: find the leaves, plan, deal the leaves out, fill them, and write the
// branches if the buffer is wanted. Where a table of lower nodes does not pay, the points are sorted instead.
#include "voxels/build/compact.hpp"
#include "voxels/build/values.hpp"
#include "voxels/occupancy/occupancy.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct Settings {
  std::array<double, 3> voxel_size;
  std::array<double, 3> origin;
  GridKind grid;
  bool with_buffer;
  bool operator==(const Settings&) const = default;
};

void check_options(Communicator& team, const VoxelOptions& options) {
  if (static_cast<std::size_t>(options.grid) >= nanovdb::kinds.size()) throw InputError("unknown grid kind");
  const Settings mine{options.voxel_size, options.origin, options.grid, options.with_buffer};
  if (!team.all_equal(mine)) {
    throw InputError("the ranks were given different voxel sizes, origins or grid kinds");
  }
}

PointInput checked_input(Communicator& team, const Source& points, const VoxelOptions& options) {
  PointInput input(team, points, make_quantizer(options.voxel_size, options.origin), options.batch);
  check_options(team, options);
  if (options.grid == GridKind::points && input.dtype() == Dtype::int32) {
    throw InputError("a Point grid holds float32 or float64 positions, not int32 voxel coordinates");
  }
  if (input.has_clouds() && (options.grid != GridKind::index || options.with_buffer))
    throw InputError("a batch is an index grid with no NanoVDB buffer");
  return input;
}

void write_nodes(const Job& job, const Topology& topology, GridPart& part) {
  Buffer<Tally> tallies = blank_tallies(part);
  if (job.grid == GridKind::density) fill_densities(job, topology, part, tallies);
  job.team.report("writing nodes", 0);
  const BranchWriter writer(job.team, part, topology, std::move(tallies));
  describe_front(part, writer.root());
  writer.write_share(part.buffer);
}

void build_by_table(const Job& job, TouchedLeaves touched, GridPart& part) {
  Communicator& team = job.team;
  part.info.points = job.input.total_rows() - job.skipped;
  part.info.skipped = job.skipped;
  Topology topology;
  const auto take_nodes = [&] {
    part.info.lower_nodes = topology.lowers();
    part.info.upper_nodes = topology.uppers;
    part.take_leaves(team, topology.leaves);
  };
  if (job.grid == GridKind::points) {
    topology = unite_leaves(job, std::move(touched));
    take_nodes();
    fill_points(job, topology, part);
  } else {
    Occupancy occupancy(job, std::move(touched), topology);
    take_nodes();
    if (job.with_buffer) {
      part.allocate_buffer(team, 0);
    } else {
      part.allocate_compact();
    }
    std::move(occupancy).for_each_window(
        [&](Range window, const Buffer<LeafMask>& masks) { write_leaves(part, topology, window, masks); });
  }
  part.number_voxels(team, part.voxel_starts.read(part.leaves.size()));
  part.find_splitters(team);
  if (job.grid == GridKind::index) add_voxels_of_earlier_shards(part);
  if (job.with_buffer) return write_nodes(job, topology, part);
  count_nodes(team, part);
}

/// Up to here a sort is quicker than the table's many steps, however dense the points are.
i64 few_points(const Device& device) { return device.is_cuda() ? 1 << 21 : 1 << 14; }

GridPart build_part(Communicator& team, PointInput input, const VoxelOptions& options) {
  GridPart part;
  part.info.kind = options.grid;
  part.info.voxel_size = options.voxel_size;
  part.info.origin = options.origin;
  input.keep_if_room();

  const bool with_buffer = options.with_buffer || options.grid != GridKind::index;
  const bool may_sort = !with_buffer && team.all_budgets_allow(bytes_to_collect(input.total_rows()));
  const bool are_few = team.size() == 1 && input.rows() <= few_points(team.device());
  TouchedLeaves touched;
  touched.are_scattered = input.has_clouds() || (may_sort && are_few);
  if (!touched.are_scattered)
    touched = find_leaves(team, input,
                          {options.skip_invalid, with_buffer, may_sort, options.grid != GridKind::points});

  // A shard that gave up must still name its bad point, before a later shard's is reported.
  std::optional<Survey> survey;
  if (touched.are_scattered) survey = survey_points(team, input, options.skip_invalid);
  if (team.max(touched.are_scattered ? 1 : 0) == 1) {
    touched = {};
    sort_points(team, input, survey ? *survey : survey_points(team, input, options.skip_invalid), part);
  } else {
    const Job job(team, input, touched, options.grid, with_buffer);
    build_by_table(job, std::move(touched), part);
  }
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
