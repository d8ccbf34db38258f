// What some queries' true neighbours say about a scan of the nearest cells. The scan is exact within its
// cells, so its recall is the share of the neighbours that lie in them.
#pragma once

#include <vector>

#include "knn/search/sample.hpp"

namespace shardwork::knn {

class Coverage {
 public:
  Coverage() = default;
  /// For each of a query's `width` neighbours, how many cells are nearer to the query than its own. It need
  /// count only up to `most_useful`.
  Coverage(std::vector<i32> ranks, int width, int most_useful)
      : ranks_(std::move(ranks)), width_(width), most_useful_(most_useful) {}

  int width() const { return width_; }
  i64 queries() const { return std::ssize(ranks_) / width_; }

  Recall recall_with(int probes, int k);
  /// The fewest probes that reach this recall, or 0 if no useful number does.
  int probes_for(double wanted, int k);

 private:
  void tabulate(int k);

  std::vector<i32> ranks_;
  int width_ = 0;
  int most_useful_ = 0;
  int tabulated_k_ = 0;
  std::vector<Recall> by_probes_;
};

}  // namespace shardwork::knn
