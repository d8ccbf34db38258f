// Sorts the sites of leaves, drops repeats, and deals them out.
#pragma once

#include "team/communicator.hpp"
#include "voxels/build/key_packing.hpp"

namespace shardwork::voxels {

/// What `distinct_leaves` holds for each site, the site included.
inline constexpr i64 bytes_to_sort_leaf = 40;

/// Ascending.
Buffer<Site> distinct_leaves(std::vector<Buffer<Site>> lists, const KeyPacking& packing);

/// Collective. From each shard's distinct leaves, its even share of those of all. `check` hears how many
/// will arrive.
Buffer<Site> deal_leaves(Communicator& team, Buffer<Site> own, const KeyPacking& packing,
                         const std::function<void(i64)>& check);

}  // namespace shardwork::voxels
