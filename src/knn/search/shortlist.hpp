// Offers ranges of rows to lists with few exact distances. Scan measures every row that beats a list's last
// key of the moment, most of which later rows push out again. Here the codes first choose what a list starts
// with, and rows are then filtered against frozen lists, so that all queries of a range share one sweep of
// it.
#pragma once

#include "knn/job.hpp"
#include "knn/kernels/kernels.hpp"

namespace shardwork::knn {

class Shortlister {
 public:
  /// For lists of `width` keys. The shortlists take `room` times their usual capacity.
  Shortlister(const Job& job, i64 queries, int width, int room = 1);

  static int usual_capacity(int width) { return (6 * width) + 64; }
  static i64 bytes_per_query(int width);
  const Shortlists& shortlists() const { return shortlists_; }

  /// `entries` and `probes` name the same pairs. If `starts_lists`, each query has one entry.
  void offer(const Entries& entries, const Probes& probes, bool starts_lists) const;

  // The steps of `offer`.
  void start_lists(const Entries& entries) const;
  /// The entries choose from so many ranges, which make up these rows.
  void prefilter(const Entries& entries, i64 ranges, Range rows) const;
  void rerank(const Entries& entries, const Probes& probes, bool repeats_lists) const;

 private:
  const Job& job_;
  Buffer<u32> counts_;
  Buffer<u32> rows_;
  Shortlists shortlists_;
};

}  // namespace shardwork::knn
