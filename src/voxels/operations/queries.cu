#include "voxels/operations/queries.hpp"

#include "device/algorithms/atomics.hpp"
#include "voxels/operations/lookup.hpp"

namespace shardwork::voxels {
namespace {

// Calls visit(leaf, offset, voxel) for the active voxels of one mask word.
template <class Visit>
struct VisitVoxels {
  LeavesView leaves;
  Visit visit;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = index / LeafMask::size;
    const u32 word = index % LeafMask::size;
    u64 rest = leaves[leaf].mask.words[word];
    if (rest == 0) return;
    for (i64 voxel = leaves.voxels_before(leaf, word * 64); rest != 0; rest &= rest - 1) {
      visit(leaves, leaf, (word * 64) + lowest_bit(rest), voxel++);
    }
  }
};

template <class Visit>
void for_each_voxel(const GridPart& part, const Visit& visit) {
  for_each(part.device(), part.leaves.size() * LeafMask::size, VisitVoxels<Visit>{part.leaves_view(), visit});
}

struct WriteCoord {
  Coord* coords;

  SW_HD void operator()(const LeavesView& leaves, i64 leaf, u32 offset, i64 voxel) const {
    const Coord low = leaves[leaf].box.low;
    coords[voxel] = child_origin<3, 0>({low.x & ~7, low.y & ~7, low.z & ~7}, offset);
  }
};

struct WriteStoredCount {
  bool is_density;
  i64* counts;

  SW_HD void operator()(const LeavesView& leaves, i64 leaf, u32 offset, i64 voxel) const {
    const u16* ends = leaves.values<u16>(leaf);
    counts[voxel] = is_density ? static_cast<i64>(leaves.values<float>(leaf)[offset])
                               : ends[offset] - (offset == 0 ? 0 : ends[offset - 1]);
  }
};

struct CountPoint {
  const i64* voxels;
  i64 first_voxel;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    if (voxels[index] >= 0) atomic_add(counts + (voxels[index] - first_voxel), 1);
  }
};

}  // namespace

Slice list_coords(const GridPart& part) {
  auto coords = Buffer<i32>::result(part.device(), 3 * part.voxels.size());
  for_each_voxel(part, WriteCoord{reinterpret_cast<Coord*>(coords.data())});
  return to_slice(std::move(coords), 0, 3);
}

Slice list_stored_counts(const GridPart& part) {
  auto counts = Buffer<i64>::result(part.device(), part.voxels.size());
  for_each_voxel(part, WriteStoredCount{part.info.kind == GridKind::density, counts.data()});
  return to_slice(std::move(counts), 0);
}

Slice look_up(Communicator& team, const GridPart& part, PointInput& points) {
  Device& device = team.device();
  auto voxels = Buffer<i64>::result(device, points.rows());
  Lookup lookup(team, part, points);
  for (i64 round = 0; round < lookup.rounds(); ++round) {
    const Delivery delivery = lookup.deliver(round);
    i64* out = voxels.data() + delivery.sent.begin;
    if (delivery.route) {
      delivery.route->reply<i64>(delivery.voxels.data(), -1, out);
    } else {
      device.copy_in(out, delivery.voxels.data(), device.location(), delivery.voxels.bytes());
    }
  }
  return to_slice(std::move(voxels), 0);
}

void count_points(Communicator& team, const GridPart& part, PointInput& points, i64* counts) {
  team.device().zero(counts, part.voxels.size() * i64{sizeof(i64)});
  Lookup lookup(team, part, points);
  for (i64 round = 0; round < lookup.rounds(); ++round) {
    const Delivery delivery = lookup.deliver(round);
    for_each(team.device(), delivery.voxels.size(),
             CountPoint{delivery.voxels.data(), part.voxels.begin, counts});
  }
}

}  // namespace shardwork::voxels
