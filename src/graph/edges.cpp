#include "graph/edges.hpp"

#include "device/atomics.hpp"
#include "device/message.hpp"
#include "device/select.hpp"
#include "graph/id_table.hpp"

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
  Payload layout;
  const i64* starts;
  i64 first_edge;
  i64 first_position;
  const double* weights;
  u64* payload;
  u64* inverted_bad;

  SW_HD void operator()(i64 index) const {
    const i64 edge = first_edge + index;
    if (layout.has_weights && weights[index] != weights[index])
      atomic_max(inverted_bad, ~static_cast<u64>(edge));
    const Range stored = stored_edges(starts, edge);
    for (i64 copy = stored.begin; copy < stored.end; ++copy) {
      if (layout.has_positions) payload[layout.position_at(copy)] = first_position + edge;
      if (layout.has_weights) payload[layout.weight_at(copy)] = bits_as<u64>(weights[index]);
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
  const auto least = static_cast<i64>(sortable(~team.max(extremes.read(0))));
  const auto greatest = static_cast<i64>(sortable(team.max(extremes.read(1))));
  if (least < 0)
    throw InputError(message("ids that are kept as vertex numbers cannot be negative, as ", least, " is"));

  const Range mine = share_of_ids(team, 0, i128{greatest} + 1);
  IdTable table(device, ids.size() + mine.size());
  const Buffer<u32> new_slots(device, ids.size());
  table.add({ids.data(), nullptr, false, ids.size()}, new_slots.data());
  table.add(batch_of(mine), nullptr);
  words = gather_rows(device, new_slots.data(), reinterpret_cast<const u32*>(words.data()), 2 * words.size())
              .as<u64>();
  return table.take_ids();
}

// Returns the label of each slot.
Buffer<u64> find_slots(Communicator& team, const EdgeList& list, bool transpose, Range share,
                       Buffer<u64>& words) {
  const Dtype source_type = id_type(team, list.sources, "sources");
  const Dtype dtype = id_type(team, list.targets, "targets") == source_type ? source_type : Dtype::int64;
  id_type(team, list.vertices, "vertices");
  ShardInput sources(team, list.sources, share, dtype, 1);
  ShardInput targets(team, list.targets, share, dtype, 1);
  ShardInput vertices(team, list.vertices, share_of(team, list.vertices), Dtype::int64, 1);
  const Range id_range = share_of_ids(team, list.vertex_range.first, list.vertex_range.second);

  words = Buffer<u64>(team.device(), share.size());
  IdTable table(team.device(), (2 * share.size()) + vertices.rows() + id_range.size());
  for (const Range rows : sources.batches(targets.is_resident() ? 0 : size_of(dtype))) {
    team.report("reading edges", static_cast<double>(rows.begin) / static_cast<double>(share.size()));
    IdBatch ends{sources.read(rows), targets.read(rows), dtype == Dtype::int32, 2 * rows.size()};
    if (transpose) std::swap(ends.first, ends.second);
    table.add(ends, reinterpret_cast<u32*>(words.data() + rows.begin));
  }
  for (const Range rows : vertices.batches())
    table.add({vertices.read(rows), nullptr, false, rows.size()}, nullptr);
  table.add(batch_of(id_range), nullptr);
  return table.take_ids();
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

void attach_payload(Communicator& team, const Source& weight_source, Range share, const Buffer<i64>& starts,
                    Edges& edges) {
  Device& device = team.device();
  const Payload layout = edges.layout;
  edges.payload = Buffer<u64>(device, edges.words.size() * layout.width());
  if (layout.width() == 0) return;
  ShardInput weights(team, weight_source, share, Dtype::float64, 1);
  const auto inverted_bad = Buffer<u64>::zeroed(device, 1);
  for (const Range rows : layout.has_weights ? weights.batches() : std::vector<Range>{{0, share.size()}}) {
    const auto* values = layout.has_weights ? static_cast<const double*>(weights.read(rows)) : nullptr;
    for_each(device, rows.size(),
             WritePayload{layout, starts.data(), rows.begin, weights.first_global_row(), values,
                          edges.payload.data(), inverted_bad.data()});
  }
  if (const u64 bad = inverted_bad.read(0))
    throw InputError(weights.describe(static_cast<i64>(~bad), "edge") + " has the weight NaN");
}

}  // namespace

Dtype id_type(Communicator& team, const Source& ids, const char* name) {
  const SourceFormat format = agree_on_format(team, ids);
  check_one_column(format, name);
  for (const Dtype dtype : {Dtype::uint64, Dtype::float16, Dtype::float32, Dtype::float64}) {
    if (format.holds(dtype))
      throw InputError(message(name, " must be int32 or int64 ids, not ", name_of(dtype)));
  }
  return format.holds_only(Dtype::int32) ? Dtype::int32 : Dtype::int64;
}

InputEdges read_edges(Communicator& team, const EdgeList& list, const GraphOptions& options) {
  const SourceFormat weight_format = agree_on_format(team, list.weights);
  check_one_column(weight_format, "weights");
  const bool weighted = weight_format.dtypes != 0;
  const i64 count = list.sources.rows();
  if (list.targets.rows() != count)
    throw InputError(message("there are ", count, " sources but ", list.targets.rows(), " targets"));
  if (weighted && list.weights.rows() != count)
    throw InputError(message("there are ", count, " edges but ", list.weights.rows(), " weights"));

  InputEdges input{{{}, {options.positions, weighted}, {}},
                   {},
                   weight_format.is_narrow_float() ? Dtype::float32 : Dtype::float64};
  const Range share = share_of(team, list.sources);
  input.ids = find_slots(team, list, options.transpose, share, input.edges.words);
  if (options.order == VertexOrder::keep)
    input.ids = with_all_smaller_ids(team, input.ids, input.edges.words);
  attach_payload(team, list.weights, share,
                 shape(input.edges.words, {options.drop_loops, options.symmetrize}), input.edges);
  return input;
}

}  // namespace shardwork::graph
