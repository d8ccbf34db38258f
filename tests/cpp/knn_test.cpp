#include "shardwork/knn.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "knn/rules.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(Knn);

constexpr std::array metrics{Metric::euclidean, Metric::sqeuclidean, Metric::cosine, Metric::inner_product};

float uniform(u64 seed, i64 index) {
  return (static_cast<float>(random_word(seed, 0, index) >> 40) * 0x1p-23F) - 1;
}

struct Rows {
  i64 count;
  i64 length;
  std::vector<float> values = std::vector<float>(count * length);

  Source source() const { return view_of(values.data(), count, length); }
};

/// A four-dimensional box, laid into `length` dimensions, with a little noise.
Rows sheet(i64 count, i64 length, u64 seed = 1) {
  Rows rows{count, length};
  for (i64 index = 0; index < count * length; ++index) {
    rows.values[index] = 0.02F * uniform(seed, index);
    for (i64 axis = 0; axis < 4; ++axis)
      rows.values[index] +=
          uniform(seed + 100, (index / length * 4) + axis) * uniform(7, (index % length * 4) + axis);
  }
  return rows;
}

double true_distance(Metric metric, const float* a, const float* b, i64 length) {
  double dot = 0;
  double squares = 0;
  for (i64 column = 0; column < length; ++column) {
    dot += double{a[column]} * b[column];
    squares += (double{a[column]} - b[column]) * (double{a[column]} - b[column]);
  }
  if (metric == Metric::inner_product) return -dot;
  if (metric != Metric::cosine) return metric == Metric::euclidean ? std::sqrt(squares) : squares;
  return 1 - (dot / std::sqrt(true_distance(Metric::inner_product, a, a, length) *
                              true_distance(Metric::inner_product, b, b, length)));
}

/// Checks the canonical form and the distances of every `step`-th row, and returns their recall against
/// float64.
double checked_recall(const Rows& rows, const KnnGraph& graph, Metric metric, i64 step) {
  const i64 k = graph.info().k;
  const std::vector<i32> ids = graph.indices().to_vector<i32>();
  const std::vector<float> distances = graph.distances().to_vector<float>();
  double right = 0;
  double scored = 0;
  for (i64 row = 0; row < rows.count; row += step) {
    std::vector<double> all(rows.count);
    for (i64 other = 0; other < rows.count; ++other)
      all[other] = true_distance(metric, &rows.values[row * rows.length], &rows.values[other * rows.length],
                                 rows.length);
    all[row] = INFINITY;
    std::vector<double> sorted = all;
    std::ranges::nth_element(sorted, sorted.begin() + k - 1);
    for (i64 at = row * k; at < (row + 1) * k; ++at) {
      EXPECT_NEAR(distances[at], all.at(ids[at]), 1e-5 * (1 + std::abs(distances[at])));
      EXPECT_TRUE(at == row * k ||
                  std::pair(distances[at - 1], ids[at - 1]) < std::pair(distances[at], ids[at]));
      right += all[ids[at]] <= sorted[k - 1] + (1e-5 * std::abs(sorted[k - 1])) + 1e-9 ? 1 : 0;
      ++scored;
    }
  }
  return right / scored;
}

KnnOptions options_for(i64 k, Metric metric, Execution execution) {
  KnnOptions options;
  options.k = k;
  options.metric = metric;
  options.execution = std::move(execution);
  return options;
}

TEST_P(Knn, ExactSearchAgreesWithFloat64) {
  for (const auto& [length, k] : {std::pair{3, 1}, {50, 33}, {200, 100}}) {
    const Rows rows = sheet(301, length);
    for (const Metric metric : metrics) {
      const KnnGraph graph =
          knn_graph(rows.source(), options_for(k, metric, on_shards(length == 50 ? 3 : 1)));
      EXPECT_EQ(checked_recall(rows, graph, metric, 1), 1);
      EXPECT_EQ(graph.digest(), knn_graph(rows.source(), options_for(k, metric, one_cpu())).digest());
    }
  }
}

