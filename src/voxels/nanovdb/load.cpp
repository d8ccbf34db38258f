// Loads a .nvdb file on any split. Every shard checks the branches, then checks and copies its own share.
#include "device/cpu/heartbeat.hpp"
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

template <class T>
void upload(Device& device, const std::vector<T>& from, T* to) {
  upload(device, from.data(), std::ssize(from) * i64{sizeof(T)}, to);
}

GridPart load_part(Communicator& team, const std::filesystem::path& path) {
  Device& device = team.device();
  const GridFile file(path);
  const GridFile::Branches branches = file.read_branches();

  GridPart part;
  part.info = file.info();
  part.set_front(file.front());
  part.topology = Topology(Buffer<WordPair>::copy_of(device, branches.lower_keys));
  upload(device, branches.children, part.topology.words.data());
  part.topology.number_leaves();
  part.take_shares(team);
  team.report("checking leaves", 0);
  const GridFile::Leaves leaves = file.read_leaves(branches, part.leaves);
  upload(device, leaves.voxel_starts, part.voxel_starts.data());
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
  for (const Slice& slice : part.slices()) upload(device, file.data(slice.offset), slice.bytes(), slice.data);
  return part;
}

}  // namespace

VoxelGrid load_grid(const std::filesystem::path& path, const Execution& execution) {
  auto state = std::make_shared<VoxelGrid::State>(execution, Source());
  state->build([&](Communicator& team) { return load_part(team, path); });
  return VoxelGrid(std::move(state));
}

}  // namespace shardwork
