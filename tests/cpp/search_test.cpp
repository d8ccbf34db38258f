// The index, the tree, radius search and clusters, through the C++ API. These also run without AVX2.
#include <algorithm>
#include <cmath>

#include "shardwork/index.hpp"
#include "shardwork/workflows.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(Searches);

/// Small integers, whose distances float32 holds exactly.
struct Lattice {
  i64 rows;
  i64 length;
  std::vector<i8> values;

  Lattice(i64 row_count, i64 columns) : rows(row_count), length(columns) {
    for (i64 index = 0; index < rows * length; ++index)
      values.push_back(static_cast<i8>(random_word(1, 0, index) % 9));
  }

  Source source(Range part) const {
    return view_of(values.data() + (part.begin * length), part.size(), length);
  }
  Source source() const { return source({0, rows}); }

  int distance(Metric metric, i64 one, i64 other) const {
    int sum = 0;
    for (i64 column = 0; column < length; ++column) {
      const int difference = values[(one * length) + column] - values[(other * length) + column];
      sum += metric == Metric::manhattan ? std::abs(difference) : difference * difference;
    }
    return sum;
  }

  template <class Allows>
  std::vector<i32> nearest(Metric metric, i64 queries, int k, const Allows& allows) const {
    std::vector<i32> ids;
    for (i64 query = 0; query < queries; ++query) {
      std::vector<std::pair<int, i32>> all;
      for (i32 row = 0; row < rows; ++row) {
        if (allows(query, row)) all.emplace_back(distance(metric, query, row), row);
      }
      std::ranges::partial_sort(all, all.begin() + k);
      for (int place = 0; place < k; ++place) ids.push_back(all[place].second);
    }
    return ids;
  }
};

TEST_P(Searches, ATreeBreaksTiesByRow) {
  for (const auto& [length, k] : {std::pair{2, 5}, {3, 32}, {5, 40}}) {
    const Lattice points(700, length);
    for (const Metric metric : {Metric::sqeuclidean, Metric::manhattan}) {
      KnnOptions options;
      options.k = k;
      options.metric = metric;
      options.execution = on_shards(2);
      EXPECT_EQ(knn_graph(points.source(), options).indices().to_vector<i32>(),
                points.nearest(metric, points.rows, k, [](i64 query, i64 row) { return query != row; }));
    }
  }
}

TEST_P(Searches, AGrownIndexHeedsItsMask) {
  const Lattice vectors(9500, 10);
  VectorIndex index(vectors.source({0, 9000}), {Metric::sqeuclidean, 0, on_shards(2)});
  index.add(vectors.source({9000, 9500}));
  EXPECT_EQ(index.info().vectors, 9500);
  EXPECT_GT(index.info().cells, 0);
  std::vector<u8> mask(vectors.rows, 1);
  for (i64 row = 0; row < vectors.rows; row += 3) mask[row] = 0;
  SearchOptions options;
  options.exact = true;
  options.mask = view_of(mask.data(), vectors.rows);
  EXPECT_EQ(
      index.search(vectors.source({0, 20}), options).indices().to_vector<i32>(),
      vectors.nearest(Metric::sqeuclidean, 20, 10, [&](i64 /*query*/, i64 row) { return mask[row] != 0; }));

  SearchOptions quick;
  quick.k = 1;
  quick.recall = 0.5;
  const KnnGraph hits = index.search(vectors.source({9400, 9500}), quick);
  EXPECT_EQ(hits.info().method, KnnMethod::cells);
  EXPECT_EQ(hits.distances().to_vector<float>(), std::vector<float>(100));
}

TEST_P(Searches, ARadiusGraphHasEveryNearPair) {
  for (const auto& [length, radius] : {std::pair{3, 4}, {9, 70}}) {
    const Lattice vectors(600, length);
    std::vector<i32> expected;
    for (i64 row = 0; row < vectors.rows; ++row) {
      for (i32 other = 0; other < vectors.rows; ++other) {
        if (other != row && vectors.distance(Metric::sqeuclidean, row, other) <= radius)
          expected.push_back(other);
      }
    }
    const Graph graph =
        radius_graph(vectors.source(), {static_cast<double>(radius), Metric::sqeuclidean, on_shards(3)});
    EXPECT_EQ(graph.neighbors().to_vector<i32>(), expected);
  }
}

TEST_P(Searches, TwoFarGroupsAreTwoClusters) {
  Lattice vectors(100, 8);
  for (i64 row = 60; row < 100; ++row) vectors.values[row * 8] = 100;
  ClusterOptions options;
  options.resolution = 0.1;
  options.execution = on_shards(3);
  std::vector<i64> expected(60, 0);
  expected.resize(100, 1);
  EXPECT_EQ(cluster(vectors.source(), options).communities.membership.to_vector<i64>(), expected);
  std::ranges::replace(expected, 1, 60);
  EXPECT_EQ(duplicate_groups(vectors.source(), {30, Metric::euclidean, on_shards(2)}).to_vector<i64>(),
            expected);
}

}  // namespace
}  // namespace shardwork