// With the largest value just below `unit` the job scales nothing, so the rule can be applied to every pair
// here.
TEST_P(Knn, TheFilterDropsNoPairThatBelongs) {
  for (u64 seed = 0; seed < 12; ++seed) {
    Rows rows{260, 8 * (1 + (static_cast<i64>(seed) % 3 * 4))};
    for (i64 index = 0; index < std::ssize(rows.values); ++index) {
      const i64 spread = seed % 4 == 0 ? index / rows.length : seed % 4 == 1 ? index % rows.length : index;
      const float value = seed % 4 == 3 ? std::round(2 * uniform(seed, index)) + 1000 : uniform(seed, index);
      rows.values[index] =
          std::ldexp(value, seed % 4 == 3 ? 19 : 29 - static_cast<int>(mix_bits(spread) % (8 * seed + 1)));
    }
    rows.values[0] = 0.75F * knn::unit;
    for (const Metric metric : {Metric::euclidean, Metric::inner_product}) {
      std::vector<i32> expected;
      for (i64 row = 0; row < rows.count; ++row) {
        std::vector<knn::Key> keys;
        for (u32 other = 0; other < rows.count; ++other) {
          const float distance =
              knn::distance_between({metric, static_cast<int>(rows.length)}, &rows.values[row * rows.length],
                                    &rows.values[other * rows.length]);
          if (other != row) keys.push_back(knn::key_of(distance, other));
        }
        std::ranges::sort(keys);
        for (int place = 0; place < 5; ++place)
          expected.push_back(static_cast<i32>(knn::row_of(keys[place])));
      }
      EXPECT_EQ(knn_graph(rows.source(), options_for(5, metric, on_shards(1))).indices().to_vector<i32>(),
                expected)
          << seed;
    }
  }
}

// Otherwise the rows that float32 cannot sum would have other bits than the rest, at some scales only.
TEST(KnnDistance, TheUnboundedSumIsFloat32sOwn) {
  for (const int length : {8, 40, 200}) {
    const Rows rows = sheet(100, length);
    for (i64 row = 1; row < rows.count; ++row) {
      const float* first = rows.values.data();
      const float* other = first + (row * length);
      EXPECT_EQ(knn::unbounded_sum<false>(first, other, length),
                knn::sum_terms<knn::Term::square>(first, other, length));
      EXPECT_EQ(knn::unbounded_sum<true>(first, other, length),
                knn::sum_terms<knn::Term::product>(first, other, length));
    }
  }
}

TEST_P(Knn, Bfloat16IsTheUpperHalfOfFloat32) {
  Rows rows = sheet(200, 10);
  std::vector<u16> halves;
  for (float& value : rows.values) {
    halves.push_back(bits_as<u32>(value) >> 16);
    value = bits_as<float>(u32{halves.back()} << 16);
  }
  ArrayView view = view_of(halves.data(), rows.count, rows.length);
  view.dtype = Dtype::bfloat16;
  const KnnOptions options = options_for(5, Metric::euclidean, on_shards(2));
  EXPECT_EQ(knn_graph(view, options).digest(), knn_graph(rows.source(), options).digest());
}

TEST_P(Knn, DescentAloneFindsTheNeighbours) {
  const Rows rows = sheet(400, 70);
  KnnOptions options = options_for(20, Metric::euclidean, on_shards(2));
  options.random_start = true;
  const KnnGraph graph = knn_graph(rows.source(), options);
  EXPECT_EQ(graph.info().method, KnnMethod::descent);
  EXPECT_GE(checked_recall(rows, graph, options.metric, 1), 0.99);
  options.execution = one_cpu();
  EXPECT_EQ(graph.digest(), knn_graph(rows.source(), options).digest());
}

TEST_P(Knn, CellsReachTheRecall) {
  const Rows rows = sheet(8300, 7);
  const KnnGraph graph = knn_graph(rows.source(), options_for(6, Metric::euclidean, on_shards(1)));
  EXPECT_EQ(graph.info().method, KnnMethod::cells);
  EXPECT_GE(checked_recall(rows, graph, Metric::euclidean, 17), 0.99);
}

