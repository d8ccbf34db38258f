// The vectors as the job keeps them: stored rows, with int8 codes made where they are needed.
#pragma once

#include <functional>

#include "knn/job.hpp"
#include "knn/kernels/kernels.hpp"
#include "knn/vectors/fetch.hpp"

namespace shardwork::knn {

/// Coded rows, and whatever of them is not another's.
struct CodedWindow : CodedRows {
  Buffer<float> own_values;
  Buffer<i8> own_codes;
  Buffer<Summary> own_summaries;
  Buffer<u32> own_numbers{};
};

CodedWindow encode(const Job& job, Window<float> window);
inline CodedRows uncoded(const Window<float>& window) { return {window.data, nullptr, nullptr, window.rows}; }
/// Some of these rows, by their global numbers.
CodedRows rows_within(Shape shape, const CodedRows& all, Range rows);
/// A tree reads no codes.
CodedWindow encode_unless_spatial(const Job& job, Window<float> window);
/// A copy of the listed rows, which are counted from the first. They keep their numbers.
CodedWindow gather_coded(const Job& job, const CodedRows& from, const i64* listed, i64 count);

class Vectors {
 public:
  Vectors(const Job& job, RowTable<float> table);

  const RowTable<float>& table() const { return table_; }
  /// Frees the codes, and gives the table back.
  RowTable<float> release() && {
    resident_ = {};
    return std::move(table_);
  }
  CodedWindow read(Range rows) const;
  /// Calls `see` on this shard's rows, so many at a time.
  void read_in_turn(i64 most_rows, const std::function<void(const CodedRows&)>& see) const;
  /// Collective, as RowTable::visit. `see` may read only the rows that are wished for.
  void visit(i64 first, const std::function<void(const CodedRows&)>& see,
             const MakeWishes& make_wishes = {}) const;

  /// While it lives, visits keep what they bring from other shards, if the plan has room. One at a time.
  class KeepVisitors {
   public:
    explicit KeepVisitors(const Vectors& vectors);
    KeepVisitors(const KeepVisitors&) = delete;
    KeepVisitors& operator=(const KeepVisitors&) = delete;
    ~KeepVisitors() { vectors_.visitors_ = nullptr; }

   private:
    friend class Vectors;

    const Vectors& vectors_;
    std::optional<Replica> replica_;
    CodedWindow coded_{};
  };

 private:
  CodedWindow with_codes(Window<float> window) const;

  const Job& job_;
  RowTable<float> table_;
  CodedWindow resident_;
  mutable KeepVisitors* visitors_ = nullptr;
};

/// Collective. A random row from each of `count` equal parts of the table. Shards keep those that they hold.
RowTable<float> draw_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count,
                          bool resident);
/// As draw_rows, but every shard gets them all.
Window<float> draw_shared_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count);
/// The shared rows that the codes are fitted to, and whose neighbours measure the recall.
Window<float> draw_sample(const Job& job, const RowTable<float>& rows);
/// Row r of `to` becomes row listed[r], if `from` has that.
void take_listed_rows(const Job& job, const u32* listed, const Window<float>& from, const Window<float>& to);
/// Collective. Row r of the result is row listed[r]. Each shard's rows are listed in turn, `count` of this
/// one.
RowTable<float> take_own_rows(const Job& job, const RowTable<float>& table, const u32* listed, i64 count);
/// Collective. Row r of the result is row order[r] of `table`. The result is split evenly.
RowTable<float> reorder(const Job& job, const RowTable<float>& table, const Buffer<u32>& order);

}  // namespace shardwork::knn
