#include "shardwork/workflows.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

template <auto Job, class Options>
auto on_vectors(const HeldSource& vectors, const Options& options) {
  return Job(vectors.source, options);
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
  module.def("radius_graph", on_vectors<radius_graph, RadiusOptions>, WithoutGil());
  module.def("duplicate_groups", on_vectors<duplicate_groups, RadiusOptions>, WithoutGil());
  module.def("cluster", on_vectors<cluster, ClusterOptions>, WithoutGil());
  module.def("fuzzy_graph", fuzzy_graph, WithoutGil());
}

}  // namespace shardwork::python
