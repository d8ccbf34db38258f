// Keeps a nearest-neighbour graph in files, so that a later run, or Python, need not build it again.
#include <filesystem>
#include <iostream>
#include <vector>

#include <shardwork/files.hpp>

namespace sw = shardwork;

namespace {

constexpr int count = 12;
constexpr int k = 2;

sw::KnnGraph neighbors_of_squares() {
  std::vector<int> squares(count);
  for (int number = 0; number < count; ++number) squares[number] = number * number;
  sw::KnnOptions options;
  options.k = k;
  return sw::knn_graph(sw::view_of(squares.data(), count), options);
}

sw::Graph graph_of(const sw::KnnGraph& knn) {
  std::vector<std::int64_t> offsets(knn.info().rows + 1);
  for (std::int64_t row = 0; row < std::ssize(offsets); ++row) offsets[row] = row * knn.info().k;
  const auto neighbors = knn.indices().to_vector<std::int32_t>();
  sw::CsrArrays arrays;
  arrays.offsets = sw::view_of(offsets.data(), std::ssize(offsets));
  arrays.neighbors = sw::view_of(neighbors.data(), std::ssize(neighbors));
  return sw::graph_from_csr(arrays);
}

}  // namespace

int main() try {
  if (!std::filesystem::exists("knn.npz")) sw::save_knn(neighbors_of_squares(), "knn.npz");
  const sw::KnnGraph knn = sw::load_knn("knn.npz");

  if (!std::filesystem::exists("graph.npz")) {
    const sw::Graph graph = graph_of(knn);
    sw::save_graph(graph, "graph.npz", {{"pagerank", graph.pagerank().ranks}});
  }
  std::cout << knn.digest().text() << '\n' << sw::load_graph("graph.npz").digest().text() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
