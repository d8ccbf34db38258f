// The C++ API against plain containers. These tests reach every kernel, and are the ones that the sanitizers
// run.
#include "shardwork/graph.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "device/algorithms/pack.hpp"
#include "graph/graph_part.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(GraphTest);

struct Input {
  std::vector<i64> sources;
  std::vector<i64> targets;
  std::vector<float> weights;

  Input() {
    RmatOptions options;
    options.scale = 10;
    options.edges = 6000;
    options.execution = one_cpu();
    const RmatEdges edges = rmat_edges(options);
    sources = edges.sources.to_vector<i64>();
    targets = edges.targets.to_vector<i64>();
    sources.resize(8500, 0);  // a long run of one pair, with the ids that tempt a marker
    targets.resize(8500, INT64_MIN);
    for (std::size_t edge = 0; edge < sources.size(); ++edge)
      weights.push_back(static_cast<float>(mix_bits(edge) % 16));
  }

  EdgeList list(bool weighted) const {
    EdgeList edges;
    edges.sources = view_of(sources.data(), std::ssize(sources));
    edges.targets = view_of(targets.data(), std::ssize(targets));
    if (weighted) edges.weights = view_of(weights.data(), std::ssize(weights));
    return edges;
  }
};

Graph build(const EdgeList& edges, GraphOptions options, const Execution& execution) {
  options.execution = execution;
  return build_graph(edges, options);
}

GraphOptions with(VertexOrder order, bool symmetrize, Duplicates rule, bool positions) {
  return {order, symmetrize, symmetrize, rule, false, positions, {}};
}

TEST_P(GraphTest, SumsMatchAMapAndRowsDescendByDegree) {
  const Input input;
  std::map<std::pair<i64, i64>, float> expected;
  for (std::size_t edge = 0; edge < input.sources.size(); ++edge)
    expected[{input.sources[edge], input.targets[edge]}] += input.weights[edge];
  const Graph graph =
      build(input.list(true), with(VertexOrder::degree, false, Duplicates::sum, false), on_shards(3));
  const auto offsets = graph.offsets().to_vector<i64>();
  const auto labels = graph.labels().to_vector<i64>();
  const auto neighbors = graph.neighbors().to_vector<i32>();
  const auto weights = graph.weights().to_vector<float>();
  std::map<std::pair<i64, i64>, float> stored;
  std::vector<std::pair<i64, i64>> order;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    order.emplace_back(offsets[row] - offsets[row + 1], labels[row]);
    EXPECT_TRUE(std::is_sorted(neighbors.begin() + offsets[row], neighbors.begin() + offsets[row + 1]));
    for (i64 edge = offsets[row]; edge < offsets[row + 1]; ++edge)
      stored[{labels[row], labels[neighbors[edge]]}] = weights[edge];
  }
  EXPECT_TRUE(stored == expected && neighbors.size() == expected.size());
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_P(GraphTest, EveryPathGivesTheCpuDigest) {
  const Input input;
  int trial = 0;
  for (const GraphOptions& options : {with(VertexOrder::degree, false, Duplicates::keep, false),
                                      with(VertexOrder::id, true, Duplicates::min, true),
                                      with(VertexOrder::degree, true, Duplicates::first, true)}) {
    const EdgeList edges = input.list(trial++ == 1);
    for (const int shards : {1, 3})
      EXPECT_EQ(build(edges, options, on_shards(shards)).digest(), build(edges, options, one_cpu()).digest());
  }
}

