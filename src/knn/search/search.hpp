// Exact search: every row of some blocks is offered to every query.
#pragma once

#include <optional>

#include "knn/search/staged_search.hpp"
#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

class Search {
 public:
  /// Blocks will be about `block_rows` long.
  Search(const Job& job, Shape shape, const CodedRows& queries, int width, bool skips_self, i64 block_rows);

  /// What a search needs for each query.
  static i64 bytes_per_query(int width) { return (24 * i64{width}) + 8; }

  void see(const CodedRows& block);
  /// `width` keys for each query.
  Buffer<Key> finish() &&;

  /// Called as the search goes on, with the pairs since the last call.
  std::function<void(i64)> on_progress;

 private:
  i64 most_rows_to_come() const;
  void scan_block();

  const Job& job_;
  Pairing pairing_;
  std::optional<StagedSearch> staged_;  // on a GPU, where the budget allows
  i64 parts_ =
      1;  // otherwise a few queries cannot fill a device, so each gets a list for each part of a block
  Buffer<Key> lists_;
  Buffer<u32> entry_lists_;
  Buffer<u32> entry_parts_;
  i64 rows_seen_ = 0;
};

/// Merges `parts` sets of lists, which share no row, into one.
Buffer<Key> merge_lists(Device& device, Buffer<Key> lists, i64 parts, int width);

/// Collective. The `width` nearest vectors of each query; of each vector if they are the same object.
RowTable<Key> search_exactly(const Job& job, const Vectors& vectors, const Vectors& queries, int width);

}  // namespace shardwork::knn
