#include "shardwork/workflows.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

template <auto Job, class Options>
auto on_rows(const HeldSource& rows, const Options& options) {
  return Job(rows.source, options);
}

void bind_scans(nb::module_& module) {
  nb::class_<NormalOptions>(module, "NormalOptions")
      .def(nb::init<>())
      .def_rw("k", &NormalOptions::k)
      .def_rw("viewpoint", &NormalOptions::viewpoint)
      .def_rw("execution", &NormalOptions::execution);
  nb::class_<OutlierOptions>(module, "OutlierOptions")
      .def(nb::init<>())
      .def_rw("k", &OutlierOptions::k)
      .def_rw("deviations", &OutlierOptions::deviations)
      .def_rw("execution", &OutlierOptions::execution);
  nb::enum_<TerrainSurface>(module, "TerrainSurface")
      .value("mean", TerrainSurface::mean)
      .value("top", TerrainSurface::top);
  nb::class_<TerrainOptions>(module, "TerrainOptions")
      .def(nb::init<>())
      .def_rw("cell_size", &TerrainOptions::cell_size)
      .def_rw("horizontal_unit", &TerrainOptions::horizontal_unit)
      .def_rw("vertical_unit", &TerrainOptions::vertical_unit)
      .def_rw("surface", &TerrainOptions::surface)
      .def_rw("fill_holes", &TerrainOptions::fill_holes)
      .def_rw("skip_invalid", &TerrainOptions::skip_invalid)
      .def_rw("execution", &TerrainOptions::execution);
  nb::class_<Terrain>(module, "Terrain")
      .def_ro("heights", &Terrain::heights)
      .def_ro("origin", &Terrain::origin)
      .def_ro("points", &Terrain::points)
      .def_ro("measured_cells", &Terrain::measured_cells)
      .def_ro("filled_cells", &Terrain::filled_cells)
      .def_prop_ro("digest", [](const Terrain& terrain) { return terrain.digest.text(); })
      .def_ro("report", &Terrain::report);
  module.def("estimate_normals", on_rows<estimate_normals, NormalOptions>, WithoutGil());
  module.def("find_outliers", on_rows<find_outliers, OutlierOptions>, WithoutGil());
  module.def("make_terrain", on_rows<make_terrain, TerrainOptions>, WithoutGil());
}

}  // namespace

void bind_workflows(nb::module_& module) {
  nb::class_<RadiusOptions>(module, "RadiusOptions")
      .def(nb::init<>())
      .def_rw("radius", &RadiusOptions::radius)
      .def_rw("metric", &RadiusOptions::metric)
      .def_rw("execution", &RadiusOptions::execution);
  nb::class_<ClusterOptions>(module, "ClusterOptions")
      .def(nb::init<>())
      .def_rw("k", &ClusterOptions::k)
      .def_rw("metric", &ClusterOptions::metric)
      .def_rw("exact", &ClusterOptions::exact)
      .def_rw("recall", &ClusterOptions::recall)
      .def_rw("resolution", &ClusterOptions::resolution)
      .def_rw("seed", &ClusterOptions::seed)
      .def_rw("execution", &ClusterOptions::execution);
  nb::class_<Clusters>(module, "Clusters")
      .def_ro("neighbors", &Clusters::neighbors)
      .def_ro("graph", &Clusters::graph)
      .def_ro("communities", &Clusters::communities);
  module.def("radius_graph", on_rows<radius_graph, RadiusOptions>, WithoutGil());
  module.def("duplicate_groups", on_rows<duplicate_groups, RadiusOptions>, WithoutGil());
  module.def("cluster", on_rows<cluster, ClusterOptions>, WithoutGil());
  module.def("fuzzy_graph", fuzzy_graph, WithoutGil());
  bind_scans(module);
}

}  // namespace shardwork::python
