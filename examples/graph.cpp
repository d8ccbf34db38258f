// Builds a small graph from ids that are far apart, ranks its vertices and finds its communities.
#include <iostream>
#include <vector>

#include <shardwork/graph.hpp>

namespace sw = shardwork;

int main() try {
  const std::vector<std::int64_t> sources = {400'000'000, 7, 7, -3};
  const std::vector<std::int64_t> targets = {7, 9001, -3, 9001};
  sw::EdgeList edges;
  edges.sources = sw::view_of(sources.data(), 4);
  edges.targets = sw::view_of(targets.data(), 4);

  sw::GraphOptions options;
  options.order = sw::VertexOrder::degree;
  options.symmetrize = true;
  const sw::Graph graph = sw::build_graph(edges, options);

  const auto labels = graph.labels().to_vector<std::int64_t>();
  const auto ranks = sw::pagerank(graph).ranks.to_vector<double>();
  const auto communities = sw::leiden(graph).membership.to_vector<std::int64_t>();
  for (std::size_t vertex = 0; vertex < labels.size(); ++vertex)
    std::cout << labels[vertex] << ": rank " << ranks[vertex] << ", community " << communities[vertex]
              << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
