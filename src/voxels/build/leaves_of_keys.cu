// The leaves of a grid whose voxels are known by their sorted keys.
#include "device/launch.hpp"
#include "voxels/build/compact.hpp"

namespace shardwork::voxels {
namespace {

struct WriteLeafOfKeys {
  const u64* voxel_keys;
  KeyPacking packing;
  LeavesView leaves;
  i32* clouds;

  SW_HD void operator()(i64 leaf) const {
    const Range voxels = leaves.voxels_of(leaf);
    LeafMask mask{};
    for (i64 voxel = voxels.begin; voxel < voxels.end; ++voxel) {
      // Constant indices keep the mask in a GPU's registers.
      const u64 offset = voxel_keys[voxel] % leaf_voxels;
      for (u64 word = 0; word < LeafMask::size; ++word)
        mask.words[word] |= word == offset / 64 ? u64{1} << (offset % 64) : 0;
    }
    const Site site = packing.unpack(voxel_keys[voxels.begin]).leaf();
    leaves[leaf] = nanovdb::index_leaf(site.voxel, mask, voxels.begin);
    if (clouds != nullptr) clouds[leaf] = site.cloud;
  }
};

}  // namespace

void write_leaves_of_keys(GridPart& part, const VoxelKeys& voxels) {
  part.allocate_compact();
  for_each(part.device(), part.leaves.size(),
           WriteLeafOfKeys{voxels.keys.data(), voxels.packing, part.all_leaves(), part.clouds.data()});
}

}  // namespace shardwork::voxels
