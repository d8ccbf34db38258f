#include "graph/build/edges.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "team/tables/deal.hpp"

namespace shardwork::graph {
namespace {

struct CountCopies {
  Shaping shaping;
  const u64* words;
  i64 count;
  i64* copies;

  SW_HD void operator()(i64 edge) const { copies[edge] = edge < count ? shaping.copies(words[edge]) : 0; }
};

SW_HD Range copies_of(const i64* starts, i64 edge) {
  return starts == nullptr ? Range{edge, edge + 1} : Range{starts[edge], starts[edge + 1]};
}

struct WriteCopies {
  const u64* words;
  const i64* starts;
  u64* shaped;

  SW_HD void operator()(i64 edge) const {
    const Range stored = copies_of(starts, edge);
    if (stored.size() > 0) shaped[stored.begin] = words[edge];
    if (stored.size() > 1)
      shaped[stored.begin + 1] = join_slots(target_slot(words[edge]), source_slot(words[edge]));
  }
};

struct WritePayload {
  static constexpr u64 nan_bits = u64{0x7ff8} << 48;  // one NaN, so that merging orders it alike everywhere

  Payload layout;
  const i64* starts;
  i64 first_edge;
  i64 first_position;
  const i64* positions;  // or null, for those that count on from the first
  const double* weights;
  u64* payload;
  u64* inverted_bad;

  SW_HD void operator()(i64 index) const {
    const i64 edge = first_edge + index;
    const bool is_nan = layout.has_weights && weights[index] != weights[index];
    if (is_nan) atomic_max(inverted_bad, ~static_cast<u64>(edge));
    const i64 position = positions == nullptr ? first_position + edge : positions[index];
    const Range stored = copies_of(starts, edge);
    for (i64 copy = stored.begin; copy < stored.end; ++copy) {
      if (layout.has_positions) payload[layout.position_at(copy)] = position;
      if (layout.has_weights)
        payload[layout.weight_at(copy)] = is_nan ? nan_bits : bits_as<u64>(weights[index]);
    }
  }
};

struct FindIdRange {
  IdBatch ids;
  u64* extremes;  // the inverted least and the greatest, sortable

