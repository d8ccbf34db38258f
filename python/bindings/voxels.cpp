#include "shardwork/voxels.hpp"

#include "bindings.hpp"

namespace shardwork::python {

void bind_voxels(nb::module_& module) {
  nb::enum_<GridKind>(module, "GridKind")
      .value("index", GridKind::index)
      .value("density", GridKind::density)
      .value("points", GridKind::points);
  nb::enum_<Reduction>(module, "Reduction")
      .value("mean", Reduction::mean)
      .value("direction", Reduction::direction)
      .value("mode", Reduction::mode);
  nb::class_<VoxelOptions>(module, "VoxelOptions")
      .def(nb::init<>())
      .def_rw("voxel_size", &VoxelOptions::voxel_size)
      .def_rw("origin", &VoxelOptions::origin)
      .def_rw("grid", &VoxelOptions::grid)
      .def_rw("skip_invalid", &VoxelOptions::skip_invalid)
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
      .def_ro("shard_leaves", &GridInfo::shard_leaves);
  bind_result<VoxelGrid>(module, "VoxelGrid")
      .def_prop_ro("info", &VoxelGrid::info)
      .def(
          "buffer", [](const VoxelGrid& grid, int gpu) { return grid.buffer({gpu}); }, WithoutGil())
      .def("save", &VoxelGrid::save, WithoutGil())
      .def("coords", &VoxelGrid::coords, WithoutGil())
      .def("points", &VoxelGrid::points, WithoutGil())
      .def(
          "stored_counts", [](const VoxelGrid& grid) { return grid.counts(); }, WithoutGil())
      .def(
          "counts",
          [](const VoxelGrid& grid, const HeldSource& points) { return grid.counts(points.source); },
          WithoutGil())
      .def(
          "index_of",
          [](const VoxelGrid& grid, const HeldSource& points) { return grid.index_of(points.source); },
          WithoutGil())
      .def(
          "reduce",
          [](const VoxelGrid& grid, const HeldSource& points, const HeldSource& values, Reduction rule) {
            return grid.reduce(points.source, values.source, rule);
          },
          WithoutGil());
  module.def(
      "voxelize",
      [](const HeldSource& points, const VoxelOptions& options) { return voxelize(points.source, options); },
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
