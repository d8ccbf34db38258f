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
      .def(nb::init<VertexOrder, bool, bool, std::optional<Duplicates>, bool, bool, Execution>(),
           nb::arg("order"), nb::arg("symmetrize"), nb::arg("drop_loops"), nb::arg("duplicates").none(),
           nb::arg("transpose"), nb::arg("positions"), nb::arg("execution"));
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
}

PageRank pagerank(const Graph& graph, double damping, int max_iterations, double tolerance,
                  std::vector<std::pair<std::int64_t, double>> personalization) {
  return graph.pagerank({damping, max_iterations, tolerance, std::move(personalization)});
}

Graph build(const std::array<const HeldSource*, 5>& columns, IdRange vertex_range, bool allows_nan,
            std::shared_ptr<const Dictionary> names, const GraphOptions& options) {
  return build_graph({columns[0]->source, columns[1]->source, columns[2]->source, columns[3]->source,
                      vertex_range, std::move(names), columns[4]->source, allows_nan},
                     options);
}

auto rmat(int scale, std::optional<std::int64_t> count, std::array<double, 3> quadrants, bool scramble,
          std::uint64_t seed, const Execution& execution) {
  const RmatEdges edges = rmat_edges({scale, count, quadrants, scramble, seed, execution});
  return std::pair(edges.sources, edges.targets);
}

}  // namespace

void bind_graph(nb::module_& module) {
  bind_options(module);
  bind_results(module);
  bind_result<Graph>(module, "Graph")
      .def_prop_ro("info", &Graph::info)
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
      .def("pagerank", pagerank, WithoutGil());
  module.def("build_graph", build, nb::arg("columns"), nb::arg("vertex_range"), nb::arg("allows_nan"),
             nb::arg("names").none(), nb::arg("options"), WithoutGil());
  module.def("rmat_edges", rmat, nb::arg("scale"), nb::arg("edges").none(), nb::arg("quadrants"),
             nb::arg("scramble"), nb::arg("seed"), nb::arg("execution"), WithoutGil());
}

}  // namespace shardwork::python
