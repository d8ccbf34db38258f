#include "graph/build/edges.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "graph/build/id_table.hpp"

namespace shardwork::graph {
namespace {

// How many stored edges an input edge gives.
struct Shaping {
  bool drop_loops;
  bool symmetrize;

  SW_HD int copies(u64 word) const {
    if (source_slot(word) == target_slot(word)) return drop_loops ? 0 : 1;
    return symmetrize ? 2 : 1;
  }
};

struct CountCopies {
  Shaping shaping;
  const u64* words;
  i64 count;
  i64* copies;

  SW_HD void operator()(i64 edge) const { copies[edge] = edge < count ? shaping.copies(words[edge]) : 0; }
};

SW_HD Range stored_edges(const i64* starts, i64 edge) {
  return starts == nullptr ? Range{edge, edge + 1} : Range{starts[edge], starts[edge + 1]};
}

struct WriteCopies {
  const u64* words;
  const i64* starts;
  u64* shaped;

  SW_HD void operator()(i64 edge) const {
    const Range stored = stored_edges(starts, edge);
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
    const Range stored = stored_edges(starts, edge);
    for (i64 copy = stored.begin; copy < stored.end; ++copy) {
      if (layout.has_positions) payload[layout.position_at(copy)] = position;
      if (layout.has_weights)
        payload[layout.weight_at(copy)] = is_nan ? nan_bits : bits_as<u64>(weights[index]);
    }
  }
};

struct FindIdRange {
  const u64* ids;
  u64* extremes;  // the inverted least and the greatest, sortable

  SW_HD void operator()(i64 slot) const {
    atomic_max(extremes, ~sortable(ids[slot]));
    atomic_max(extremes + 1, sortable(ids[slot]));
  }
};

void check_one_column(const SourceFormat& format, const char* name) {
  if (format.columns > 1) throw InputError(message(name, " must be one column, not ", format.columns));
}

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
  team.device().check_result_fits(16 * mine.size());
  return {static_cast<i64>(first + mine.begin), static_cast<i64>(first + mine.end)};
}

IdBatch batch_of(Range ids) { return {nullptr, nullptr, false, ids.size(), ids.begin}; }

// Appends the ids from 0 to the largest, so that numbering by id leaves every id as it is.
Buffer<u64> with_all_smaller_ids(Communicator& team, const Buffer<u64>& ids, Buffer<u64>& words) {
  Device& device = team.device();
  const auto extremes = Buffer<u64>::zeroed(device, 2);
  for_each(device, ids.size(), FindIdRange{ids.data(), extremes.data()});
  const IdBatch mine = kept_ids(team, static_cast<i64>(sortable(~extremes.read(0))),
                                static_cast<i64>(sortable(extremes.read(1))));
  IdTable table(device, ids.size() + mine.count);
  const Buffer<u32> new_slots(device, ids.size());
  table.add({ids.data(), nullptr, false, ids.size()}, new_slots.data());
  table.add(mine, nullptr);
  words = gather_rows(device, new_slots.data(), reinterpret_cast<const u32*>(words.data()), 2 * words.size())
              .as<u64>();
  return table.take_ids();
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
  if (!shaping.drop_loops && !shaping.symmetrize) return {};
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

Dtype id_type(Communicator& team, const Source& ids, const char* name) {
  const SourceFormat format = agree_on_format(team, ids);
  check_one_column(format, name);
  for (const Dtype dtype : {Dtype::uint64, Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
    if (format.holds(dtype))
      throw InputError(message(name, " must be int32 or int64 ids, not ", name_of(dtype)));
  }
  return format.holds_only(Dtype::int32) ? Dtype::int32 : Dtype::int64;
}

IdBatch kept_ids(Communicator& team, i64 least, i64 greatest) {
  least = std::ranges::min(team.gather(least));
  if (least < 0)
    throw InputError(message("ids that are kept as vertex numbers cannot be negative, as ", least, " is"));
  return batch_of(share_of_ids(team, 0, i128{team.max(greatest)} + 1));
}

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
  check_one_column(weight_format, "weights");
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
    : options_(options),
      sources_(team, list.sources, share_of(team, list.sources), checked_id_type(team, list), 1),
      targets_(team, list.targets, share_of(team, list.sources), sources_.dtype(), 1),
      vertices_(team, list.vertices, share_of(team, list.vertices), Dtype::int64, 1),
      id_range_(share_of_ids(team, list.vertex_range.first, list.vertex_range.second)),
      payload_(team, {list.weights, list.positions, list.sources.rows(), list.allows_nan},
               share_of(team, list.sources), options.positions) {}

std::vector<Range> EdgeReader::batches() const {
  return sources_.batches(targets_.is_resident() ? 0 : size_of(targets_.dtype()));
}

IdBatch EdgeReader::ends(Range rows) {
  IdBatch both{sources_.read(rows), targets_.read(rows), sources_.dtype() == Dtype::int32, 2 * rows.size()};
  if (options_.transpose) std::swap(both.first, both.second);
  return both;
}

Edges EdgeReader::finish(Range rows, Buffer<u64> words) {
  const Buffer<i64> starts = shape(words, {options_.drop_loops, options_.symmetrize});
  const i64 staged_rows = layout().width() == 0 ? 1 : words.device().budget() / 128;
  Buffer<u64> payload = payload_.read(rows, starts.data(), words.size(), greater<i64>(1, staged_rows));
  return {std::move(words), layout(), std::move(payload)};
}

void EdgeReader::for_vertices(i64 most, const std::function<void(const IdBatch&)>& take) {
  for (const Range batch : vertices_.batches()) {
    for (const Range rows : pieces_of(batch, most)) take({vertices_.read(rows), nullptr, false, rows.size()});
  }
  take(batch_of(id_range_));
}

void EdgeReader::drop_copies() {
  for (ShardInput* input : {&sources_, &targets_, &vertices_}) input->drop_copy();
}

InputEdges read_edges(Communicator& team, const EdgeList& list, const GraphOptions& options) {
  EdgeReader reader(team, list, options);
  Buffer<u64> words(team.device(), reader.rows());
  IdTable table(team.device(), reader.most_ids());
  for (const Range rows : reader.batches()) {
    team.report("reading edges", static_cast<double>(rows.begin) / static_cast<double>(reader.rows()));
    table.add(reader.ends(rows), reinterpret_cast<u32*>(words.data() + rows.begin));
  }
  reader.for_vertices(most_slots, [&](const IdBatch& ids) { table.add(ids, nullptr); });
  reader.drop_copies();
  Buffer<u64> ids = table.take_ids();
  if (options.order == VertexOrder::keep) ids = with_all_smaller_ids(team, ids, words);
  return {reader.finish({0, reader.rows()}, std::move(words)), std::move(ids), reader.weight_type()};
}

}  // namespace shardwork::graph
