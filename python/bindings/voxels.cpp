#include "shardwork/voxels.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

template <auto Operation>
ShardedArray on_points(const VoxelGrid& grid, const HeldSource& points, const HeldSource& batch) {
  return Operation(grid, points.source, batch.source);
}

}  // namespace

void bind_voxels(nb::module_& module) {
  nb::enum_<GridKind>(module, "GridKind")
      .value("index", GridKind::index)
      .value("density", GridKind::density)
      .value("points", GridKind::points);
  nb::enum_<Reduction>(module, "Reduction")
      .value("mean", Reduction::mean)
      .value("direction", Reduction::direction)
      .value("mode", Reduction::mode)
      .value("min", Reduction::min)
      .value("max", Reduction::max)
      .value("sum", Reduction::sum);
  nb::class_<VoxelOptions>(module, "VoxelOptions")
      .def(nb::init<>())
      .def_rw("voxel_size", &VoxelOptions::voxel_size)
      .def_rw("origin", &VoxelOptions::origin)
      .def_rw("grid", &VoxelOptions::grid)
      .def_rw("skip_invalid", &VoxelOptions::skip_invalid)
      .def_rw("with_buffer", &VoxelOptions::with_buffer)
      .def_rw("execution", &VoxelOptions::execution);
  nb::class_<GridInfo>(module, "GridInfo")
      .def_ro("kind", &GridInfo::kind)
      .def_ro("voxel_size", &GridInfo::voxel_size)
      .def_ro("origin", &GridInfo::origin)
      .def_ro("points", &GridInfo::points)
      .def_ro("skipped", &GridInfo::skipped)
      .def_ro("voxels", &GridInfo::voxels)
      .def_ro("leaves", &GridInfo::leaves)
      .def_ro("lower_nodes", &GridInfo::lower_nodes)
      .def_ro("upper_nodes", &GridInfo::upper_nodes)
      .def_ro("lowest", &GridInfo::lowest)
      .def_ro("highest", &GridInfo::highest)
      .def_ro("bytes", &GridInfo::bytes)
      .def_ro("clouds", &GridInfo::clouds)
      .def_ro("shard_leaves", &GridInfo::shard_leaves);
  bind_result<VoxelGrid>(module, "VoxelGrid")
      .def_prop_ro("info", &VoxelGrid::info)
      .def(
          "buffer", [](const VoxelGrid& grid, int gpu) { return grid.buffer({gpu}); }, WithoutGil())
      .def(
          "save",
          [](const VoxelGrid& grid, const std::filesystem::path& path, bool has_old_magic) {
            save_grid(grid, path, has_old_magic ? NvdbMagic::old : NvdbMagic::current);
          },
          WithoutGil())
      .def("coords", &VoxelGrid::coords, WithoutGil())
      .def("points", &VoxelGrid::points, WithoutGil())
      .def(
          "stored_counts", [](const VoxelGrid& grid) { return grid.counts(); }, WithoutGil())
      .def("counts", on_points<voxel_counts>, WithoutGil())
      .def("index_of", on_points<index_of>, WithoutGil())
      .def("representatives", on_points<voxel_representatives>, WithoutGil())
      .def(
          "reduce",
          [](const VoxelGrid& grid, const HeldSource& points, const HeldSource& values, Reduction rule,
             const HeldSource& batch) {
            return reduce_voxels(grid, points.source, values.source, rule, batch.source);
          },
          WithoutGil())
      .def("batch_offsets", batch_offsets, WithoutGil())
      .def("neighbor_table", neighbor_table, WithoutGil())
      .def("dilate", dilate, WithoutGil())
      .def("coarsen", coarsen, WithoutGil())
      .def("refine", refine, WithoutGil())
      .def(
          "select",
          [](const VoxelGrid& grid, const HeldSource& mask) { return select_voxels(grid, mask.source); },
          WithoutGil())
      .def("select_cloud", select_cloud, WithoutGil())
      .def("union", grid_union, WithoutGil())
      .def("intersection", grid_intersection, WithoutGil());
  module.def(
      "voxelize",
      [](const HeldSource& points, VoxelOptions options, const HeldSource& batch) {
        options.batch = batch.source;
        return voxelize(points.source, options);
      },
      WithoutGil());
  module.def(
      "voxelize_mesh",
      [](const HeldSource& vertices, const HeldSource& faces, const VoxelOptions& options) {
        return voxelize_mesh(vertices.source, faces.source, options);
      },
      WithoutGil());
  module.def("load_grid", load_grid, WithoutGil());
  module.def(
      "choose_voxel_size",
      [](const HeldSource& points, double wanted, const VoxelOptions& options) {
        return choose_voxel_size(points.source, wanted, options);
      },
      WithoutGil());
}

}  // namespace shardwork::python
