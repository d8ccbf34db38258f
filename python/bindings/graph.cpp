#include "shardwork/graph.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

using IdRange = std::pair<std::int64_t, std::int64_t>;

void bind_options(nb::module_& module) {
  nb::enum_<VertexOrder>(module, "VertexOrder")
      .value("id", VertexOrder::id)
      .value("degree", VertexOrder::degree)
      .value("keep", VertexOrder::keep);
  nb::enum_<Duplicates>(module, "Duplicates")
      .value("keep", Duplicates::keep)
      .value("first", Duplicates::first)
      .value("min", Duplicates::min)
      .value("max", Duplicates::max)
      .value("sum", Duplicates::sum);
  nb::class_<GraphOptions>(module, "GraphOptions")
      .def(nb::init<>())
      .def_rw("order", &GraphOptions::order)
      .def_rw("symmetrize", &GraphOptions::symmetrize)
      .def_rw("drop_loops", &GraphOptions::drop_loops)
      .def_rw("duplicates", &GraphOptions::duplicates, nb::for_setter(nb::arg("value").none()))
      .def_rw("transpose", &GraphOptions::transpose)
      .def_rw("positions", &GraphOptions::positions)
      .def_rw("execution", &GraphOptions::execution);
  nb::class_<CsrOptions>(module, "CsrOptions")
      .def(nb::init<>())
      .def_rw("in_degree_order", &CsrOptions::in_degree_order)
      .def_rw("allows_nan", &CsrOptions::allows_nan)
      .def_rw("execution", &CsrOptions::execution);
  nb::class_<PageRankOptions>(module, "PageRankOptions")
      .def(nb::init<>())
      .def_rw("damping", &PageRankOptions::damping)
      .def_rw("max_iterations", &PageRankOptions::max_iterations)
      .def_rw("tolerance", &PageRankOptions::tolerance)
      .def_rw("personalization", &PageRankOptions::personalization)
      .def_rw("weighted", &PageRankOptions::weighted);
  nb::class_<LeidenOptions>(module, "LeidenOptions")
      .def(nb::init<>())
      .def_rw("resolution", &LeidenOptions::resolution)
      .def_rw("seed", &LeidenOptions::seed)
      .def_rw("iterations", &LeidenOptions::iterations)
      .def_rw("weighted", &LeidenOptions::weighted);
  nb::class_<RmatOptions>(module, "RmatOptions")
      .def(nb::init<>())
      .def_rw("scale", &RmatOptions::scale)
      .def_rw("edges", &RmatOptions::edges, nb::for_setter(nb::arg("value").none()))
      .def_rw("quadrants", &RmatOptions::quadrants)
      .def_rw("scramble", &RmatOptions::scramble)
      .def_rw("seed", &RmatOptions::seed)
      .def_rw("execution", &RmatOptions::execution);
}

void bind_results(nb::module_& module) {
  nb::class_<GraphInfo>(module, "GraphInfo")
      .def_ro("vertices", &GraphInfo::vertices)
      .def_ro("edges", &GraphInfo::edges)
      .def_ro("loops", &GraphInfo::loops)
      .def_ro("max_degree", &GraphInfo::max_degree)
      .def_ro("weighted", &GraphInfo::weighted)
      .def_ro("has_positions", &GraphInfo::has_positions)
      .def_ro("degree_segments", &GraphInfo::degree_segments)
      .def_ro("shard_rows", &GraphInfo::shard_rows)
      .def_ro("shard_edges", &GraphInfo::shard_edges);
  nb::class_<GraphBlock>(module, "GraphBlock")
      .def_ro("place", &GraphBlock::place)
      .def_ro("row_range", &GraphBlock::row_range)
      .def_ro("column_range", &GraphBlock::column_range)
      .def_ro("rows", &GraphBlock::rows)
      .def_ro("offsets", &GraphBlock::offsets)
      .def_ro("neighbors", &GraphBlock::neighbors)
      .def_ro("weights", &GraphBlock::weights)
      .def_ro("positions", &GraphBlock::positions);
  nb::class_<Components>(module, "Components")
      .def_ro("labels", &Components::labels)
      .def_ro("count", &Components::count);
  nb::class_<PageRank>(module, "PageRank")
      .def_ro("ranks", &PageRank::ranks)
      .def_ro("iterations", &PageRank::iterations)
      .def_ro("converged", &PageRank::converged);
  nb::class_<Communities>(module, "Communities")
      .def_ro("membership", &Communities::membership)
      .def_ro("sizes", &Communities::sizes)
      .def_ro("count", &Communities::count)
      .def_ro("modularity", &Communities::modularity)
      .def_ro("report", &Communities::report)
      .def_prop_ro("digest", [](const Communities& found) { return found.digest.text(); });
}

