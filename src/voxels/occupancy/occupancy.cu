#include "voxels/occupancy/occupancy.hpp"

#include "device/launch.hpp"
#include "team/exchange/collectives.hpp"
#include "voxels/occupancy/point_passes.hpp"

namespace shardwork::voxels {
namespace {

constexpr const char* stage = "finding voxels";

struct MergeMasks {
  const u32* leaves;
  const LeafMask* arrived;
  i64 first_leaf;
  LeafMask* owned;

  SW_HD void operator()(i64 index) const {
    const i64 record = index / LeafMask::size;
    const i64 word = index % LeafMask::size;
    const u64 bits = arrived[record].words[word];
    if (bits != 0) atomic_or(&owned[leaves[record] - first_leaf].words[word], bits);
  }
};

struct MarkPlace {
  const u64* places;
  Range window;
  LeafMask* masks;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = leaf_of(places[index]);
    const u32 offset = offset_of(places[index]);
    if (window.contains(leaf))
      atomic_or(&masks[leaf - window.begin].words[offset / 64], u64{1} << (offset % 64));
  }
};

/// A shard that had no room for its leaves finds them now, straight into the whole topology.
Topology unite(const Job& job, const Topology& mine) {
  Topology whole(unite_keys(job.team, mine.lower_keys.data(), mine.lowers()));
  whole.words.zero();
  if (mine.words.size() > 0) {
    whole.copy_children(mine);
  } else if (mine.lowers() > 0) {
    const LeafTable table = LeafTable::of(whole, 0);
    pass_over_all(job.team, "finding leaves", job.input, table, MarkLeaves{table.view().status, true});
    job.input.drop_copy();
  }
  const i64 piece_words = job.plan.batch_bytes / i64{sizeof(u64)};
  whole.unite_children(job.team, piece_words);
  whole.number_leaves(piece_words);
  return whole;
}

/// Each shard marks the leaves that it touches, and only (leaf, mask) pairs travel.
Buffer<LeafMask> mark_and_merge(const Job& job, const LeafTable& table, Topology mine, Buffer<LeafMask> masks,
                                Topology& whole) {
  Communicator& team = job.team;
  Device& device = team.device();
  const bool are_marked = masks.size() > 0;
  if (!are_marked) masks = Buffer<LeafMask>::zeroed(device, mine.leaves);
  const auto mark_voxels = [&] {
    if (are_marked) return;
    pass_over_all(team, stage, job.input, table, MarkVoxels{reinterpret_cast<u32*>(masks.data())});
  };
  // The shards agree on the topology in many short steps, which hide behind the pass if it needs no uploads.
  std::unique_ptr<Background> marking;
  if (team.size() > 1 && job.input.is_resident()) {
    marking = std::make_unique<Background>(device, mark_voxels);
  } else {
    mark_voxels();
  }
  if (team.size() == 1) {
    whole = std::move(mine);
    return masks;
  }

  whole = unite(job, mine);
  const Buffer<u32> numbers = mine.numbers_in(whole);
  const AllToAll to_owners(team, find_boundaries(device, numbers.data(), numbers.size(),
                                                 even_splitters(whole.leaves, team.size())));
  const Buffer<u32> arrived_numbers = to_owners.send(numbers.data());
  const Range owned = whole.owned_leaves(team);
  auto merged = Buffer<LeafMask>::zeroed(device, owned.size());
  marking.reset();

  const Buffer<LeafMask> arrived = to_owners.send(masks.data());
  for_each(device, arrived.size() * LeafMask::size,
           MergeMasks{arrived_numbers.data(), arrived.data(), owned.begin, merged.data()});
  return merged;
}

}  // namespace

Topology unite_leaves(const Job& job, TouchedLeaves touched) {
  touched.masks = {};
  if (job.team.size() == 1 && touched.table) return std::move(touched.topology);
  touched.table.reset();
  return unite(job, touched.topology);
}

Occupancy::Occupancy(const Job& job, TouchedLeaves touched, Topology& topology)
    : job_(job), topology_(topology) {
  if (job.plan.resident && touched.table) {
    resident_masks_ =
        mark_and_merge(job, *touched.table, std::move(touched.topology), std::move(touched.masks), topology);
  } else {
    topology = unite_leaves(job, std::move(touched));
  }
}

// A shard may touch every leaf. So when those do not fit, places travel, and the owners mark them.
void Occupancy::for_each_window(const TakeMasks& take) && {
  const Range owned = topology_.owned_leaves(job_.team);
  if (job_.plan.resident) return take(owned, std::exchange(resident_masks_, {}));
  PointRouter router = job_.make_router(topology_);
  job_.for_each_window(owned, window_bytes_per_leaf, [&](Range window) {
    const auto masks = Buffer<LeafMask>::zeroed(job_.device(), window.size());
    router.ask_for(window);
    router.deliver(stage, [&](const Buffer<u64>& places) {
      for_each(job_.device(), places.size(), MarkPlace{places.data(), window, masks.data()});
    });
    take(window, masks);
  });
}

}  // namespace shardwork::voxels
