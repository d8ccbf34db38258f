// Finds the two nearest neighbours of twelve points on a circle.
#include <cmath>
#include <iostream>
#include <numbers>
#include <vector>

#include <shardwork/knn.hpp>

namespace sw = shardwork;

int main() try {
  constexpr int hours = 12;
  std::vector<double> points;
  for (int hour = 0; hour < hours; ++hour) {
    const double angle = 2 * std::numbers::pi * hour / hours;
    points.insert(points.end(), {std::sin(angle), std::cos(angle)});
  }

  sw::KnnOptions options;
  options.k = 2;
  const sw::KnnGraph graph = sw::knn_graph(sw::view_of(points.data(), hours, 2), options);

  const auto neighbors = graph.indices().to_vector<std::int32_t>();
  for (int hour = 0; hour < hours; ++hour)
    std::cout << hour << ": " << neighbors[2 * hour] << ", " << neighbors[(2 * hour) + 1] << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
