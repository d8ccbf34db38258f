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
    i64 voxel = voxels.begin;
    // The keys ascend word by word, and constant indices keep the mask in a GPU's registers.
    for (u32 word = 0; word < LeafMask::size; ++word) {
      u64 bits = 0;
      for (; voxel < voxels.end && voxel_keys[voxel] % leaf_voxels / 64 == word; ++voxel)
        bits |= u64{1} << (voxel_keys[voxel] % 64);
      mask.words[word] = bits;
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
