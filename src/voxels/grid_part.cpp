#include "voxels/grid_part.hpp"

namespace shardwork::voxels {

void GridPart::describe(const Communicator& team, const VoxelOptions& options, i64 rows, i64 skipped) {
  info.kind = options.grid;
  info.voxel_size = options.voxel_size;
  info.origin = options.origin;
  info.points = rows - skipped;
  info.skipped = skipped;
  info.leaves = topology.leaves;
  info.lower_nodes = topology.lowers();
  info.upper_nodes = topology.uppers;
  take_shares(team);
}

void GridPart::allocate_with_points(Communicator& team, i64 count, i64 point_bytes) {
  const std::vector<i64> starts = team.offsets(count);
  if (starts.back() != info.points) refuse_replay();
  points = {starts[team.rank()], starts[team.rank() + 1]};
  allocate(team, point_bytes);
}

void GridPart::take_shares(const Communicator& team) {
  uppers = even_share(info.upper_nodes, team.rank(), team.size());
  lowers = even_share(info.lower_nodes, team.rank(), team.size());
  leaves = topology.owned_leaves(team);
  voxel_starts = Buffer<i64>::result(device(), leaves.size() + 1);
  for (int shard = 0; shard < team.size(); ++shard) {
    info.shard_leaves.push_back(even_share(info.leaves, shard, team.size()).size());
  }
}

void GridPart::allocate(const Communicator& team, i64 point_bytes) {
  layout = nanovdb::Layout::of(info, point_bytes);
  info.bytes = layout.bytes;
  const auto span = [](i64 at, Range items, i64 item_bytes) {
    return Range{at + (items.begin * item_bytes), at + (items.end * item_bytes)};
  };
  const Range on_first{0, team.rank() == 0 ? 1 : 0};
  sections = {span(0, on_first, layout.uppers_at),
              span(layout.uppers_at, uppers, nanovdb::upper_bytes),
              span(layout.lowers_at, lowers, nanovdb::lower_bytes),
              span(layout.leaves_at, leaves, layout.leaf_bytes),
              span(layout.blind_at, on_first, layout.points_at - layout.blind_at),
              span(layout.points_at, points, point_bytes)};
  const i64 padding = team.rank() == team.size() - 1 ? layout.bytes - layout.points_end : 0;
  sections.back().end += padding;

  i64 bytes = 0;
  for (const Range section : sections) bytes += section.size();
  storage = to_slice(Buffer<u8>::result(device(), bytes), 0);
  device().zero(static_cast<u8*>(storage.data) + bytes - padding, padding);
}

void GridPart::number_voxels(Communicator& team) {
  const std::vector<i64> starts = team.offsets(voxel_starts.read(leaves.size()));
  voxels = {starts[team.rank()], starts[team.rank() + 1]};
  info.voxels = starts.back();
}

void GridPart::set_front(const nanovdb::Front& headers) {
  front = headers;
  info.lowest = bits_as<std::array<i32, 3>>(front.root.box.low);
  info.highest = bits_as<std::array<i32, 3>>(front.root.box.high);
}

u8* GridPart::data(Section section) const {
  auto* at = static_cast<u8*>(storage.data);
  for (int before = 0; before < static_cast<int>(section); ++before) at += sections[before].size();
  return at;
}

Range GridPart::voxels_in(Range window) const {
  if (window.size() == leaves.size()) return {0, voxels.size()};
  return {voxel_starts.read(window.begin - leaves.begin), voxel_starts.read(window.end - leaves.begin)};
}

LeafRun GridPart::run_of(Range window, i64 first_voxel) const {
  const i64 first = window.begin - leaves.begin;
  return {window,
          {data(Section::leaves) + (first * layout.leaf_bytes), layout.leaf_bytes,
           voxel_starts.data() + first, first_voxel}};
}

std::vector<Slice> GridPart::slices() const {
  std::vector<Slice> held;
  for (std::size_t section = 0; section < sections.size(); ++section) {
    const Range bytes = sections[section];
    if (bytes.size() == 0) continue;
    held.push_back({data(static_cast<Section>(section)), Dtype::uint8, bytes.begin, bytes.size(), 1,
                    storage.location, storage.owner});
  }
  return held;
}

}  // namespace shardwork::voxels