  SW_HD void operator()(i64 index) const {
    atomic_max(extremes, ~sortable(ids[index]));
    atomic_max(extremes + 1, sortable(ids[index]));
  }
};

void check_one_for_each_edge(i64 edges, const Source& values, const char* name) {
  if (values.rows() != edges)
    throw InputError(message("there are ", edges, " edges but ", values.rows(), " ", name));
}

// This shard's part of a range of ids. A vertex costs its label and its offset, so absurd ranges end here.
Range share_of_ids(Communicator& team, i128 first, i128 end) {
  if (end <= first) return {};
  if (end - first > i128{most_slots} * team.size()) {
    throw InputError(message("the ids from ", static_cast<i64>(first), " to ", static_cast<i64>(end - 1),
                             " are too many vertices: a shard holds ", most_slots, " at most"));
  }
  const Range mine = even_share(static_cast<i64>(end - first), team.rank(), team.size());
  if (!team.device().is_cuda()) team.device().check_result_fits(16 * mine.size());
  return {static_cast<i64>(first + mine.begin), static_cast<i64>(first + mine.end)};
}

Dtype checked_id_type(Communicator& team, const EdgeList& list) {
  if (list.targets.rows() != list.sources.rows())
    throw InputError(
        message("there are ", list.sources.rows(), " sources but ", list.targets.rows(), " targets"));
  const Dtype source_type = id_type(team, list.sources, "sources");
  const Dtype target_type = id_type(team, list.targets, "targets");
  id_type(team, list.vertices, "vertices");
  return source_type == target_type ? source_type : Dtype::int64;
}

// Returns where each input edge's copies start, or nothing if each has one.
Buffer<i64> shape(Buffer<u64>& words, Shaping shaping) {
  if (!shaping.changes_edges()) return {};
  Device& device = words.device();
  Buffer<i64> starts(device, words.size() + 1);
  for_each(device, starts.size(), CountCopies{shaping, words.data(), words.size(), starts.data()});
  exclusive_scan(device, starts.data(), starts.size());
  Buffer<u64> shaped(device, starts.read(words.size()));
  for_each(device, words.size(), WriteCopies{words.data(), starts.data(), shaped.data()});
  words = std::move(shaped);
  return starts;
}

}  // namespace

PayloadReader::PayloadReader(Communicator& team, const Columns& columns, Range share, bool keeps_positions)
    : device_(team.device()),
      first_position_(team.offsets(share.size())[team.rank()]),
      allows_nan_(columns.allows_nan) {
  if (agree_on_format(team, columns.positions).dtypes != 0) {
    id_type(team, columns.positions, "positions");
    check_one_for_each_edge(columns.edges, columns.positions, "positions");
    positions_.emplace(team, columns.positions, share, Dtype::int64, 1);
  }
  const SourceFormat weight_format = agree_on_format(team, columns.weights);
  if (weight_format.columns > 1)
    throw InputError(message("weights must be one column, not ", weight_format.columns));
  layout_ = {keeps_positions, weight_format.dtypes != 0};
  weight_type_ = weight_format.is_narrow_float() ? Dtype::float32 : Dtype::float64;
  if (!layout_.has_weights) return;
  check_one_for_each_edge(columns.edges, columns.weights, "weights");
  weights_.emplace(team, columns.weights, share, Dtype::float64, 1);
}

Buffer<u64> PayloadReader::read(Range rows, const i64* starts, i64 stored, i64 staged_rows) {
  Buffer<u64> payload(device_, stored * layout_.width());
  if (layout_.width() == 0) return payload;
  const auto inverted_bad = Buffer<u64>::zeroed(device_, 1);
  for (const Range piece : pieces_of(rows, staged_rows)) {
    const auto* weights = weights_ ? static_cast<const double*>(weights_->read(piece)) : nullptr;
    const auto* positions = positions_ ? static_cast<const i64*>(positions_->read(piece)) : nullptr;
    for_each(device_, piece.size(),
             WritePayload{layout_, starts, piece.begin - rows.begin, first_position_ + rows.begin, positions,
                          weights, payload.data(), inverted_bad.data()});
  }
  if (positions_) positions_->drop_copy();
  if (!weights_) return payload;
  weights_->drop_copy();
  if (const u64 bad = allows_nan_ ? 0 : inverted_bad.read(0); bad != 0)
    throw InputError(weights_->describe(rows.begin + static_cast<i64>(~bad), "edge") + " has the weight NaN");
  return payload;
}

EdgeReader::EdgeReader(Communicator& team, const EdgeList& list, const GraphOptions& options)
    : team_(team),
      options_(options),
      sources_(team, list.sources, share_of(team, list.sources), checked_id_type(team, list), 1),
      targets_(team, list.targets, share_of(team, list.sources), sources_.dtype(), 1),
      vertices_(team, list.vertices, share_of(team, list.vertices), Dtype::int64, 1),
      id_range_(share_of_ids(team, list.vertex_range.first, list.vertex_range.second)),
      payload_(team, {list.weights, list.positions, list.sources.rows(), list.allows_nan},
               share_of(team, list.sources), options.positions),
      chunks_(sources_.batches()) {
  if (options.order == VertexOrder::keep) id_range_ = share_of_kept_ids();
  plan_ = make_plan(team, sizes());
}

Sizes EdgeReader::sizes() const {
  const int words = layout().width();
  const bool merges = options_.duplicate_rule() != Duplicates::keep;
  const i64 to_shape_or_merge = merges || shaping().changes_edges() ? 25 + (16 * words) : 0;
  // Merged edges may get slots again, and then wait with their keys and payload.
  return {rows() * shaping().most_copies(), most_ids(),
          greater(bytes_to_deal(team_.size(), words), to_shape_or_merge), merges ? 16 + (8 * words) : 8};
}

// With all ids from 0 to the greatest among the vertices, numbering by id leaves every id as it is.
Range EdgeReader::share_of_kept_ids() {
  // The plan rests on this range, so even a budget that the plan will refuse must get this far.
  const Device::Overdraft overdraft(team_.device(), team_.device().held_by_others() + below_any_plan_bytes);
  plan_.staged_rows = staged_rows_before_plan(team_.device(), rows() + vertices_.rows());
  const auto extremes = Buffer<u64>::zeroed(team_.device(), 2);
  const auto inspect = [&](const IdBatch& ids) {
    team_.report("reading edges", 0);
    for_each(team_.device(), ids.count, FindIdRange{ids, extremes.data()});
  };
  for_ends({0, rows()}, inspect);
  for_vertices(inspect);
  const std::vector<u64> found = extremes.to_vector();
  if (const i64 least = team_.min(static_cast<i64>(sortable(~found[0]))); least < 0)
    throw InputError(message("ids that are kept as vertex numbers cannot be negative, as ", least, " is"));
  return share_of_ids(team_, 0, i128{team_.max(static_cast<i64>(sortable(found[1])))} + 1);
}

void EdgeReader::for_ends(Range rows, const TakeIds& take) {
  for (const Range chunk : chunks_) {
    for (const Range piece : pieces_of(overlap(chunk, rows), plan_.staged_rows)) {
      IdBatch ends{sources_.read(piece), targets_.read(piece), sources_.dtype() == Dtype::int32,
                   2 * piece.size()};
      if (options_.transpose) std::swap(ends.first, ends.second);
      take(ends);
    }
  }
  sources_.drop_copy();
  targets_.drop_copy();
}

void EdgeReader::for_vertices(const TakeIds& take) {
  for (const Range rows : pieces_of({0, vertices_.rows()}, plan_.staged_rows))
    take(IdBatch::of(static_cast<const i64*>(vertices_.read(rows)), rows.size()));
  vertices_.drop_copy();
  take(IdBatch::of(id_range_));
}

Records EdgeReader::stored_edges(Range rows, Buffer<u64> words) {
  const Buffer<i64> starts = shape(words, shaping());
  Buffer<u64> payload = payload_.read(rows, starts.data(), words.size(), plan_.staged_rows);
  return {std::move(words), std::move(payload)};
}

}  // namespace shardwork::graph
