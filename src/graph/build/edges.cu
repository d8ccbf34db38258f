#include "graph/build/edges.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "team/tables/deal.hpp"

namespace shardwork::graph {

struct CopyPlaces {
  Shaping shaping;
  SelectionView loops;  ///< only if the shaping treats them differently

  SW_HD i64 start_of(i64 edge) const {
    return shaping.stored_edges(edge, loops.words == nullptr ? 0 : loops.rank(edge));
  }
  SW_HD Range of(i64 edge) const { return {start_of(edge), start_of(edge + 1)}; }
};

namespace {

struct IsLoop {
  const u64* words;
  WordLayout layout;

  SW_HD bool operator()(i64 edge) const { return layout.is_loop(words[edge]); }
};

struct WriteCopies {
  const u64* words;
  WordLayout layout;
  CopyPlaces places;
  u64* shaped;

  SW_HD void operator()(i64 edge) const {
    const u64 word = words[edge];
    const i64 start = places.start_of(edge);
    const int copies = places.shaping.copies(layout.is_loop(word));
    if (copies > 0) shaped[start] = word;
    if (copies > 1) shaped[start + 1] = layout.join(layout.target_of(word), layout.source_of(word));
  }
};

template <class Weight>
struct WritePayload {
  static constexpr Weight one_nan = __builtin_nan("");  // so that merging orders it alike everywhere

  Payload layout;
  CopyPlaces places;
  i64 first_edge;
  i64 first_position;
  const i64* positions;  // or null, for those that count on from the first
  const Weight* weights;
  u32* payload;
  u64* inverted_bad;

  SW_HD void operator()(i64 index) const {
    const i64 edge = first_edge + index;
    const Weight weight = layout.has_weights ? weights[index] : 0;
    const bool is_nan = weight != weight;  // NOLINT(misc-redundant-expression): the test for NaN
    if (is_nan) atomic_max(inverted_bad, ~static_cast<u64>(edge));
    const i64 position = positions == nullptr ? first_position + edge : positions[index];
    const Range stored = places.of(edge);
    for (i64 copy = stored.begin; copy < stored.end; ++copy) {
      if (layout.has_positions) layout.first_of<i64>(payload, copy) = position;
      if (layout.has_weights) layout.last_of<Weight>(payload, copy) = is_nan ? one_nan : weight;
    }
  }
};

// Of sortable ids, so that zeroed memory is the identity.
struct Extremes {
  u64 inverted_least;
  u64 greatest;

  SW_HD static Extremes identity() { return {}; }
  SW_HD void merge(const Extremes& other) {
    inverted_least = greater(inverted_least, other.inverted_least);
    greatest = greater(greatest, other.greatest);
  }
};

// An item is two ids, which keeps more loads in flight.
struct FindExtremes {
  static constexpr i64 segment_pairs = 4096;
  using Value = Extremes;
  IdBatch ids;
  Extremes* all;

