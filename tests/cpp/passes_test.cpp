// Builders under a budget that makes them work in passes.
#include <algorithm>
#include <atomic>
#include <span>

#include "shardwork/graph.hpp"
#include "shardwork/voxels.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(Passes);

constexpr i64 budget = 300 << 10;

TEST_P(Passes, AGridHasTheSameBytes) {
  std::vector<float> points(3 * 6000);
  for (std::size_t index = 0; index < points.size(); ++index)
    points[index] = static_cast<float>(mix_bits(index) % 50'000) / 150;
  const Source source = view_of(points.data(), 6000, 3);
  for (const auto& [kind, shards] :
       {std::pair{GridKind::index, 2}, {GridKind::density, 1}, {GridKind::points, 3}}) {
    VoxelOptions options;
    options.grid = kind;
    options.execution = one_cpu();
    const VoxelGrid expected = voxelize(source, options);
    options.execution = on_shards(shards);
    options.execution.memory = budget;
    const VoxelGrid grid = voxelize(source, options);
    EXPECT_EQ(grid.digest(), expected.digest());
    EXPECT_EQ(grid.coords().to_vector<i32>(), expected.coords().to_vector<i32>());
    EXPECT_LE(grid.report().peak_bytes, budget);
  }
}

struct CountedPoints {
  std::vector<float> points;
  std::atomic<i64> rows_read = 0;

  CountedPoints(i64 rows, float side) : points(3 * rows) {
    for (std::size_t index = 0; index < points.size(); ++index)
      points[index] = static_cast<float>(mix_bits(index) % 50'000) / 50'000 * side;
    std::ranges::sort(std::span(reinterpret_cast<Triple<float>*>(points.data()), rows), {},
                      &Triple<float>::y);
  }

  /// How often a build reads all the points. It must give the grid that a build from the array does.
  double passes(GridKind kind, Execution execution) {
    const i64 rows = std::ssize(points) / 3;
    Source source;
    source.add(Dtype::float32, rows, 3, [&](i64 first, i64 count, void* to) {
      rows_read += count;
      std::copy_n(points.begin() + (3 * first), 3 * count, static_cast<float*>(to));
    });
    VoxelOptions options;
    options.grid = kind;
    options.with_buffer = true;
    options.execution = one_cpu();
    const Digest expected = voxelize(view_of(points.data(), rows, 3), options).digest();
    options.execution = std::move(execution);
    rows_read = 0;
    EXPECT_EQ(voxelize(source, options).digest(), expected);
    return static_cast<double>(rows_read) / static_cast<double>(rows);
  }
};

TEST_P(Passes, PointsThatDoNotFitAreReadOnceIfTheirLeavesFit) {
  CountedPoints cloud(2'000'000, 120);
  for (const int shards : {1, 2}) {
    Execution execution = on_shards(shards);
    execution.memory = 16 << 20;
    EXPECT_EQ(cloud.passes(GridKind::index, execution), 1);
  }
}

TEST_P(Passes, APointGridReadsItsPointsAFewTimesHoweverManyWindowsItHas) {
  CountedPoints cloud(200'000, 100);
  for (const int shards : {1, 3}) {
    Execution execution = on_shards(shards);
    execution.memory = 1 << 20;
    EXPECT_LT(cloud.passes(GridKind::points, execution), 5.1);
  }
}

TEST_P(Passes, AGraphHasTheSameBytes) {
  RmatOptions rmat;
  rmat.scale = 10;
  rmat.execution = one_cpu();
  const RmatEdges edges = rmat_edges(rmat);
  EdgeList list = edges.list();
  list.weights = list.targets;
  for (const int shards : {1, 3}) {
    GraphOptions options;
    options.order = VertexOrder::degree;
    options.positions = options.symmetrize = shards == 3;
    options.execution = one_cpu();
    const Graph expected = build_graph(list, options);
    options.execution = on_shards(shards);
    options.execution.memory = budget;
    const Graph graph = build_graph(list, options);
    EXPECT_EQ(graph.digest(), expected.digest());
    EXPECT_EQ(std::tuple(graph.info().loops, graph.info().max_degree, graph.info().degree_segments),
              std::tuple(expected.info().loops, expected.info().max_degree, expected.info().degree_segments));
    EXPECT_LE(graph.report().peak_bytes, budget);
  }
}

}  // namespace
}  // namespace shardwork
