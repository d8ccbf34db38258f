#include "knn/index/coverage.hpp"

namespace shardwork::knn {

void Coverage::tabulate(int k) {
  if (tabulated_k_ == k) return;
  // What each further probe adds to the sum of the queries' found neighbours, and to that of their squares.
  std::vector<i64> sums(most_useful_ + 1);
  std::vector<i64> squares(most_useful_ + 1);
  for (i64 query = 0; query < queries(); ++query) {
    std::vector<i32> ranks(ranks_.begin() + (query * width_), ranks_.begin() + (query * width_) + k);
    std::ranges::sort(ranks);
    for (i64 found = 0; found < k && ranks[found] < most_useful_; ++found) {
      sums[ranks[found] + 1] += 1;
      squares[ranks[found] + 1] += (2 * found) + 1;
    }
  }
  by_probes_.assign(1, Recall{});
  for (int probes = 1; probes <= most_useful_; ++probes) {
    sums[probes] += sums[probes - 1];
    squares[probes] += squares[probes - 1];
    by_probes_.push_back(Recall::of_sample(queries(), k, sums[probes], squares[probes], 1));
  }
  tabulated_k_ = k;
}

Recall Coverage::recall_with(int probes, int k) {
  tabulate(k);
  return by_probes_[probes];
}

int Coverage::probes_for(double wanted, int k) {
  for (int probes = 1; probes <= most_useful_; ++probes) {
    if (wanted == 0 || recall_with(probes, k).reaches(wanted)) return probes;
  }
  return 0;
}

}  // namespace shardwork::knn
