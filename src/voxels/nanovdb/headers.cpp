// Writes the few hundred bytes that describe a grid.
#include <algorithm>
#include <limits>
#include <string_view>

#include "voxels/nanovdb/nodes.hpp"

namespace shardwork::voxels {
namespace {

template <class T>
nanovdb::Transform<T> transform_of(const GridInfo& info) {
  nanovdb::Transform<T> transform{{}, {}, {}, 1};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    transform.matrix[4 * axis] = static_cast<T>(info.voxel_size[axis]);
    transform.inverse[4 * axis] = static_cast<T>(1 / info.voxel_size[axis]);
    transform.translation[axis] = static_cast<T>(info.origin[axis]);
  }
  return transform;
}

// NanoVDB's own tools map the lowest index, and the highest plus one.
std::array<double, 6> world_box(const GridInfo& info, const nanovdb::Box& box) {
  constexpr double most = std::numeric_limits<double>::max();
  if (info.voxels == 0) return {most, most, most, -most, -most, -most};
  const auto world = [&](int axis, double index) {
    return (index * info.voxel_size[axis]) + info.origin[axis];
  };
  return {world(0, box.low.x),        world(1, box.low.y),        world(2, box.low.z),
          world(0, box.high.x + 1.0), world(1, box.high.y + 1.0), world(2, box.high.z + 1.0)};
}

nanovdb::GridHeader grid_header(const GridPart& part, const nanovdb::Box& box) {
  const GridInfo& info = part.info;
  const nanovdb::KindTraits& kind = nanovdb::traits_of(info.kind);
  nanovdb::GridHeader grid{};
  grid.magic = nanovdb::grid_magic;
  grid.checksum = ~u64{0};  // none
  grid.version = nanovdb::version;
  grid.flags = nanovdb::has_box | nanovdb::is_breadth_first |
               (info.kind == GridKind::density ? nanovdb::has_statistics : 0);
  grid.grid_count = 1;
  grid.bytes = part.layout.bytes;
  std::ranges::copy(std::string_view(kind.name), grid.name.begin());
  grid.single_transform = transform_of<float>(info);
  grid.transform = transform_of<double>(info);
  grid.world_box = world_box(info, box);
  grid.voxel_size = info.voxel_size;
  grid.grid_class = kind.grid_class;
  grid.grid_type = kind.grid_type;
  grid.blind_at = part.layout.blind_at;
  if (info.kind == GridKind::index) grid.value_count = info.voxels + 1;
  if (info.kind == GridKind::points) {
    grid.blind_count = 1;
    grid.value_count = info.points.value_or(0);
  }
  return grid;
}

nanovdb::TreeHeader tree_header(const GridPart& part) {
  const nanovdb::Layout& layout = part.layout;
  nanovdb::TreeHeader tree{{layout.leaves_at, layout.lowers_at, layout.uppers_at, nanovdb::root_at},
                           {static_cast<u32>(part.info.leaves), static_cast<u32>(part.info.lower_nodes),
                            static_cast<u32>(part.info.upper_nodes)},
                           {},
                           part.info.voxels};
  for (i64& at : tree.nodes_at) at -= nanovdb::tree_at;
  return tree;
}

nanovdb::BlindHeader blind_header(const GridPart& part) {
  constexpr u32 world_coordinates = 7;
  constexpr u32 attribute_array = 2;
  const auto point_bytes = static_cast<u32>(part.layout.point_bytes);
  const u32 type = point_bytes == sizeof(Triple<float>) ? nanovdb::float_triples : nanovdb::double_triples;
  return {sizeof(nanovdb::BlindHeader),
          part.info.points.value_or(0),
          point_bytes,
          world_coordinates,
          attribute_array,
          type,
          {"P"}};
}

}  // namespace

void describe_front(GridPart& part, const nanovdb::Root& root) {
  part.front = {grid_header(part, root.box), tree_header(part), root};
  part.set_bounds({root.box});
}

void write_point_header(const GridPart& part) {
  const nanovdb::BlindHeader blind = blind_header(part);
  const BufferShare& share = part.buffer;
  part.device().copy_in(share.data(Section::blind_header), &blind, Location::host(),
                        share.bytes_of(Section::blind_header).size());
}

}  // namespace shardwork::voxels
