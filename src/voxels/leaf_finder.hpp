// Finds a site among a shard's leaves, and the shard that has it.
#pragma once

#include "team/exchange/route.hpp"
#include "voxels/grid_part.hpp"

namespace shardwork::voxels {

struct FinderView {
  LeavesView leaves;  ///< with global numbers for voxels
  i64 leaf_count;
  u32* slots;  ///< a hash table of leaves, counted from 1; null for a binary search
  u64 last_slot;

  SW_HD u64 first_slot_of(const Site& leaf) const {
    const auto both = [](i32 high, i32 low) {
      return u64{static_cast<u32>(high)} << 32 | static_cast<u32>(low);
    };
    return mix_bits(both(leaf.voxel.x, leaf.voxel.y) +
                    (both(leaf.cloud, leaf.voxel.z) * 0x9e3779b97f4a7c15)) &
           last_slot;
  }
  /// For lower_bound.
  SW_HD WordPair operator[](i64 leaf) const { return leaves.site_of(leaf).key(); }

  /// -1 if this shard has no such leaf.
  SW_HD i64 leaf_of(const Site& site) const {
    if (site.is_nowhere()) return -1;
    if (slots == nullptr) {
      const i64 leaf = lower_bound(*this, {0, leaf_count}, site.leaf().key());
      return leaf < leaf_count && site.shares_node(leaves.site_of(leaf), leaf_shift) ? leaf : -1;
    }
    for (u64 slot = first_slot_of(site.leaf());; slot = (slot + 1) & last_slot) {
      const i64 leaf = i64{slots[slot]} - 1;
      if (leaf < 0 || site.shares_node(leaves.site_of(leaf), leaf_shift)) return leaf;
    }
  }

  /// -1 if the leaf is, or if the voxel is not active.
  SW_HD i64 voxel_in(i64 leaf, Coord voxel) const {
    const u32 offset = offset_in_leaf(voxel);
    return leaf >= 0 && leaves[leaf].mask.has(offset) ? leaves.voxels_before(leaf, offset) : -1;
  }
  SW_HD i64 voxel_of(const Site& site) const { return voxel_in(leaf_of(site), site.voxel); }
};

class LeafFinder {
 public:
  /// It makes a hash table if so many searches repay it, and the budget has room.
  LeafFinder(Device& device, const GridPart& part, i64 searches);

  FinderView view() const { return view_; }
  /// The global row of each site, or -1.
  Buffer<i64> voxels_of(const Buffer<Site>& sites) const;

 private:
  Buffer<u32> slots_;
  FinderView view_;
};

template <class SiteOf>
struct FindLeafOwner {
  SiteOf site_of;
  const WordPair* splitters;
  int shards;
  u32* owners;

  SW_HD void operator()(i64 index) const {
    WordPair after = site_of(index).key();
    after.second |= 1;  // the key of a leaf is even
    owners[index] = static_cast<u32>(lower_bound(splitters, {0, shards}, after));
  }
};

/// Collective. Item i goes to the shard that has or would have the leaf of site_of(i), unless that is
/// nowhere.
template <class SiteOf>
Route route_to_owners(Communicator& team, const GridPart& part, i64 count, const SiteOf& site_of) {
  const auto splitters = Buffer<WordPair>::copy_of(team.device(), part.splitters);
  const Buffer<u32> owners(team.device(), count);
  for_each(team.device(), count,
           FindLeafOwner<SiteOf>{site_of, splitters.data(), team.size(), owners.data()});
  return {team, owners.data(), count, bounded_splitters(team.size(), team.size())};
}

struct SiteInList {
  const Site* sites;

  SW_HD Site operator()(i64 index) const { return sites[index]; }
};

}  // namespace shardwork::voxels
