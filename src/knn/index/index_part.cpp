#include "knn/index/index_part.hpp"

#include "device/message.hpp"
#include "knn/request.hpp"
#include "knn/vectors/bulk.hpp"
#include "knn/vectors/scale.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::knn {
namespace {

constexpr i64 least_ratio_of_segments = 4;

/// The first segment that these rows will be merged with, or the count of segments.
std::size_t first_to_merge(const IndexPart& part, i64 added_rows) {
  std::size_t first = part.segments.size();
  for (i64 rows = added_rows;
       first > 0 && rows * least_ratio_of_segments >= part.segments[first - 1]->ids().size();)
    rows += part.segments[--first]->ids().size();
  return first;
}

/// Appends a segment, and trains the cells if it is the first.
void append_segment(Job& job, IndexPart& part, RowTable<float> rows) {
  const bool trains = part.segments.empty();
  if (trains) part.training = fit_codes(job, rows);
  const i64 cells = cells_of_index(job.shape, part.training->rows);
  auto own_cells = Buffer<u32>::zeroed(job.device(), cells > 0 ? 0 : rows.own().size());
  if (cells > 0) {
    Vectors vectors(job, std::move(rows));
    if (trains) part.training->centres = train_centres(job, vectors);
    own_cells = cell_of_own_rows(job, vectors, part.training->centres);
    rows = std::move(vectors).release();
  }
  part.segments.push_back(
      std::make_shared<Segment>(job, part.rows(), std::move(rows), std::move(own_cells), cells));
}

}  // namespace

i64 IndexPart::held_rows() const {
  i64 held = 0;
  for (const auto& segment : segments) held += segment->held_rows();
  return held;
}

Job IndexPart::job_in(Communicator& team) const {
  for (const auto& segment : segments) segment->rejoin(team);
  Job job{{shape}, team, seed, plan, {}};
  expect_values(job, stored);
  if (!training) return job;
  job.rows = training->rows;
  job.shape.code_factor = training->code_factor;
  job.centre = training->code_centre;
  return job;
}

Shape shape_of_index(Metric metric, i64 length, bool is_precise) {
  Shape shape = Shape::of(metric, length, is_precise);
  shape.is_renumbered = true;
  return shape;
}

i64 cells_of_index(Shape shape, i64 rows) {
  return shape.is_spatial() || rows <= most_rows_searched_exactly ? 0 : Sizes{shape, rows}.cell_count();
}

void plan_growth(Communicator& team, IndexPart& part, i64 added_rows, i64 own_rows) {
  const i64 rows = part.rows() + added_rows;
  if (rows > max_vectors)
    throw InputError(message("there would be ", rows, " vectors, and the limit is ", max_vectors));
  const std::size_t first = first_to_merge(part, added_rows);
  const i64 merged_rows = first < part.segments.size() ? rows - part.segments[first]->ids().begin : 0;
  const i64 sorted_rows = greater(team.max(own_rows), divide_up(merged_rows, team.size()));
  i64 kept_rows = 0;
  for (const auto& segment : part.segments) kept_rows += segment->own_ids().size();
  const i64 most_kept_rows = team.max(kept_rows);
  Sizes sizes{part.shape, rows, most_kept_rows + sorted_rows};
  sizes.may_approximate = true;
  // Sorting takes a second copy of the rows, and a merge a block of another shard's.
  const i64 visiting_rows = merged_rows > 0 && team.size() > 1 ? most_kept_rows + sorted_rows : 0;
  const i64 resident_bytes =
      (sizes.most_own_rows * sizes.coded_bytes()) + ((sorted_rows + visiting_rows) * sizes.value_bytes());
  part.plan = make_plan(team, sizes, {needs_of(sizes, team.size()).fixed_bytes, resident_bytes});
  if (part.plan.resident) return;
  const Job job = part.job_in(team);
  for (const auto& segment : part.segments) segment->spill(job);
}

RowTable<float> load_like_index(Job& job, const IndexPart& part, const Source& source,
                                const SourceFormat& format, const std::string& noun, Magnitudes& stored) {
  Magnitudes loaded;
  RowTable<float> rows = load_rows(job, source, format, noun, loaded);
  const double most = job.shape.has_residuals ? largest_value : FLT_MAX;
  if (job.shape.metric != Metric::cosine && loaded.largest * part.factor > most) {
    throw InputError(message("a ", noun, " holds the value ", loaded.largest,
                             ", which is too large beside the index's first vectors"));
  }
  stored.merge(scale_rows(job, rows, part.factor, loaded));
  expect_values(job, stored);
  return rows;
}

std::shared_ptr<Training> fit_codes(Job& job, const RowTable<float>& rows) {
  auto training = std::make_shared<Training>();
  training->rows = job.rows = rows.total_rows();
  training->sample = draw_sample(job, rows);
  fit_codes_to_bulk(job, training->sample);
  training->code_factor = job.shape.code_factor;
  training->code_centre = job.centre;
  return training;
}

void join_segments(const Job& job, const IndexPart& part, std::size_t first, RowTable<float>& joined) {
  const i64 first_id = part.segments[first]->ids().begin;
  for (const Range rows : joined.batches(job.plan.resident ? max_vectors : job.batch_rows(0))) {
    const Window<float> window = joined.blank(rows);
    for (std::size_t segment = first; segment < part.segments.size(); ++segment)
      part.segments[segment]->copy_to(job, {window.data, {first_id + rows.begin, first_id + rows.end}, {}});
    joined.write(window);
  }
}

IndexPart build_index(Communicator& team, const Source& vectors, const IndexOptions& options) {
  const Request request = check_vectors(team, vectors, options.metric, options.seed);
  IndexPart part;
  part.metric = options.metric;
  part.shape = shape_of_index(options.metric, request.sizes.shape.length, request.sizes.shape.has_residuals);
  part.seed = options.seed;
  plan_growth(team, part, request.sizes.rows, share_of(team, vectors).size());
  Job job = part.job_in(team);
  Magnitudes loaded;
  RowTable<float> rows = load_rows(job, vectors, request.vectors, "row", loaded);
  part.factor = factor_for(job.shape, loaded);
  part.stored = scale_rows(job, rows, part.factor, loaded);
  expect_values(job, part.stored);
  append_segment(job, part, std::move(rows));
  return part;
}

IndexPart add_to_index(Communicator& team, IndexPart part, const Source& vectors) {
  const SourceFormat format = agree_on_format(team, vectors);
  if (format.columns != part.shape.length)
    throw InputError(
        message("the new vectors are ", format.columns, " long, and the index's ", part.shape.length));
  const i64 own_rows = share_of(team, vectors).size();
  const i64 added_rows = team.sum(own_rows);
  if (added_rows == 0) return part;
  plan_growth(team, part, added_rows, own_rows);
  Job job = part.job_in(team);
  RowTable<float> rows = load_like_index(job, part, vectors, format, "row", part.stored);
  const std::size_t first = first_to_merge(part, added_rows);
  if (first < part.segments.size()) {
    // On their way into the merge the new rows need no cells.
    part.segments.push_back(std::make_shared<Segment>(job, part.rows(), std::move(rows),
                                                      Buffer<u32>::zeroed(team.device(), own_rows), 0));
    rows =
        RowTable<float>(team, even_boundaries(part.rows() - part.segments[first]->ids().begin, team.size()),
                        job.shape.pitch(), job.plan.resident);
    join_segments(job, part, first, rows);
    part.segments.resize(first);
  }
  append_segment(job, part, std::move(rows));
  return part;
}

}  // namespace shardwork::knn