TEST_P(GraphTest, KeptIdsFillTheGapsAndASmallTableGrows) {
  const std::vector<i32> ids = {70'000, 3};
  EdgeList edges;
  edges.sources = view_of(ids.data(), 1);
  edges.targets = view_of(ids.data() + 1, 1);
  Execution tight = on_shards(2);
  tight.memory = 4 << 20;
  const Graph graph = build(edges, with(VertexOrder::keep, false, Duplicates::keep, false), tight);
  std::vector<i64> all(70'001);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_TRUE(graph.labels().to_vector<i64>() == all);
  EXPECT_EQ(graph.neighbors().to_vector<i32>(), std::vector<i32>{3});
}

TEST_P(GraphTest, CallsOnAGraphGiveTheCpuBytes) {
  const Input input;
  const GraphOptions options = with(VertexOrder::degree, false, Duplicates::keep, true);
  const Graph graph = build(input.list(true), options, on_shards(2));
  const Graph on_cpu = build(input.list(true), options, one_cpu());
  const std::vector<i64> vertices = graph.vertex_of(input.list(false).targets).to_vector<i64>();
  EXPECT_TRUE(graph.label_of(view_of(vertices.data(), std::ssize(vertices))).to_vector<i64>() ==
              input.targets);
  EXPECT_TRUE(graph.weak_components().labels.to_vector<i64>() ==
              on_cpu.weak_components().labels.to_vector<i64>());
  EXPECT_TRUE(graph.bfs(input.sources[0]).to_vector<i64>() == on_cpu.bfs(input.sources[0]).to_vector<i64>());
  const PageRankOptions personal{0.85, 4, 0, {{input.sources[0], 1}, {0, 2}}};
  EXPECT_TRUE(graph.pagerank(personal).ranks.to_vector<double>() ==
              on_cpu.pagerank(personal).ranks.to_vector<double>());

  const std::vector<GraphBlock> blocks = graph.blocks(2, 3);
  const std::vector<GraphBlock> expected = on_cpu.blocks(2, 3);
  ASSERT_EQ(blocks.size(), 6U);
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    EXPECT_EQ(ShardedArray{{blocks[block].offsets}}.to_vector<i64>(),
              ShardedArray{{expected[block].offsets}}.to_vector<i64>());
    EXPECT_EQ(ShardedArray{{blocks[block].neighbors}}.to_vector<i32>(),
              ShardedArray{{expected[block].neighbors}}.to_vector<i32>());
  }
}

void expect_the_same_walks(const Graph& graph, const Graph& expected, i64 source) {
  EXPECT_TRUE(bfs(graph, source).to_vector<i64>() == bfs(expected, source).to_vector<i64>());
  EXPECT_TRUE(shortest_paths(graph, source).to_vector<double>() ==
              shortest_paths(expected, source).to_vector<double>());
  EXPECT_TRUE(weak_components(graph).labels.to_vector<i64>() ==
              weak_components(expected).labels.to_vector<i64>());
  const PageRankOptions weighted{.max_iterations = 3, .personalization = {}, .weighted = true};
  EXPECT_TRUE(pagerank(graph, weighted).ranks.to_vector<double>() ==
              pagerank(expected, weighted).ranks.to_vector<double>());
  EXPECT_TRUE(ShardedArray{{neighbors_of(graph, source)}}.to_vector<i64>() ==
              ShardedArray{{neighbors_of(expected, source)}}.to_vector<i64>());
}

TEST_P(GraphTest, AnswersHaveTheCpuBytes) {
  const Input input;
  const ArrayView some_labels = view_of(input.sources.data(), 300);
  for (const auto& [shards, symmetrize] : {std::pair{1, true}, {2, false}}) {
    const GraphOptions options = with(VertexOrder::id, symmetrize, Duplicates::keep, false);
    const Graph graph = build(input.list(true), options, on_shards(shards));
    const Graph on_cpu = build(input.list(true), options, one_cpu());
    expect_the_same_walks(graph, on_cpu, input.sources[0]);
    EXPECT_TRUE(degrees(graph).to_vector<i64>() == degrees(on_cpu).to_vector<i64>());
    EXPECT_TRUE(core_numbers(graph).to_vector<i64>() == core_numbers(on_cpu).to_vector<i64>());
    EXPECT_TRUE(triangle_counts(graph).to_vector<i64>() == triangle_counts(on_cpu).to_vector<i64>());
    EXPECT_EQ(subgraph(graph, some_labels).digest(), subgraph(on_cpu, some_labels).digest());
    const LeidenOptions once{.iterations = 1, .weighted = symmetrize};
    EXPECT_EQ(leiden(graph, once).digest, leiden(on_cpu, once).digest);
  }
}

// Only a graph past 2^31 vertices has such neighbours, so this one is given them.
TEST_P(GraphTest, WideNeighborsGiveTheSameWalks) {
  const Input input;
  const GraphOptions options = with(VertexOrder::degree, true, Duplicates::min, false);
  const Graph wide = build(input.list(true), options, on_shards(2));
  wide.state().team.run([&](Communicator& team) {
    Slice& neighbors = wide.state().parts[team.rank()].neighbors;
    auto widened = Buffer<i64>::result(team.device(), neighbors.rows);
    pack_rows(team.device(), neighbors.view(), Dtype::int64, widened.data());
    neighbors = to_slice(std::move(widened), neighbors.offset);
  });
  expect_the_same_walks(wide, build(input.list(true), options, one_cpu()), input.sources[0]);
}

// Only edges that lie on the device are read twice, which dense ids need.
TEST_P(GraphTest, DenseIdsGiveTheCpuDigest) {
  const auto digest_on = [](const Execution& execution, const GraphOptions& options) {
    return build(rmat_edges({.scale = 11, .edges = 9000, .scramble = false, .execution = execution}).list(),
                 options, execution)
        .digest();
  };
  for (const VertexOrder order : {VertexOrder::id, VertexOrder::degree, VertexOrder::keep}) {
    const GraphOptions options = with(order, order != VertexOrder::id, Duplicates::first, true);
    for (const int shards : {1, 3})
      EXPECT_EQ(digest_on(on_shards(shards), options), digest_on(one_cpu(), options));
  }
}

// Ids that are not scrambled include 0, whose hash is that of an empty word.
TEST_P(GraphTest, LargeInputsFindTheirFrequentIdsInTheFront) {
  if (!location().is_cuda()) GTEST_SKIP() << "the CPU's id table has no front";
  RmatOptions rmat;
  rmat.scale = 22;
  rmat.scramble = false;
  rmat.execution = one_cpu();
  const RmatEdges edges = rmat_edges(rmat);
  GraphOptions options;
  options.execution = one_cpu();
  const Digest expected = build_graph(edges.list(), options).digest();
  options.execution = on_shards(1);
  EXPECT_EQ(build_graph(edges.list(), options).digest(), expected);
}

TEST_P(GraphTest, RmatDoesNotDependOnTheSplit) {
  RmatOptions options;
  options.scale = 40;
  options.edges = 1001;
  options.execution = one_cpu();
  const RmatEdges expected = rmat_edges(options);
  options.execution = on_shards(3);
  EXPECT_EQ(rmat_edges(options).targets.to_vector<i64>(), expected.targets.to_vector<i64>());
}

}  // namespace
}  // namespace shardwork
