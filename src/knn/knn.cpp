// The public k-NN graph.
#include "device/algorithms/digest.hpp"
#include "knn/knn_state.hpp"

namespace shardwork {
namespace {

ShardedArray column_of(const KnnGraph::State& state, Slice knn::Output::* member) {
  ShardedArray array{{}, state.parts.front().info.rows};
  for (const knn::KnnPart& part : state.parts) array.slices.push_back(part.output.*member);
  return array;
}

}  // namespace

KnnGraph::KnnGraph(std::shared_ptr<State> state) : state_(std::move(state)) {}

const KnnInfo& KnnGraph::info() const { return state_->parts.front().info; }
const Report& KnnGraph::report() const { return state_->report; }
Context KnnGraph::context() const { return state_->team.context(); }
Execution KnnGraph::execution() const { return state_->team.execution_for_results(); }
ShardedArray KnnGraph::indices() const { return column_of(*state_, &knn::Output::indices); }
ShardedArray KnnGraph::distances() const { return column_of(*state_, &knn::Output::distances); }

ShardedArray KnnGraph::edge_sources() const {
  return state_->team.collect_slices([&](Communicator& team) {
    return knn::edge_sources(team.device(), state_->part_of(team).output.indices);
  });
}

Digest KnnGraph::digest() const {
  return state_->team.collect_digest([&](Communicator& team) {
    const knn::Output& output = state_->part_of(team).output;
    return digest_term(team.device(), 0, output.indices) + digest_term(team.device(), 1, output.distances);
  });
}

KnnGraph knn_graph(const Source& vectors, const KnnOptions& options) {
  const auto state = std::make_shared<KnnGraph::State>(options.execution, vectors);
  state->build([&](Communicator& team) { return knn::find_neighbors(team, vectors, options); });
  return KnnGraph(state);
}

}  // namespace shardwork
