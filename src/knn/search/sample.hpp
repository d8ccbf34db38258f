// The exact neighbours of some random rows. They measure a graph's recall, and foretell that of a cell scan.
#pragma once

#include <vector>

#include "knn/search/inverted_lists.hpp"

namespace shardwork::knn {

struct Recall {
  double mean = 0;
  double standard_error = 0;

  /// From the sum of the rows' found neighbours, that of their squares, and the share of rows left out.
  static Recall of_sample(i64 rows, int k, i64 sum, i64 squares, double unsampled);

  /// With a margin, since the rows outside the sample count too.
  bool reaches(double wanted) const { return mean - (2.5 * standard_error) >= wanted; }
};

class Sample {
 public:
  /// Collective. `rows` are those that Draw::recall_sample picks.
  Sample(const Job& job, const Vectors& vectors, Window<float> rows);

  i64 size() const { return rows_.rows.size(); }

  /// Collective. With `inverted`, the lists are numbered by place. A tie with the k-th neighbour counts.
  Recall recall_of(const RowTable<Key>& lists, const InvertedLists* inverted) const;
  /// Collective. Entry p is the share of true neighbours that are hubs, or in a row's p nearest cells.
  std::vector<double> coverage_of(const InvertedLists& inverted) const;
  bool has_hubs() const { return hubs_.size() > 0; }
  /// Those of these places that hold a hub, as from select_indices.
  Buffer<i64> hubs_among(const InvertedLists& inverted, Range places) const;

 private:
  const Job& job_;
  DrawnRows drawn_;
  CodedWindow rows_;
  Buffer<Key> nearest_;  // k for each row
  // Under the inner product a huge row is a neighbour of half of all rows, whose cells say nothing about it.
  // Such rows are hubs. They ascend.
  Buffer<u32> hubs_;
};

}  // namespace shardwork::knn
