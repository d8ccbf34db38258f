#include "graph/build/passes.hpp"

#include "device/launch.hpp"

namespace shardwork::graph {
namespace {

struct SplitKey {
  const u64* keys;
  int column_bits;
  WordPair* ends;

  SW_HD void operator()(i64 edge) const {
    ends[edge] = {keys[edge] >> column_bits, keys[edge] & column_mask(column_bits)};
  }
};

Epochs::Sorted read_and_sort(Communicator& team, EdgeReader& reader, Room room, bool keeps_ids,
                             bool by_degree) {
  Epochs epochs(team, room, reader.layout());
  for (const Range rows : pieces_of({0, reader.rows()}, epochs.batch_edges())) {
    team.report("reading edges", static_cast<double>(rows.begin) / static_cast<double>(reader.rows()));
    epochs.keep(reader.finish(rows, epochs.slots_of(reader.ends(rows))));
  }
  reader.for_vertices(epochs.batch_edges(), [&](const IdBatch& ids) { epochs.add_vertices(ids); });
  reader.drop_copies();
  if (keeps_ids) {
    const auto [least, greatest] = epochs.close();
    epochs.add_vertices(kept_ids(team, least, greatest));
  }
  return std::move(epochs).sort(by_degree, std::nullopt);
}

void merge_runs(Communicator& team, Epochs::Sorted& sorted, Room room, Payload layout, Duplicates rule) {
  Runs merged(team.device(), layout.width(), 2 * sorted.column_bits);
  sorted.edges.for_chunks(room.edges, 0, [&](Records chunk) {
    team.report("merging edges", 0);
    Edges edges{std::move(chunk.keys), layout, std::move(chunk.payload)};
    merge_duplicates(edges, rule);
    merged.add_sorted({std::move(edges.words), std::move(edges.payload)});
  });
  sorted.edges = std::move(merged);
}

// The merged edges go round again, with their vertex numbers for ids. Those ascend with the labels, so ties
// fall right.
Epochs::Sorted sort_by_merged_degree(Communicator& team, const Epochs::Sorted& by_id, Room room,
                                     Payload layout) {
  Device& device = team.device();
  Spill labels(device);
  by_id.labels.for_chunks(room.ids, 0, [&](const Records& chunk) { labels.append(chunk.payload); });
  Epochs epochs(team, room, layout);
  by_id.edges.for_chunks(epochs.batch_edges(), Runs::may_cut_ties, [&](Records chunk) {
    team.report("reading edges", 0);
    const Buffer<WordPair> ends(device, chunk.keys.size());
    for_each(device, ends.size(), SplitKey{chunk.keys.data(), by_id.column_bits, ends.data()});
    epochs.keep(
        {epochs.slots_of({ends.data(), nullptr, false, 2 * ends.size()}), layout, std::move(chunk.payload)});
  });
  const Range rows{by_id.shard_rows[team.rank()], by_id.shard_rows[team.rank() + 1]};
  epochs.add_vertices({nullptr, nullptr, false, rows.size(), rows.begin});
  return std::move(epochs).sort(true, Epochs::Relabelling{by_id.shard_rows, &labels});
}

}  // namespace

GraphPart build_in_passes(Communicator& team, const EdgeList& list, const GraphOptions& options,
                          Duplicates rule) {
  const bool by_degree = options.order == VertexOrder::degree;
  const bool merges = rule != Duplicates::keep;
  EdgeReader reader(team, list, options);
  const Payload layout = reader.layout();
  const Dtype weight_type = reader.weight_type();
  const Room room = room_for(team, reader.most_ids(), layout);
  team.device().leave_for_scratch(team.device().budget());

  Epochs::Sorted sorted =
      read_and_sort(team, reader, room, options.order == VertexOrder::keep, by_degree && !merges);
  if (merges) merge_runs(team, sorted, room, layout, rule);
  if (merges && by_degree) sorted = sort_by_merged_degree(team, sorted, room, layout);

  team.report("writing rows", 0);
  CsrWriter writer(team,
                   {sorted.shard_rows, sorted.edges.size(), sorted.column_bits, 0, layout, weight_type});
  sorted.labels.for_chunks(room.ids, 0, [&](const Records& chunk) { writer.add_labels(chunk.payload); });
  sorted.edges.for_chunks(room.edges, Runs::may_cut_ties, [&](const Records& chunk) {
    team.report("writing rows", 0);
    writer.add_edges(chunk.keys, chunk.payload);
  });
  return std::move(writer).finish(by_degree);
}

}  // namespace shardwork::graph
