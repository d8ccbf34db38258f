// The public grid: each call runs one step on every shard.
#include <algorithm>

#include "device/algorithms/digest.hpp"
#include "voxels/build/compact.hpp"
#include "voxels/nanovdb/on_request.hpp"

namespace shardwork {
namespace {

using namespace voxels;

// Every rank sends its sections to every rank.
Slice assemble(Communicator& team, const BufferShare& share, i64 bytes) {
  auto whole = Buffer<u8>::result(team.device(), bytes);
  const auto all_sections = team.gather(share.sections());
  std::vector<Send> sends;
  std::vector<Receive> receives;
  for (int peer = 0; peer < team.size(); ++peer) {
    for (std::size_t section = 0; section < share.sections().size(); ++section) {
      const Range theirs = all_sections[peer][section];
      sends.push_back({peer, share.data(static_cast<Section>(section)), share.sections()[section].size()});
      receives.push_back({peer, whole.data() + theirs.begin, theirs.size()});
    }
  }
  team.exchange(sends, receives);
  return to_slice(std::move(whole), 0);
}

/// Collective. One for each shard of this process.
std::vector<BufferShare> shares_of(VoxelGrid::State& state) {
  require_buffer(state.parts.front().info);
  const std::scoped_lock lock(state.writing);
  if (!state.written_shares.empty()) return state.written_shares;
  if (state.parts.front().is_compact) {
    state.written_shares =
        state.team.collect([&](Communicator& team) { return write_buffer_share(team, state.part_of(team)); });
  } else {
    for (const GridPart& part : state.parts) state.written_shares.push_back(part.buffer);
  }
  return state.written_shares;
}

// A batch has no buffer, so its digest is of its leaves, their clouds and its transform.
u64 term_of_batch(Communicator& team, const GridPart& part) {
  Device& device = team.device();
  const GridInfo& info = part.info;
  const auto term = [&]<class T>(u64 array, i64 first, const Buffer<T>& values) {
    return digest_term(device, array, first * i64{sizeof(T)}, values.data(), values.bytes());
  };
  std::vector<double> figures{static_cast<double>(info.clouds.value_or(0))};
  figures.insert(figures.end(), info.voxel_size.begin(), info.voxel_size.end());
  figures.insert(figures.end(), info.origin.begin(), info.origin.end());
  return term(1, part.leaves.begin, part.compact_leaves) + term(2, part.leaves.begin, part.clouds) +
         (team.rank() == 0 ? term(3, 0, Buffer<double>::copy_of(device, figures)) : 0);
}

}  // namespace

VoxelGrid::VoxelGrid(std::shared_ptr<State> state) : state_(std::move(state)) {
  state_->has_unwritten_leaves = state_->parts.front().unwritten_leaves.has_value();
}

VoxelGrid::State& VoxelGrid::state() const {
  if (!state_->has_unwritten_leaves) return *state_;
  // Runs take turns, so one thread writes them and the others wait.
  state_->team.run([&](Communicator& /*team*/) {
    GridPart& part = state_->parts.front();
    if (part.unwritten_leaves) write_leaves_of_keys(part, *part.unwritten_leaves);
    part.unwritten_leaves.reset();
  });
  state_->has_unwritten_leaves = false;
  return *state_;
}

const GridInfo& VoxelGrid::info() const { return state_->parts.front().info; }
const Report& VoxelGrid::report() const { return state_->report; }
Context VoxelGrid::context() const { return state_->team.context(); }

Digest VoxelGrid::digest() const {
  return state().team.collect_digest([&](Communicator& team) {
    const GridPart& part = state_->part_of(team);
    if (part.info.clouds) return term_of_batch(team, part);
    u64 mine = 0;
    for_each_buffer_piece(team, part, [&](const Slice& piece) {
      mine += digest_term(team.device(), 0, piece.offset, piece.data, piece.bytes());
    });
    return mine;
  });
}

std::vector<Slice> VoxelGrid::slices() const {
  std::vector<Slice> all;
  for (const BufferShare& share : shares_of(state()))
    std::ranges::copy(share.slices(), std::back_inserter(all));
  std::ranges::sort(all, {}, &Slice::offset);
  return all;
}

Slice VoxelGrid::buffer(Location location) const {
  const std::vector<BufferShare> shares = shares_of(state());
  if (report().shards == 1) return ShardedArray{{shares.front().storage()}}.joined(location);
  if (std::ssize(shares) == report().shards) return ShardedArray{slices()}.joined(location);
  return ShardedArray{state_->team.collect([&](Communicator& team) {
           return assemble(team, shares[team.in_process().rank], info().bytes);
         })}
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
  return reduce_voxels(*this, points, values, rule);
}

}  // namespace shardwork
