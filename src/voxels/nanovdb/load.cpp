// Loads a .nvdb file on any split. Every shard checks the branches, then checks and copies its own share.
#include "device/cpu/heartbeat.hpp"
#include "voxels/build/compact.hpp"
#include "voxels/nanovdb/foreign_grid.hpp"
#include "voxels/nanovdb/grid_file.hpp"
#include "voxels/nanovdb/nodes.hpp"

namespace shardwork {
namespace {

using namespace voxels;

void upload(Device& device, const void* from, i64 bytes, void* to) {
  for (const Range piece : pieces_of({0, bytes}, bytes_between_heartbeats)) {
    Heartbeat::beat_if_due();
    device.copy_in(static_cast<u8*>(to) + piece.begin, static_cast<const u8*>(from) + piece.begin,
                   Location::host(), piece.size());
  }
}

/// What a shard has checked of a grid in our own form.
struct Checked {
  GridFile file;
  GridFile::Leaves leaves;
  Range points;
};

Checked check_share(const Communicator& team, const GridBytes& bytes) {
  const GridFile file(bytes);
  const Range share = own_share(team, file.info().leaves);
  const bool has_points = file.info().kind == GridKind::points;
  return {file, file.read_leaves(file.read_branches(), share),
          has_points ? Range{file.first_value(share.begin), file.first_value(share.end)} : Range{}};
}

GridPart load_whole(Communicator& team, const GridBytes& bytes, const Checked& checked) {
  Device& device = team.device();
  const std::vector<i64>& voxel_starts = checked.leaves.voxel_starts;
  GridPart part;
  part.info = checked.file.info();
  part.front = bytes.front();
  part.take_leaves(team, part.info.leaves);
  upload(device, voxel_starts.data(), part.voxel_starts.bytes(), part.voxel_starts.data());
  // Callers index by the bounds, so those are the leaves' own, whatever the root says.
  Bounds bounds = Bounds::identity();
  for (const Bounds& share : team.gather(checked.leaves.bounds)) bounds.merge(share);
  part.set_bounds(bounds);
  part.number_voxels(team, voxel_starts.back());
  bytes.require(part.info.voxels == part.front.tree.voxels,
                "the file is damaged: its voxel count does not match its leaves");

  part.points = checked.points;
  part.allocate_buffer(team, checked.file.layout().point_bytes);
  for (const Slice& slice : part.buffer.slices())
    upload(device, bytes.data(slice.offset), slice.bytes(), slice.data);
  part.find_splitters(team);
  return part;
}

GridPart load_active_voxels(Communicator& team, const GridBytes& bytes) {
  GridPart part;
  part.info = bytes.transform();
  const ForeignGrid grid(bytes);
  check_leaf_count(grid.leaves());
  const Range share = own_share(team, grid.leaves());
  const auto make = [&](Range items) {
    return Buffer<LeafRecord>::copy_of(team.device(),
                                       grid.read({share.begin + items.begin, share.begin + items.end}));
  };
  collect_leaves(team, {"reading leaves", grid.bounds(), share.size(), make}, part);
  return part;
}

// A grid of ours that fails a check is damaged. Anyone else's may just have another form.
GridPart load_part(Communicator& team, const std::filesystem::path& path, const std::string& name) {
  const GridBytes bytes(path, name);
  team.report("checking leaves", 0);
  std::optional<Checked> checked;
  try {
    checked.emplace(check_share(team, bytes));
  } catch (const InputError&) {
    if (bytes.has_our_marks()) throw;
  }
  const bool is_whole = team.min(checked ? 1 : 0) == 1;
  return checked && is_whole ? load_whole(team, bytes, *checked) : load_active_voxels(team, bytes);
}

}  // namespace

VoxelGrid load_grid(const std::filesystem::path& path, const Execution& execution, const std::string& name) {
  auto state = std::make_shared<VoxelGrid::State>(execution, Source());
  state->build([&](Communicator& team) { return load_part(team, path, name); });
  return VoxelGrid(std::move(state));
}

}  // namespace shardwork
