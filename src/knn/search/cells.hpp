// k-means cells: their centres, the rows of each, and a scan of those nearest to each query.
#pragma once

#include "knn/search/shortlist.hpp"
#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// Collective. The same on every shard.
CodedWindow train_centres(const Job& job, const Vectors& vectors);

/// Puts near centres side by side, so that consecutive places need the rows of few other cells.
CodedWindow group_centres(const Job& job, const CodedRows& centres);

/// A key for each query and each cell. There must be some of both.
Buffer<Key> measure_centres(const Job& job, const CodedRows& queries, const CodedRows& centres);
/// The keys of each query's `count` nearest cells.
Buffer<Key> nearest_centres(const Job& job, const CodedRows& queries, const CodedRows& centres, int count);
/// What that needs for each query.
i64 bytes_for_nearest(int count);

Buffer<u32> cell_of_own_rows(const Job& job, const Vectors& vectors, const CodedRows& centres);

/// A row's place is its number once the rows are sorted by cell.
struct CellOrder {
  Buffer<u32> starts;  ///< the first place of each cell, and then the end of the last
  Buffer<u32> order;   ///< the row at each place
  Buffer<u32> places;  ///< the place of each row
};

/// Rows and places are both numbered from `first`.
CellOrder sort_into_cells(const Buffer<u32>& cell_of_row, i64 cells, i64 first = 0);

/// Offers each query of a batch the cells that come at some ranks of distance.
class CellScan {
 public:
  /// For lists of `width` keys. It reports this fraction as it goes.
  CellScan(const Job& job, const CodedRows& queries, const CodedRows& centres, Range ranks, int width,
           double fraction);

  static i64 bytes_per_query(Range ranks, int width);

  /// The block's rows are sorted by cell, and `starts` is as in CellOrder.
  void offer(const Pairing& pairing, const u32* starts) const;
  /// Lets `offer` pass over a block that has no cell of a stage. It waits for the device.
  void note_reach(const Buffer<u32>& starts);
  /// For the rows that `offer` reads.
  void wish_for_cells(const Buffer<u32>& starts, Wishes wishes) const;

 private:
  /// Each query with its cells of some ranks, sorted by cell.
  struct Stage {
    Probes probes;
    Buffer<u32> cells;
    Buffer<u32> lists;
    std::optional<Range> reach{};  ///< the places from its first cell to its last
  };

  static std::vector<Stage> plan_stages(const Job& job, const Buffer<Key>& nearest, Range ranks);

  Communicator& team_;
  double fraction_;
  Buffer<Key> nearest_;
  std::vector<Stage> stages_;
  Shortlister shortlister_;
};

/// Of a batch: so that the CPU's queries stay in its cache, and it reports progress every second or so.
i64 most_scanning_queries(const Job& job);

}  // namespace shardwork::knn
