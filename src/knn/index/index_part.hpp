// What a shard holds of an index, and how that grows. New vectors make a segment of their own, which is
// merged with the one before it once it is a quarter as long. A merge with the first segment trains the cells
// again.
#pragma once

#include <memory>

#include "knn/index/coverage.hpp"
#include "knn/index/segment.hpp"
#include "knn/vectors/load.hpp"
#include "shardwork/index.hpp"

namespace shardwork::knn {

/// What was fitted to the first segment. It is the same on every shard.
struct Training {
  i64 rows = 0;
  Window<float> sample;
  float code_factor = 1;
  std::shared_ptr<const Buffer<double>> code_centre;
  CodedWindow centres;  ///< none if every search is exact
  Coverage coverage;    ///< of the sample: found by the first search that needs it
};

/// Copies share the segments.
struct IndexPart {
  Metric metric = Metric::euclidean;
  Shape shape;
  u64 seed = 0;
  double factor = 1;  ///< that the values are stored times
  Magnitudes stored;
  Plan plan;
  std::shared_ptr<Training> training;
  std::vector<std::shared_ptr<Segment>> segments;

  i64 rows() const { return segments.empty() ? 0 : segments.back()->ids().end; }
  i64 cells() const { return training->centres.rows.size(); }
  i64 held_rows() const;

  /// Each run must begin with this. The job's rows are those that the cells were trained on.
  Job job_in(Communicator& team) const;
};

Shape shape_of_index(Metric metric, i64 length, bool is_precise);
/// For a first segment of so many rows.
i64 cells_of_index(Shape shape, i64 rows);

// All of these are collective.

IndexPart build_index(Communicator& team, const Source& vectors, const IndexOptions& options);
IndexPart add_to_index(Communicator& team, IndexPart part, const Source& vectors);

/// Plans for `added_rows` more, of which this shard has `own_rows`, and spills the index if it must.
void plan_growth(Communicator& team, IndexPart& part, i64 added_rows, i64 own_rows);
/// Rows as the index stores them. `stored` is widened to cover them.
RowTable<float> load_like_index(Job& job, const IndexPart& part, const Source& source,
                                const SourceFormat& format, const std::string& noun, Magnitudes& stored);
/// A Training without centres. The job then codes as it says.
std::shared_ptr<Training> fit_codes(Job& job, const RowTable<float>& rows);
/// The rows of the segments from this one on, in the order of their ids, written to `joined`.
void join_segments(const Job& job, const IndexPart& part, std::size_t first, RowTable<float>& joined);

}  // namespace shardwork::knn
