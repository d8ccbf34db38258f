// Graphs from CSR arrays.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "shardwork/graph.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(GraphFromCsr);

constexpr i64 small_budget = 300 << 10;

struct Arrays {
  std::vector<i64> offsets;
  std::vector<i32> neighbors;
  std::vector<float> weights{};
  std::vector<i64> labels{};
  std::vector<i64> positions{};

  Graph graph(const Execution& execution, bool in_degree_order = false) const {
    const auto source = [](const auto& values) {
      return values.empty() ? Source() : Source(view_of(values.data(), std::ssize(values)));
    };
    return graph_from_csr(
        {source(offsets), source(neighbors), source(weights), source(labels), source(positions)},
        {in_degree_order, false, execution});
  }
};

Execution within(Execution execution, i64 budget) {
  execution.memory = budget;
  return execution;
}

TEST_P(GraphFromCsr, AGraphsOwnArraysGiveThatGraph) {
  RmatOptions rmat;
  rmat.scale = 12;
  rmat.edges = 20'000;
  rmat.execution = one_cpu();
  const RmatEdges edges = rmat_edges(rmat);
  std::vector<float> weights(20'000);
  std::iota(weights.begin(), weights.end(), -7.5F);
  EdgeList list = edges.list();
  list.weights = view_of(weights.data(), std::ssize(weights));
  list.vertex_range = {-3000, 3000};
  for (const VertexOrder order : {VertexOrder::id, VertexOrder::degree}) {
    const Graph built = build_graph(list, {order, false, false, {}, false, true, one_cpu()});
    const Arrays arrays{built.offsets().to_vector<i64>(), built.neighbors().to_vector<i32>(),
                        built.weights().to_vector<float>(), built.labels().to_vector<i64>(),
                        built.positions().to_vector<i64>()};
    for (const auto& [shards, budget] :
         {std::pair{1, i64{0}}, {4, 0}, {1, small_budget}, {3, small_budget}}) {
      const Graph graph = arrays.graph(within(on_shards(shards), budget), order == VertexOrder::degree);
      EXPECT_EQ(graph.digest(), built.digest());
      EXPECT_EQ(std::tuple(graph.info().loops, graph.info().max_degree, graph.info().degree_segments),
                std::tuple(built.info().loops, built.info().max_degree, built.info().degree_segments));
      EXPECT_EQ(graph.info().shard_rows, row_ranges(built, shards));
      EXPECT_TRUE(budget == 0 || graph.report().peak_bytes <= budget);
    }
  }
}

TEST_P(GraphFromCsr, RowsAreSortedStablyWithTheirWeights) {
  Arrays arrays{{0, 0, 3, 3, 15'000, 15'002, 15'002}, {}};
  std::vector<float> expected;
  for (int edge = 0; edge < 15'002; ++edge) {
    arrays.neighbors.push_back(static_cast<i32>(mix_bits(edge) % 6));
    arrays.weights.push_back(static_cast<float>(edge));
  }
  expected = arrays.weights;
  for (int row = 0; row < 6; ++row) {
    std::ranges::sort(expected.begin() + arrays.offsets[row], expected.begin() + arrays.offsets[row + 1], {},
                      [&](float edge) { return std::pair(arrays.neighbors[std::lround(edge)], edge); });
  }
  for (const auto& [shards, budget] : {std::pair{1, i64{0}}, {3, 0}, {2, small_budget}}) {
    const Graph graph = arrays.graph(within(on_shards(shards), budget));
    EXPECT_TRUE(graph.weights().to_vector<float>() == expected);
    EXPECT_EQ(graph.offsets().to_vector<i64>(), arrays.offsets);
    EXPECT_EQ(graph.labels().to_vector<i64>(), (std::vector<i64>{0, 1, 2, 3, 4, 5}));
  }
}

TEST_P(GraphFromCsr, TakesNoRowsAndNoEdges) {
  EXPECT_EQ((Arrays{{0}, {}}.graph(on_shards(2)).offsets().to_vector<i64>()), std::vector<i64>{0});
  EXPECT_EQ((Arrays{{0, 0, 0}, {}}.graph(on_shards(3), true).info().vertices), 2);
}

TEST_P(GraphFromCsr, SaysWhatIsWrong) {
  const std::vector<std::pair<Arrays, std::string>> cases = {
      {{{}, {}}, "no offsets"},
      {{{1, 2}, {0}}, "must start at 0, not at 1"},
      {{{0, 1, 3}, {0, 1}}, "from 0 to 3, but there are 2 neighbors"},
      {{{0, 1, INT64_MAX, 2}, {0, 1}}, "descend, as they do in row 2"},
      {{{0, INT64_MIN, 1, 2}, {0, 1}}, "descend, as they do in row 0"},
      {{{0, 1, 2}, {0, 2}}, "edge 1 leads to the vertex 2, but the graph has 2 rows"},
      {{{0, 1, 2}, {-1, 0}}, "edge 0 leads to the vertex -1"},
      {{{0, 1, 2}, {0, 1}, {1}}, "2 edges but 1 weights"},
      {{{0, 1, 2}, {0, 1}, {1, NAN}}, "edge 1 has the weight NaN"},
      {{{0, 1, 2}, {0, 1}, {}, {5}}, "2 rows but 1 labels"},
      {{{0, 1, 2, 3}, {0, 1, 2}, {}, {-5, 9, -5}}, "two rows have the label -5"},
      {{{0, 1, 2}, {0, 1}, {}, {}, {0}}, "2 edges but 1 positions"},
      {{{0, 2, 3, 5}, {0, 1, 2, 0, 1}}, "not in degree order: row 2"},
  };
  for (const auto& each : cases) {
    for (const int shards : {1, 3})
      EXPECT_TRUE(
          mentions(error_of<InputError>([&] { each.first.graph(on_shards(shards), true); }), each.second));
  }
}

}  // namespace
}  // namespace shardwork
