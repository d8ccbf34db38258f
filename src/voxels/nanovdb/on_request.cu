#include "voxels/nanovdb/on_request.hpp"

#include <algorithm>

#include "device/algorithms/atomics.hpp"
#include "device/launch.hpp"
#include "voxels/nanovdb/nodes.hpp"

namespace shardwork::voxels {
namespace {

constexpr const char* stage = "writing nodes";

struct ListLowerKeys {
  LeavesView leaves;
  u64* count;
  WordPair* keys;

  SW_HD void operator()(i64 leaf) const {
    const Site site = leaves.site_of(leaf);
    if (leaf == 0 || !site.shares_node(leaves.site_of(leaf - 1), lower_shift))
      keys[atomic_add(count, 1)] = lower_key(site.voxel);
  }
};

struct MarkChild {
  LeavesView leaves;
  const WordPair* keys;
  i64 lowers;
  u64* words;

  SW_HD void operator()(i64 leaf) const {
    const Coord origin = leaves.site_of(leaf).voxel;
    const u32 child = offset_in_lower(origin);
    atomic_or(words + (lower_bound(keys, {0, lowers}, lower_key(origin)) * lower_words) + (child / 32),
              1U << (child % 32));
  }
};

Buffer<WordPair> all_lower_keys(Communicator& team, const GridPart& part) {
  Device& device = team.device();
  const auto count = Buffer<u64>::zeroed(device, 1);
  const Buffer<WordPair> keys(device, lesser(part.leaves.size(), part.info.lower_nodes));
  for_each(device, part.leaves.size(), ListLowerKeys{part.all_leaves(), count.data(), keys.data()});
  return unite_keys(team, keys.data(), static_cast<i64>(count.read(0)));
}

Topology topology_of(Communicator& team, const GridPart& part) {
  Topology topology(all_lower_keys(team, part));
  topology.words.zero();
  for_each(
      team.device(), part.leaves.size(),
      MarkChild{part.all_leaves(), topology.lower_keys.data(), topology.lowers(), topology.words.data()});
  const i64 piece_words = greater<i64>(lower_words, team.min(team.device().spare_bytes()) / 32);
  topology.unite_children(team, piece_words);
  topology.number_leaves(piece_words);
  return topology;
}

Slice leaf_bytes_of(const GridPart& part) {
  const Buffer<nanovdb::Leaf>& leaves = part.compact_leaves;
  return {leaves.data(),
          Dtype::uint8,
          part.layout.leaves_at + (part.leaves.begin * part.layout.leaf_bytes),
          leaves.bytes(),
          1,
          leaves.location(),
          {}};
}

}  // namespace

void require_buffer(const GridInfo& info) {
  if (info.clouds) throw InputError("a batch has no NanoVDB buffer: select one of its clouds");
}

void for_each_buffer_piece(Communicator& team, const GridPart& part,
                           const std::function<void(const Slice&)>& take) {
  if (!part.is_compact) {
    std::ranges::for_each(part.buffer.slices(), take);
    return;
  }
  Device& device = team.device();
  const nanovdb::Layout& layout = part.layout;
  const Topology topology = topology_of(team, part);
  const BranchWriter writer(team, part, topology, {});
  // A piece is as a result would be, since one upper node is more than the least budget.
  const i64 usual_bytes = lesser<i64>(device.is_cuda() ? 256 << 20 : 4 << 20, device.spare_bytes() / 2);
  const auto piece = Buffer<u8>::result(
      device, lesser(layout.leaves_at, std::max({usual_bytes, layout.uppers_at, nanovdb::upper_bytes})));
  const auto hand_over = [&](i64 offset, i64 bytes) {
    team.report(stage, static_cast<double>(offset) / static_cast<double>(layout.bytes));
    if (piece.location() != device.location()) device.synchronize();
    take({piece.data(), Dtype::uint8, offset, bytes, 1, piece.location(), {}});
  };
  if (team.rank() == 0) {
    writer.write_front(piece.data());
    hand_over(0, layout.uppers_at);
  }
  for (const Range nodes : pieces_of(own_share(team, topology.uppers), piece.size() / nanovdb::upper_bytes)) {
    writer.write_uppers(nodes, piece.data());
    hand_over(layout.uppers_at + (nodes.begin * nanovdb::upper_bytes), nodes.size() * nanovdb::upper_bytes);
  }
  for (const Range nodes :
       pieces_of(own_share(team, topology.lowers()), piece.size() / nanovdb::lower_bytes)) {
    writer.write_lowers(nodes, piece.data());
    hand_over(layout.lowers_at + (nodes.begin * nanovdb::lower_bytes), nodes.size() * nanovdb::lower_bytes);
  }
  take(leaf_bytes_of(part));
}

BufferShare write_buffer_share(Communicator& team, const GridPart& part) {
  team.report(stage, 0);
  const Topology topology = topology_of(team, part);
  const BranchWriter writer(team, part, topology, {});
  BufferShare share(team, part.info, part.layout, part.leaves, {});
  writer.write_share(share);
  const Slice leaves = leaf_bytes_of(part);
  for (const Range piece : pieces_of({0, leaves.rows}, bytes_between_heartbeats)) {
    Heartbeat::beat_if_due();
    team.device().copy_in(share.data(Section::leaves) + piece.begin,
                          static_cast<u8*>(leaves.data) + piece.begin, team.device().location(),
                          piece.size());
  }
  return share;
}

}  // namespace shardwork::voxels