Graph build(const std::array<const HeldSource*, 5>& columns, IdRange vertex_range, bool allows_nan,
            std::shared_ptr<const Dictionary> names, const GraphOptions& options) {
  return build_graph({columns[0]->source, columns[1]->source, columns[2]->source, columns[3]->source,
                      vertex_range, std::move(names), columns[4]->source, allows_nan},
                     options);
}

Graph from_csr(const std::array<const HeldSource*, 5>& arrays, std::shared_ptr<const Dictionary> names,
               const CsrOptions& options) {
  return graph_from_csr({.offsets = arrays[0]->source,
                         .neighbors = arrays[1]->source,
                         .weights = arrays[2]->source,
                         .labels = arrays[3]->source,
                         .positions = arrays[4]->source,
                         .names = std::move(names)},
                        options);
}

auto rmat(const RmatOptions& options) {
  const RmatEdges edges = rmat_edges(options);
  return std::pair(edges.sources, edges.targets);
}

}  // namespace

void bind_graph(nb::module_& module) {
  bind_options(module);
  bind_results(module);
  bind_result<Graph>(module, "Graph")
      .def_prop_ro("info", &Graph::info)
      .def_prop_ro("names", &Graph::names)
      .def("offsets", &Graph::offsets)
      .def("neighbors", &Graph::neighbors)
      .def("labels", &Graph::labels)
      .def("weights", &Graph::weights)
      .def("positions", &Graph::positions)
      .def(
          "vertex_of", [](const Graph& graph, const HeldSource& ids) { return graph.vertex_of(ids.source); },
          WithoutGil())
      .def(
          "label_of", [](const Graph& graph, const HeldSource& ids) { return graph.label_of(ids.source); },
          WithoutGil())
      .def("row_ranges", &Graph::row_ranges, WithoutGil())
      .def("blocks", &Graph::blocks, WithoutGil())
      .def("weak_components", &Graph::weak_components, WithoutGil())
      .def("bfs", &Graph::bfs, WithoutGil())
      .def("pagerank", &Graph::pagerank, WithoutGil())
      .def("degrees", degrees, WithoutGil())
      .def("neighbors_of", neighbors_of, WithoutGil())
      .def(
          "subgraph", [](const Graph& graph, const HeldSource& ids) { return subgraph(graph, ids.source); },
          WithoutGil())
      .def("shortest_paths", shortest_paths, WithoutGil())
      .def("leiden", leiden, WithoutGil())
      .def("core_numbers", core_numbers, WithoutGil())
      .def("triangle_counts", triangle_counts, WithoutGil());
  module.def("build_graph", build, nb::arg("columns"), nb::arg("vertex_range"), nb::arg("allows_nan"),
             nb::arg("names").none(), nb::arg("options"), WithoutGil());
  module.def("graph_from_csr", from_csr, nb::arg("arrays"), nb::arg("names").none(), nb::arg("options"),
             WithoutGil());
  module.def("rmat_edges", rmat, WithoutGil());
}

}  // namespace shardwork::python
