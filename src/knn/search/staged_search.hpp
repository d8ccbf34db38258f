// Exact search as a GPU does it best. The lists start with the picks from a few rows. Each later slice of
// rows is prefiltered against frozen lists, which keeps the tensor cores apart from the waits of measuring.
#pragma once

#include "knn/search/shortlist.hpp"

namespace shardwork::knn {

class StagedSearch {
 public:
  /// The memory would do for `most_queries`.
  StagedSearch(const Job& job, i64 queries, i64 most_queries, int width);

  /// Beside the lists.
  static i64 bytes_per_query(int width) { return Shortlister::bytes_per_query(width) + 28; }

  /// Offers the pairing's block to its lists. It calls `after_slice` with the rows of each slice.
  void see(const Pairing& pairing, i64 most_slice_rows, const std::function<void(i64)>& after_slice);

 private:
  void start_lists(const Pairing& pairing);
  /// Returns the mean length of the shortlists.
  double offer_slice(const Pairing& pairing, Range slice) const;

  const Job& job_;
  Shortlister shortlister_;
  Buffer<u32> lists_;
  i64 slice_rows_ = 0;  // of the next slice, or 0 before the first block
  i64 least_slice_rows_ = 0;
};

}  // namespace shardwork::knn