  SW_HD i64 pairs() const { return divide_up(ids.count, 2); }
  SW_HD Range items(i64 segment) const {
    return {segment * segment_pairs, lesser(pairs(), (segment + 1) * segment_pairs)};
  }
  SW_HD Extremes load(i64 pair) const {
    const u64 first = sortable(ids[2 * pair]);
    const u64 second = (2 * pair) + 1 < ids.count ? sortable(ids[(2 * pair) + 1]) : first;
    return {~lesser(first, second), greater(first, second)};
  }
  SW_HD void store(i64 /*segment*/, const Extremes& seen) const {
    atomic_max(&all->inverted_least, seen.inverted_least);
    atomic_max(&all->greatest, seen.greatest);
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
  layout_ = {keeps_positions, weight_format.dtypes != 0,
             weight_format.is_narrow_float() && !keeps_positions && !columns.sums_weights};
  weight_type_ = weight_format.is_narrow_float() ? Dtype::float32 : Dtype::float64;
  if (!layout_.has_weights) return;
  check_one_for_each_edge(columns.edges, columns.weights, "weights");
  weights_.emplace(team, columns.weights, share, layout_.is_narrow ? Dtype::float32 : Dtype::float64, 1);
}

Buffer<u32> PayloadReader::read(Range rows, const CopyPlaces* places, i64 stored, i64 staged_rows) {
  Buffer<u32> payload(device_, stored * layout_.width());
  if (layout_.width() == 0) return payload;
  const auto inverted_bad = Buffer<u64>::zeroed(device_, 1);
  for (const Range piece : pieces_of(rows, staged_rows)) {
    const void* weights = weights_ ? weights_->read(piece) : nullptr;
    const auto* positions = positions_ ? static_cast<const i64*>(positions_->read(piece)) : nullptr;
    const auto write = [&]<class Weight>(const Weight* typed) {
      for_each(device_, piece.size(),
               WritePayload<Weight>{layout_, places == nullptr ? CopyPlaces{} : *places,
                                    piece.begin - rows.begin, first_position_ + rows.begin, positions, typed,
                                    payload.data(), inverted_bad.data()});
    };
    if (layout_.is_narrow) {
      write(static_cast<const float*>(weights));
    } else {
      write(static_cast<const double*>(weights));
    }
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
      payload_(team,
               {list.weights, list.positions, list.sources.rows(), list.allows_nan,
                options.duplicate_rule() == Duplicates::sum},
               share_of(team, list.sources), options.positions),
      chunks_(sources_.batches()) {
  if (options.order == VertexOrder::keep) id_range_ = share_of_kept_ids();
  plan_ = make_plan(team, sizes());
}

Shaping EdgeReader::shaping() const {
  const int copies = options_.symmetrize ? 2 : 1;
  if (options_.drop_loops) return {copies, 0};
  // Where a loop's mirror would merge with it and leave no trace, that costs less than finding the loops.
  const bool leaves_no_trace = options_.duplicate_rule() != Duplicates::keep && layout().width() == 0;
  return {copies, leaves_no_trace ? copies : 1};
}

Sizes EdgeReader::sizes() const {
  const i64 bytes = layout().bytes();
  const bool merges = options_.duplicate_rule() != Duplicates::keep;
  const i64 to_shape_or_merge = merges || shaping().changes_edges() ? 25 + (2 * bytes) : 0;
  // Merged edges may get slots again, and then wait with their keys and payload.
  return {rows() * shaping().edge_copies, most_ids(),
          greater(bytes_to_deal(team_.size(), bytes), to_shape_or_merge), merges ? 16 + bytes : 8};
}

// With all ids from 0 to the greatest among the vertices, numbering by id leaves every id as it is.
Range EdgeReader::share_of_kept_ids() {
  // The plan rests on this range, so even a budget that the plan will refuse must get this far.
  const Device::Overdraft overdraft(team_.device(), team_.device().held_by_others() + below_any_plan_bytes);
  plan_.staged_rows = staged_rows_before_plan(team_.device(), rows() + vertices_.rows());
  const IdExtremes ids = find_extremes(rows());
  if (const i64 least = team_.min(ids.least); least < 0)
    throw InputError(message("ids that are kept as vertex numbers cannot be negative, as ", least, " is"));
  const Range share = share_of_ids(team_, 0, i128{team_.max(ids.greatest)} + 1);
  kept_vertices_ = team_.sum(share.size());
  return share;
}

IdExtremes EdgeReader::find_extremes(i64 first_rows) {
  const auto extremes = Buffer<Extremes>::zeroed(team_.device(), 1);
  const auto inspect = [&](const IdBatch& ids) {
    team_.report("reading edges", 0);
    const FindExtremes rule{ids, extremes.data()};
    reduce_segments(team_.device(), divide_up(rule.pairs(), FindExtremes::segment_pairs), rule);
  };
  for_ends({0, first_rows}, inspect);
  for_vertices(inspect);
  const Extremes found = extremes.read(0);
  return {static_cast<i64>(sortable(~found.inverted_least)), static_cast<i64>(sortable(found.greatest))};
}

void EdgeReader::for_ends(Range rows, const TakeIds& take) {
  for (const Range chunk : chunks_) {
    for (const Range piece : pieces_of(overlap(chunk, rows), plan_.staged_rows)) {
      IdBatch ends{targets_.read(piece), sources_.read(piece), sources_.dtype() == Dtype::int32,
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

EdgeRecords EdgeReader::stored_edges(Range rows, Buffer<u64> words, WordLayout layout) {
  Device& device = team_.device();
  const Shaping copies = shaping();
  const Selection loops = copies.loop_copies != copies.edge_copies
                              ? Selection::of(device, words.size(), IsLoop{words.data(), layout})
                              : Selection();
  const CopyPlaces places{copies, loops.view()};
  if (copies.changes_edges()) {
    Buffer<u64> shaped(device, copies.stored_edges(words.size(), loops.size()));
    for_each(device, words.size(), WriteCopies{words.data(), layout, places, shaped.data()});
    words = std::move(shaped);
  }
  Buffer<u32> payload = payload_.read(rows, &places, words.size(), plan_.staged_rows);
  return {std::move(words), std::move(payload)};
}

}  // namespace shardwork::graph
