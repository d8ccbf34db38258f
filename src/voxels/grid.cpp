// The public grid: each call runs one step on every shard.
#include <algorithm>

#include "device/algorithms/digest.hpp"
#include "voxels/grid_part.hpp"

namespace shardwork {
namespace {

using namespace voxels;

// Every rank sends its sections to every rank.
Slice assemble(Communicator& team, const GridPart& part) {
  auto whole = Buffer<u8>::result(team.device(), part.info.bytes);
  const auto all_sections = team.gather(part.sections);
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int peer = 0; peer < team.size(); ++peer) {
    for (std::size_t section = 0; section < part.sections.size(); ++section) {
      const Range theirs = all_sections[peer][section];
      sends.push_back({peer, part.data(static_cast<Section>(section)), part.sections[section].size()});
      receives.push_back({peer, whole.data() + theirs.begin, theirs.size()});
    }
  }
  team.exchange(sends, receives);
  return to_slice(std::move(whole), 0);
}

}  // namespace

VoxelGrid::VoxelGrid(std::shared_ptr<State> state) : state_(std::move(state)) {}

const GridInfo& VoxelGrid::info() const { return state_->parts.front().info; }
const Report& VoxelGrid::report() const { return state_->report; }
Context VoxelGrid::context() const { return state_->team.context(); }

Digest VoxelGrid::digest() const {
  return state_->team.collect_digest([&](Communicator& team) {
    u64 mine = 0;
    for (const Slice& slice : state_->part_of(team).slices()) {
      mine += digest_term(team.device(), 0, slice.offset, slice.data, slice.bytes());
    }
    return mine;
  });
}

std::vector<Slice> VoxelGrid::slices() const {
  std::vector<Slice> all;
  for (const GridPart& part : state_->parts) std::ranges::copy(part.slices(), std::back_inserter(all));
  std::ranges::sort(all, {}, &Slice::offset);
  return all;
}

Slice VoxelGrid::buffer(Location location) const {
  if (report().shards == 1) return ShardedArray{{state_->parts.front().storage}}.joined(location);
  if (std::ssize(state_->parts) == report().shards) return ShardedArray{slices()}.joined(location);
  return ShardedArray{
      state_->team.collect([&](Communicator& team) { return assemble(team, state_->part_of(team)); })}
      .joined(location);
}

void VoxelGrid::save(const std::filesystem::path& path) const { save_grid(*this, path); }
ShardedArray VoxelGrid::coords() const { return voxel_coords(*this); }
ShardedArray VoxelGrid::index_of(const Source& points) const { return shardwork::index_of(*this, points); }
ShardedArray VoxelGrid::counts(const Source& points) const { return voxel_counts(*this, points); }
ShardedArray VoxelGrid::counts() const { return stored_counts(*this); }
ShardedArray VoxelGrid::points() const { return stored_points(*this); }

ShardedArray VoxelGrid::means(const Source& points, const Source& values) const {
  return voxel_means(*this, points, values);
}

ShardedArray VoxelGrid::reduce(const Source& points, const Source& values, Reduction rule) const {
  switch (rule) {
    case Reduction::mean:
      return voxel_means(*this, points, values);
    case Reduction::direction:
      return voxel_directions(*this, points, values);
    case Reduction::mode:
      return voxel_modes(*this, points, values);
  }
  throw InputError("unknown reduction");
}

}  // namespace shardwork
