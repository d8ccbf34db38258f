// The public graph: each call runs one step on every shard.
#include "device/algorithms/digest.hpp"
#include "graph/graph_part.hpp"

namespace shardwork {
namespace {

using namespace graph;

ShardedArray column_of(const Graph::State& state, Slice GraphPart::* column, i64 total_rows) {
  ShardedArray array{{}, total_rows};
  for (const GraphPart& part : state.parts) array.slices.push_back(part.*column);
  return array;
}

using Translate = Buffer<i64> (*)(Communicator&, const GraphPart&, const u64*, i64);

ShardedArray translate_all(Graph::State& state, const Source& ids, const char* name, Translate translate) {
  return state.team.collect_slices([&](Communicator& team) {
    id_type(team, ids, name);
    ShardInput input(team, ids, share_of(team, ids), Dtype::int64, 1);
    return to_slice(translate(team, state.part_of(team),
                              static_cast<const u64*>(input.read({0, input.rows()})), input.rows()),
                    0);
  });
}

}  // namespace

Graph::Graph(std::shared_ptr<State> state) : state_(std::move(state)) {}

const GraphInfo& Graph::info() const { return state_->parts.front().info; }
const Report& Graph::report() const { return state_->report; }

Digest Graph::digest() const {
  return state_->team.collect_digest([&](Communicator& team) {
    const GraphPart& part = state_->part_of(team);
    Slice offsets = part.offsets;
    if (team.rank() + 1 < team.size()) --offsets.rows;
    u64 sum = 0;
    u64 array = 0;
    for (const Slice& slice : {offsets, part.neighbors, part.weights, part.labels, part.positions}) {
      sum += digest_term(team.device(), array++, slice);
    }
    return sum + (state_->names && team.in_process().rank == 0 ? state_->names->digest_term(array) : 0);
  });
}

ShardedArray Graph::offsets() const {
  ShardedArray array = column_of(*state_, &GraphPart::offsets, info().vertices + 1);
  for (std::size_t shard = 0; shard + 1 < array.slices.size(); ++shard) --array.slices[shard].rows;
  return array;
}

ShardedArray Graph::neighbors() const { return column_of(*state_, &GraphPart::neighbors, info().edges); }
ShardedArray Graph::labels() const { return column_of(*state_, &GraphPart::labels, info().vertices); }

ShardedArray Graph::weights() const {
  if (!info().weighted) throw InputError("the graph has no weights");
  return column_of(*state_, &GraphPart::weights, info().edges);
}

ShardedArray Graph::positions() const {
  if (!info().has_positions) throw InputError("the graph was built without positions");
  return column_of(*state_, &GraphPart::positions, info().edges);
}

ShardedArray Graph::vertex_of(const Source& labels) const {
  return translate_all(*state_, labels, "labels", find_vertices);
}
ShardedArray Graph::label_of(const Source& vertices) const {
  return translate_all(*state_, vertices, "vertices", find_labels);
}

std::vector<i64> Graph::row_ranges(int parts) const {
  return state_->team
      .collect([&](Communicator& team) { return find_row_ranges(team, state_->part_of(team), parts); })
      .front();
}

std::vector<GraphBlock> Graph::blocks(int rows, int columns) const {
  std::vector<GraphBlock> all;
  const auto cut = [&](Communicator& team) {
    return cut_into_blocks(team, state_->part_of(team), rows, columns);
  };
  for (const std::vector<GraphBlock>& some : state_->team.collect(cut))
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

Components Graph::weak_components() const {
  Components components;
  components.labels = state_->team.collect_slices([&](Communicator& team) {
    i64 count = 0;
    Slice labels = find_components(team, state_->part_of(team), count);
    if (team.in_process().rank == 0) components.count = count;
    return labels;
  });
  return components;
}

ShardedArray Graph::bfs(i64 source_label) const {
  return state_->team.collect_slices(
      [&](Communicator& team) { return search_breadth_first(team, state_->part_of(team), source_label); });
}

PageRank Graph::pagerank(const PageRankOptions& options) const {
  PageRank result;
  result.ranks = state_->team.collect_slices([&](Communicator& team) {
    PageRank unused;
    return rank_pages(team, state_->part_of(team), options, team.in_process().rank == 0 ? result : unused);
  });
  return result;
}

}  // namespace shardwork