TEST_P(Knn, LargeGraphsHaveTheSameBytesOnAnySplitAndBudget) {
  const Rows rows = sheet(20'000, 72);
  for (const Metric metric : {Metric::euclidean, Metric::cosine, Metric::inner_product}) {
    const i64 k = metric == Metric::cosine ? 70 : 10;
    const KnnGraph expected = knn_graph(rows.source(), options_for(k, metric, one_cpu()));
    EXPECT_GE(checked_recall(rows, expected, metric, 101), 0.99);
    for (const auto& [shards, memory] : {std::pair{1, 0}, {7, 0}, {2, 12 << 20}}) {
      KnnOptions options = options_for(k, metric, on_shards(shards));
      options.execution.memory = memory;
      const KnnGraph graph = knn_graph(rows.source(), options);
      EXPECT_EQ(graph.digest(), expected.digest()) << shards;
      EXPECT_TRUE(memory == 0 || graph.report().peak_bytes <= memory);
    }
  }
}

TEST_P(Knn, FewQueriesAmongManyRowsAreExact) {
  const Rows rows = sheet(20'000, 9);
  const Rows queries = sheet(3, 9, 2);
  KnnOptions options = options_for(2, Metric::sqeuclidean, on_shards(1));
  options.queries = queries.source();
  const std::vector<i32> ids = knn_graph(rows.source(), options).indices().to_vector<i32>();
  for (i64 query = 0; query < queries.count; ++query) {
    std::vector<i32> order(rows.count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + 2, {}, [&](i64 row) {
      return true_distance(options.metric, &queries.values[query * 9], &rows.values[row * 9], 9);
    });
    EXPECT_TRUE(std::equal(order.begin(), order.begin() + 2, ids.begin() + (2 * query)));
  }
}

TEST_P(Knn, DedupKeepsTheFirstOfEachIdAndFillsTheRest) {
  constexpr i64 rows = 150;
  constexpr i64 columns = 70;
  std::vector<i64> candidates(rows * columns);
  std::vector<float> distances(candidates.size());
  std::iota(distances.begin(), distances.end(), 0.0F);
  for (i64 index = 0; index < rows * columns; ++index)
    candidates[index] = static_cast<i64>(mix_bits(index) % (2 + (index / columns * 2))) - 1;
  for (const i64 k : {1, 40, 149}) {
    const auto dedup = [&](const Execution& execution) {
      return dedup_neighbors(view_of(candidates.data(), rows, columns), {k, 3, execution},
                             view_of(distances.data(), rows, columns));
    };
    const NeighborLists lists = dedup(on_shards(2));
    const std::vector<i64> ids = lists.indices().to_vector<i64>();
    const std::vector<float> moved = lists.distances().value_or(ShardedArray()).to_vector<float>();
    i64 filled = 0;
    for (i64 row = 0; row < rows; ++row) {
      std::set<i64> seen{row};
      i64 at = row * k;
      for (i64 index = row * columns; index < (row + 1) * columns && at < (row + 1) * k; ++index) {
        if (candidates[index] < 0 || candidates[index] >= rows || !seen.insert(candidates[index]).second)
          continue;
        ASSERT_EQ(std::pair(ids[at], moved[at]), std::pair(candidates[index], distances[index]));
        ++at;
      }
      for (; at < (row + 1) * k; ++at, ++filled)
        ASSERT_TRUE(ids[at] >= 0 && ids[at] < rows && seen.insert(ids[at]).second && std::isinf(moved[at]));
    }
    EXPECT_EQ(lists.filled(), filled);
    EXPECT_EQ(lists.digest(), dedup(one_cpu()).digest());
  }
}

TEST_P(Knn, AbsurdSizesAreRefusedBeforeAnythingIsRead) {
  const auto refusal = [&](i64 rows, i64 length) {
    Source source;
    source.add(Dtype::uint8, rows, length, [](i64, i64, void*) { FAIL() << "the input was read"; });
    return error_of<Error>([&] { knn_graph(source, options_for(5, Metric::euclidean, on_shards(1))); });
  };
  EXPECT_TRUE(mentions(refusal(i64{1} << 31, 4), "2147483648 vectors, and the limit is 2147483647"));
  EXPECT_TRUE(mentions(refusal(100, 16385), "the limit is 16384"));
}

}  // namespace
}  // namespace shardwork
