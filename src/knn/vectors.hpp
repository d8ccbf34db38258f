// The vectors as the job keeps them: float32, padded and scaled, with int8 codes made where they are needed.
#pragma once

#include <functional>
#include <string>

#include "knn/job.hpp"
#include "knn/kernels.hpp"
#include "team/row_table.hpp"
#include "team/shard_input.hpp"

namespace shardwork::knn {

/// Coded rows, and whatever of them is not another's.
struct CodedWindow : CodedRows {
  Buffer<float> own_values;
  Buffer<i8> own_codes;
  Buffer<Summary> own_summaries;
};

CodedWindow encode(const Job& job, Window<float> window);

class Vectors {
 public:
  Vectors(const Job& job, RowTable<float> table);

  const RowTable<float>& table() const { return table_; }
  CodedWindow read(Range rows) const;
  /// Collective, as RowTable::visit.
  void visit(i64 first, const std::function<void(const CodedRows&)>& see) const;

 private:
  CodedWindow with_codes(Window<float> window) const;

  const Job& job_;
  RowTable<float> table_;
  CodedWindow resident_;
};

/// Collective. Converts the input, refuses values that are not finite, and raises `largest` to its largest.
RowTable<float> load_rows(const Job& job, ShardInput& input, const std::string& noun, float& largest);
/// Multiplies by `factor`; under cosine, brings each row to the length `unit`.
void rescale(const Job& job, RowTable<float>& table, double factor);

/// Makes a row of `unit` length from any. Returns false, and writes nothing, for a zero vector.
template <class T>
SW_HD bool normalize(const T* from, int length, float* to) {
  double squares = 0;
  for (int column = 0; column < length; ++column) squares += static_cast<double>(from[column]) * from[column];
  if (squares == 0) return false;
  const double factor = unit / sqrt(squares);
  for (int column = 0; column < length; ++column) to[column] = static_cast<float>(from[column] * factor);
  return true;
}

/// Collective. A random row from each of `count` equal parts of the table. Shards keep those that they hold.
RowTable<float> draw_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count,
                          bool resident);
/// As draw_rows, but every shard gets them all.
Window<float> draw_shared_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count);
/// Collective. Row r of the result is row order[r] of `table`. The result is split evenly.
RowTable<float> reorder(const Job& job, const RowTable<float>& table, const u32* order);
/// The point that makes the codes of these rows finest.
Buffer<float> centre_for(const Job& job, const Window<float>& sample);

}  // namespace shardwork::knn
