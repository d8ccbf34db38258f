// Loads a .nvdb file on any split. Every shard checks the branches, then checks and copies its own share.
#include "voxels/grid_part.hpp"
#include "voxels/nanovdb/grid_file.hpp"

namespace shardwork {
namespace {

using namespace voxels;

GridPart load_part(Communicator& team, const std::filesystem::path& path) {
  Device& device = team.device();
  const GridFile file(path);
  const GridFile::Branches branches = file.read_branches();

  GridPart part;
  part.info = file.info();
  part.set_front(file.front());
  part.topology = Topology(Buffer<WordPair>::copy_of(device, branches.lower_keys),
                           Buffer<u32>::copy_of(device, branches.children));
  part.take_shares(team);
  team.report("checking leaves", 0);
  const GridFile::Leaves leaves = file.read_leaves(branches, part.leaves);
  part.voxel_starts = Buffer<i64>::copy_of(device, leaves.voxel_starts);
  // Callers index by the bounds, so those are the leaves' own, whatever the root says.
  Bounds bounds = Bounds::identity();
  for (const Bounds& share : team.gather(leaves.bounds)) bounds.merge(share);
  part.info.lowest = bits_as<std::array<i32, 3>>(bounds.box.low);
  part.info.highest = bits_as<std::array<i32, 3>>(bounds.box.high);
  part.number_voxels(team);
  file.require(part.info.voxels == part.front.tree.voxels,
               "the file is damaged: its voxel count does not match its leaves");

  if (part.info.kind == GridKind::points)
    part.points = {file.first_value(part.leaves.begin), file.first_value(part.leaves.end)};
  part.allocate(team, file.layout().point_bytes);
  for (const Slice& slice : part.slices())
    device.copy_in(slice.data, file.data(slice.offset), Location::host(), slice.bytes());
  return part;
}

}  // namespace

VoxelGrid load_grid(const std::filesystem::path& path, const Execution& execution) {
  auto state = std::make_shared<VoxelGrid::State>(execution, Source());
  state->build([&](Communicator& team) { return load_part(team, path); });
  return VoxelGrid(std::move(state));
}

}  // namespace shardwork
