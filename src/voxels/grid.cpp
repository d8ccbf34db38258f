// The public grid: each call runs one step on every shard.
#include <algorithm>

#include "device/algorithms/digest.hpp"
#include "device/message.hpp"
#include "voxels/operations/queries.hpp"

namespace shardwork {
namespace {

using namespace voxels;

PointInput input_for(Communicator& team, const GridPart& part, const Source& points) {
  return {team, points, make_quantizer(part.info.voxel_size, part.info.origin)};
}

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

ShardedArray VoxelGrid::coords() const {
  return state_->team.collect_slices([&](Communicator& team) { return list_coords(state_->part_of(team)); });
}

ShardedArray VoxelGrid::index_of(const Source& points) const {
  return state_->team.collect_slices([&](Communicator& team) {
    const GridPart& part = state_->part_of(team);
    PointInput input = input_for(team, part, points);
    return look_up(team, part, input);
  });
}

ShardedArray VoxelGrid::counts(const Source& points) const {
  return state_->team.collect_slices([&](Communicator& team) {
    const GridPart& part = state_->part_of(team);
    PointInput input = input_for(team, part, points);
    auto counts = Buffer<i64>::result(team.device(), part.voxels.size());
    count_points(team, part, input, counts.data());
    return to_slice(std::move(counts), 0);
  });
}

ShardedArray VoxelGrid::counts() const {
  if (info().kind == GridKind::index)
    throw InputError("an index grid stores no counts: pass the points to count");
  return state_->team.collect_slices(
      [&](Communicator& team) { return list_stored_counts(state_->part_of(team)); });
}

ShardedArray VoxelGrid::means(const Source& points, const Source& values) const {
  return reduce(points, values, Reduction::mean);
}

ShardedArray VoxelGrid::reduce(const Source& points, const Source& values, Reduction rule) const {
  return state_->team.collect_slices([&](Communicator& team) {
    if (!team.all_equal(rule)) throw InputError("the ranks were given different reductions");
    if (values.rows() != points.rows()) {
      throw InputError(
          message("there are ", points.rows(), " points but ", values.rows(), " rows of values"));
    }
    const GridPart& part = state_->part_of(team);
    PointInput input = input_for(team, part, points);
    const i64 columns = std::max<i64>(1, agree_on_format(team, values).columns);
    ShardInput value_input(team, values, share_of(team, points), Dtype::float64, columns);
    switch (rule) {
      case Reduction::mean:
        return average(team, part, input, value_input, columns);
      case Reduction::direction:
        return find_directions(team, part, input, value_input, columns);
      case Reduction::mode:
        return find_modes(team, part, input, value_input, columns);
    }
    throw InputError("unknown reduction");
  });
}

ShardedArray VoxelGrid::points() const {
  if (info().kind != GridKind::points) throw InputError("only a Point grid stores its points");
  ShardedArray array{{}, info().points.value_or(0)};
  for (const GridPart& part : state_->parts) {
    const Dtype dtype = part.layout.point_bytes == sizeof(Triple<float>) ? Dtype::float32 : Dtype::float64;
    array.slices.push_back({part.data(Section::points), dtype, part.points.begin, part.points.size(), 3,
                            part.storage.location, part.storage.owner});
  }
  return array;
}

}  // namespace shardwork
