#include "voxels/leaf_finder.hpp"

#include <bit>

namespace shardwork::voxels {
namespace {

// On a GPU, fewer binary searches take less time than launching the table's kernels.
constexpr i64 least_searches_on_gpu = 1 << 18;

struct InsertLeaf {
  FinderView finder;

  SW_HD void operator()(i64 leaf) const {
    u64 slot = finder.first_slot_of(finder.leaves.site_of(leaf));
    while (claim_if_zero(finder.slots + slot, static_cast<u32>(leaf + 1)) != 0)
      slot = (slot + 1) & finder.last_slot;
  }
};

struct FindSite {
  FinderView finder;
  const Site* sites;
  i64* voxels;

  SW_HD void operator()(i64 index) const { voxels[index] = finder.voxel_of(sites[index]); }
};

}  // namespace

LeafFinder::LeafFinder(Device& device, const GridPart& part, i64 searches)
    : view_{part.run_of(part.leaves, -part.voxels.begin).view, part.leaves.size(), nullptr, 0} {
  const auto slots = static_cast<i64>(std::bit_ceil(static_cast<u64>(3 * view_.leaf_count)));
  const bool repays =
      searches > view_.leaf_count / 8 && (!device.is_cuda() || searches >= least_searches_on_gpu);
  if (!repays || !device.budget_allows(8 * slots * i64{sizeof(u32)})) return;
  slots_ = Buffer<u32>::zeroed(device, slots);
  view_.slots = slots_.data();
  view_.last_slot = slots - 1;
  for_each(device, view_.leaf_count, InsertLeaf{view_});
}

Buffer<i64> LeafFinder::voxels_of(const Buffer<Site>& sites) const {
  Buffer<i64> voxels(sites.device(), sites.size());
  for_each(sites.device(), sites.size(), FindSite{view_, sites.data(), voxels.data()});
  return voxels;
}

}  // namespace shardwork::voxels
