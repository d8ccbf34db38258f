#include "voxels/grid_part.hpp"

#include "voxels/occupancy/topology.hpp"

namespace shardwork::voxels {

void GridPart::take_leaves(const Communicator& team, i64 count) {
  check_leaf_count(count);
  info.leaves = count;
  leaves = own_share(team, count);
  voxel_starts = Buffer<i64>::result(team.device(), leaves.size() + 1);
  if (leaves.size() == 0) voxel_starts.zero();  // no window of leaves will write it
  info.shard_leaves.clear();
  for (int shard = 0; shard < team.size(); ++shard)
    info.shard_leaves.push_back(even_share(count, shard, team.size()).size());
}

void GridPart::allocate_compact() {
  is_compact = true;
  if (info.clouds) clouds = Buffer<i32>::result(device(), leaves.size());
  compact_leaves = Buffer<nanovdb::Leaf>::result(device(), leaves.size());
}

void GridPart::allocate_buffer(const Communicator& team, i64 point_bytes) {
  layout = nanovdb::Layout::of(info, point_bytes);
  info.bytes = layout.bytes;
  buffer = BufferShare(team, info, layout, leaves, points);
}

void GridPart::allocate_with_points(Communicator& team, i64 count, i64 point_bytes) {
  const std::vector<i64> starts = team.offsets(count);
  if (starts.back() != info.points) refuse_replay();
  points = {starts[team.rank()], starts[team.rank() + 1]};
  allocate_buffer(team, point_bytes);
}

// Shards with no leaves come last.
void GridPart::find_splitters(Communicator& team) {
  const bool has_splitter = team.rank() > 0 && leaves.size() > 0;
  splitters = team.gather((has_splitter ? read_site(0) : Site::nowhere()).key());
  std::ranges::rotate(splitters, splitters.begin() + 1);
}

void GridPart::number_voxels(Communicator& team, i64 count) {
  const std::vector<i64> starts = team.offsets(count);
  voxels = {starts[team.rank()], starts[team.rank() + 1]};
  info.voxels = starts.back();
}

void GridPart::set_bounds(const Bounds& bounds) {
  info.lowest = bits_as<std::array<i32, 3>>(bounds.box.low);
  info.highest = bits_as<std::array<i32, 3>>(bounds.box.high);
}

PointInput GridPart::input_of(Communicator& team, const Source& positions, const Source& batch) const {
  PointInput input(team, positions, quantizer(), batch);
  if (input.has_clouds() && !info.clouds)
    throw InputError("the grid is no batch, so the points take no batch numbers");
  if (info.clouds && !input.has_clouds())
    throw InputError("the grid is a batch, so the points need their batch numbers");
  return input;
}

Range GridPart::voxels_in(Range window) const {
  if (window.size() == leaves.size()) return {0, voxels.size()};
  return {voxel_starts.read(window.begin - leaves.begin), voxel_starts.read(window.end - leaves.begin)};
}

LeafRun GridPart::run_of(Range window, i64 first_voxel) const {
  const i64 first = window.begin - leaves.begin;
  const i64 leaf_bytes = nanovdb::traits_of(info.kind).leaf_bytes;
  u8* bytes = is_compact ? reinterpret_cast<u8*>(compact_leaves.data()) : buffer.data(Section::leaves);
  return {window,
          {bytes + (first * leaf_bytes), leaf_bytes, voxel_starts.data() + first, first_voxel,
           info.clouds ? clouds.data() + first : nullptr}};
}

Site GridPart::read_site(i64 own_leaf) const {
  return Site{download_one(device(), &all_leaves()[own_leaf].box.low),
              info.clouds ? clouds.read(own_leaf) : 0}
      .leaf();
}

}  // namespace shardwork::voxels
