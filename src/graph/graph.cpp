// A graph's arrays and its digest.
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

}  // namespace

Graph::Graph(std::shared_ptr<State> state) : state_(std::move(state)) {}

Context Graph::context() const { return state_->team.context(); }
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
std::shared_ptr<const Dictionary> Graph::names() const { return state_->names; }

ShardedArray Graph::weights() const {
  if (!info().weighted) throw InputError("the graph has no weights");
  return column_of(*state_, &GraphPart::weights, info().edges);
}

ShardedArray Graph::positions() const {
  if (!info().has_positions) throw InputError("the graph was built without positions");
  return column_of(*state_, &GraphPart::positions, info().edges);
}

ShardedArray Graph::vertex_of(const Source& labels) const { return shardwork::vertex_of(*this, labels); }
ShardedArray Graph::label_of(const Source& vertices) const { return shardwork::label_of(*this, vertices); }
std::vector<i64> Graph::row_ranges(int parts) const { return shardwork::row_ranges(*this, parts); }
std::vector<GraphBlock> Graph::blocks(int rows, int columns) const {
  return shardwork::blocks(*this, rows, columns);
}
Components Graph::weak_components() const { return shardwork::weak_components(*this); }
ShardedArray Graph::bfs(i64 source_label) const { return shardwork::bfs(*this, source_label); }
PageRank Graph::pagerank(const PageRankOptions& options) const { return shardwork::pagerank(*this, options); }

}  // namespace shardwork
