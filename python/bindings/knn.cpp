#include "shardwork/knn.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

KnnGraph build_knn_graph(const HeldSource& vectors, KnnOptions options, const HeldSource& start,
                         const HeldSource& queries) {
  options.start = start.source;
  options.queries = queries.source;
  return knn_graph(vectors.source, options);
}

NeighborLists dedup(const HeldSource& candidates, const HeldSource& distances, const DedupOptions& options) {
  return dedup_neighbors(candidates.source, options, distances.source);
}

}  // namespace

void bind_knn(nb::module_& module) {
  nb::enum_<Metric>(module, "Metric")
      .value("euclidean", Metric::euclidean)
      .value("sqeuclidean", Metric::sqeuclidean)
      .value("cosine", Metric::cosine)
      .value("inner_product", Metric::inner_product)
      .value("manhattan", Metric::manhattan)
      .value("hamming", Metric::hamming)
      .value("correlation", Metric::correlation);
  nb::enum_<KnnMethod>(module, "KnnMethod")
      .value("exact", KnnMethod::exact)
      .value("cells", KnnMethod::cells)
      .value("descent", KnnMethod::descent);
  nb::class_<KnnOptions>(module, "KnnOptions")
      .def(nb::init<>())
      .def_rw("k", &KnnOptions::k)
      .def_rw("metric", &KnnOptions::metric)
      .def_rw("exact", &KnnOptions::exact)
      .def_rw("include_self", &KnnOptions::include_self)
      .def_rw("seed", &KnnOptions::seed)
      .def_rw("recall", &KnnOptions::recall)
      .def_rw("random_start", &KnnOptions::random_start)
      .def_rw("execution", &KnnOptions::execution);
  nb::class_<KnnInfo>(module, "KnnInfo")
      .def(nb::init<>())
      .def_rw("rows", &KnnInfo::rows)
      .def_rw("vectors", &KnnInfo::vectors)
      .def_rw("length", &KnnInfo::length)
      .def_rw("k", &KnnInfo::k)
      .def_rw("method", &KnnInfo::method)
      .def_rw("recall", &KnnInfo::recall)
      .def_rw("sampled_rows", &KnnInfo::sampled_rows)
      .def_rw("probes", &KnnInfo::probes)
      .def_rw("rounds", &KnnInfo::rounds)
      .def_rw("underflowed_rows", &KnnInfo::underflowed_rows)
      .def_rw("metric", &KnnInfo::metric)
      .def_rw("include_self", &KnnInfo::include_self)
      .def_rw("answers_queries", &KnnInfo::answers_queries);
  nb::class_<DedupOptions>(module, "DedupOptions")
      .def(nb::init<>())
      .def_rw("k", &DedupOptions::k)
      .def_rw("seed", &DedupOptions::seed)
      .def_rw("execution", &DedupOptions::execution);
  bind_result<KnnGraph>(module, "KnnGraph")
      .def_prop_ro("info", &KnnGraph::info)
      .def("indices", &KnnGraph::indices)
      .def("distances", &KnnGraph::distances)
      .def("edge_sources", &KnnGraph::edge_sources, WithoutGil());
  bind_result<NeighborLists>(module, "NeighborLists")
      .def_prop_ro("filled", &NeighborLists::filled)
      .def("indices", &NeighborLists::indices)
      .def("distances", &NeighborLists::distances);
  module.def("knn_graph", build_knn_graph, WithoutGil());
  module.def("knn_from_arrays", knn_from_arrays, WithoutGil());
  module.def("dedup_neighbors", dedup, WithoutGil());
}

}  // namespace shardwork::python
