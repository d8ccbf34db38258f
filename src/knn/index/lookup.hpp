// Finds the neighbours of a batch of queries that every shard has. Each shard searches its own rows, and all
// get the merged lists, so the vectors never move.
#pragma once

#include <span>

#include "knn/index/segment.hpp"

namespace shardwork::knn {

struct Mask {
  const u8* allows = nullptr;  ///< a byte for each id, or null for all
  bool is_sparse = false;  ///< whether copying the allowed rows out costs less than passing over the others
};

/// All calls are collective.
class Lookup {
 public:
  Lookup(const Job& job, std::span<const std::shared_ptr<Segment>> segments, const CodedRows& centres,
         Mask mask, int width)
      : job_(job), segments_(segments), centres_(centres), mask_(mask), width_(width) {}

  i64 most_queries(int probes) const;

  Buffer<Key> exactly(const CodedRows& queries) const;
  /// A query whose cells hold too few rows is answered exactly.
  Buffer<Key> by_cells(const CodedRows& queries, int probes) const;

  /// For each key of these lists: how many of the query's `probes` nearest cells come before that of its row.
  std::vector<i32> ranks_of_cells(const CodedRows& queries, const Buffer<Key>& lists, int probes) const;

 private:
  /// Shows the block, or under a sparse mask copies of its allowed rows.
  void visit_allowed(const CodedRows& block, const std::function<void(const CodedRows&)>& see) const;
  Buffer<Key> scan_trees(const CodedRows& queries) const;
  Buffer<Key> scan_all(const CodedRows& queries) const;
  Buffer<Key> scan_cell_by_cell(const CodedRows& queries, int probes) const;
  Buffer<Key> scan_query_by_query(const CodedRows& queries, int probes) const;
  Buffer<Key> merge_shards(Buffer<Key> own) const;

  const Job& job_;
  std::span<const std::shared_ptr<Segment>> segments_;
  const CodedRows& centres_;
  Mask mask_;
  int width_;
};

}  // namespace shardwork::knn
