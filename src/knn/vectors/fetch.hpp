// Gets a shard only those rows of a resident table that it needs, where a visit would bring it all of them.
#pragma once

#include "knn/vectors/wishes.hpp"

namespace shardwork::knn {

/// A resident table of any type, whose rows are whole words.
struct TableWords {
  template <class T>
  TableWords(const RowTable<T>& table)
      : starts(table.starts()),
        own(reinterpret_cast<const u64*>(table.read(table.own()).data)),
        width(table.width() * i64{sizeof(T)} / i64{sizeof(u64)}) {}

  std::vector<i64> starts;
  const u64* own;
  i64 width;
};

/// Collective. Row r of `to` becomes row listed[r] of the table. It holds twice `count` rows meanwhile, where
/// that is the largest of any shard.
void fetch_rows(Communicator& team, const TableWords& table, const u32* listed, i64 count, void* to);
inline constexpr i64 fetch_bytes_per_row = 24;

/// A shard's copy of a whole table, into which no row comes twice. Rows that were never wished for are 0.
class Replica {
 public:
  Replica(Communicator& team, TableWords table);

  /// Collective. Returns whether any row came.
  bool fetch(const MakeWishes& make_wishes);

  template <class T>
  Window<T> window() const {
    return {reinterpret_cast<T*>(words_.data()), {0, table_.starts.back()}, {}};
  }

 private:
  Communicator& team_;
  TableWords table_;
  Buffer<u64> words_;
  Buffer<u32> held_bitmap_;
  i64 held_ = 0;
};

}  // namespace shardwork::knn
