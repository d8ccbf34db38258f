// Reads our grids through NanoVDB's own portable header, for test_nvdb.py.
#include <stddef.h>

#define PNANOVDB_C
#include "PNanoVDB.h"

// For a voxel, what the leaf, lower node, upper node and root above it say.
struct Answer {
  double value;  // the index, the density, or the number of points
  int64_t first_point_at;
  pnanovdb_coord_t boxes[4][2];
  float statistics[4][4];
};

static void read_value(pnanovdb_buf_t buf, uint32_t type, pnanovdb_root_handle_t root,
                       pnanovdb_leaf_handle_t leaf, const pnanovdb_coord_t* voxel, struct Answer* answer) {
  const pnanovdb_grid_handle_t grid = {{0}};
  pnanovdb_uint32_t level = 0;
  const pnanovdb_address_t address =
      pnanovdb_root_get_value_address_and_level(type, buf, root, voxel, &level);
  if (type == PNANOVDB_GRID_TYPE_FLOAT) {
    answer->value = pnanovdb_read_float(buf, address);
  } else if (type == PNANOVDB_GRID_TYPE_ONINDEX) {
    answer->value = (double)pnanovdb_root_onindex_get_value_index(buf, address, voxel, level);
  } else {
    // The header's 16-bit read leaves the next entry in the upper half, so its range function is of no use.
    const uint32_t offset = pnanovdb_leaf_coord_to_offset(voxel);
    const uint64_t begin =
        offset == 0 ? 0 : pnanovdb_leaf_pointindex_get_value(buf, leaf, offset - 1) & 0xffff;
    const uint64_t first = pnanovdb_leaf_pointindex_get_offset(buf, leaf) + begin;
    answer->value = (double)((pnanovdb_leaf_pointindex_get_value(buf, leaf, offset) & 0xffff) - begin);
    const uint32_t size =
        pnanovdb_gridblindmetadata_get_value_size(buf, pnanovdb_grid_get_gridblindmetadata(buf, grid, 0));
    answer->first_point_at =
        (int64_t)(pnanovdb_grid_get_gridblindmetadata_value_address(buf, grid, 0).byte_offset +
                  (first * size));
  }
}

#define READ_STATISTICS(node, out)                                                         \
  (out)[0] = pnanovdb_read_float(buf, pnanovdb_##node##_get_min_address(type, buf, node)); \
  (out)[1] = pnanovdb_read_float(buf, pnanovdb_##node##_get_max_address(type, buf, node)); \
  (out)[2] = pnanovdb_read_float(buf, pnanovdb_##node##_get_ave_address(type, buf, node)); \
  (out)[3] = pnanovdb_read_float(buf, pnanovdb_##node##_get_stddev_address(type, buf, node))

#define READ_BRANCH(node, level)                                       \
  answer->boxes[level][0] = pnanovdb_##node##_get_bbox_min(buf, node); \
  answer->boxes[level][1] = pnanovdb_##node##_get_bbox_max(buf, node); \
  READ_STATISTICS(node, answer->statistics[level])

// The voxels must be active.
void describe(uint32_t* words, uint64_t word_count, const pnanovdb_coord_t* voxels, int64_t count,
              struct Answer* answers) {
  const pnanovdb_buf_t buf = pnanovdb_make_buf(words, word_count);
  const pnanovdb_grid_handle_t grid = {{0}};
  const uint32_t type = pnanovdb_grid_get_grid_type(buf, grid);
  const pnanovdb_root_handle_t root = pnanovdb_tree_get_root(buf, pnanovdb_grid_get_tree(buf, grid));
  for (int64_t index = 0; index < count; ++index) {
    const pnanovdb_coord_t* voxel = voxels + index;
    struct Answer* answer = answers + index;
    const pnanovdb_upper_handle_t upper =
        pnanovdb_root_get_child(type, buf, root, pnanovdb_root_find_tile(type, buf, root, voxel));
    const pnanovdb_lower_handle_t lower =
        pnanovdb_upper_get_child(type, buf, upper, pnanovdb_upper_coord_to_offset(voxel));
    const pnanovdb_leaf_handle_t leaf =
        pnanovdb_lower_get_child(type, buf, lower, pnanovdb_lower_coord_to_offset(voxel));
    const pnanovdb_coord_t low = pnanovdb_leaf_get_bbox_min(buf, leaf);
    const int32_t extent = (int32_t)pnanovdb_leaf_get_bbox_dif_and_flags(buf, leaf);
    answer->boxes[0][0] = low;
    answer->boxes[0][1] =
        (pnanovdb_coord_t){low.x + (extent & 255), low.y + (extent >> 8 & 255), low.z + (extent >> 16 & 255)};
    READ_STATISTICS(leaf, answer->statistics[0]);
    READ_BRANCH(lower, 1);
    READ_BRANCH(upper, 2);
    READ_BRANCH(root, 3);
    read_value(buf, type, root, leaf, voxel, answer);
  }
}
