// The public index.
#include "knn/index/answer.hpp"
#include "knn/index/index_state.hpp"
#include "knn/knn_state.hpp"

namespace shardwork {

VectorIndex::VectorIndex(std::shared_ptr<State> state) : state_(std::move(state)) {}

VectorIndex::VectorIndex(const Source& vectors, const IndexOptions& options)
    : state_(std::make_shared<State>(options.execution, vectors)) {
  state_->build([&](Communicator& team) { return knn::build_index(team, vectors, options); });
}

IndexInfo VectorIndex::info() const {
  const std::scoped_lock lock(state_->in_use);
  const knn::IndexPart& part = state_->parts.front();
  return {part.rows(), part.shape.length, part.metric, part.shape.has_residuals, part.cells()};
}

const Report& VectorIndex::report() const { return state_->report; }
Context VectorIndex::context() const { return state_->team.context(); }

void VectorIndex::add(const Source& vectors) {
  const std::scoped_lock lock(state_->in_use);
  state_->parts = state_->team.collect(
      [&](Communicator& team) { return knn::add_to_index(team, state_->part_of(team), vectors); });
}

KnnGraph VectorIndex::search(const Source& queries, const SearchOptions& options) const {
  const std::scoped_lock lock(state_->in_use);
  Report report;
  std::vector<knn::KnnPart> parts = state_->team.collect(
      [&](Communicator& team) { return knn::answer_queries(team, state_->part_of(team), queries, options); },
      &report);
  const auto found = std::make_shared<KnnGraph::State>(state_->team.execution_for_results(), Source());
  found->parts = std::move(parts);
  found->report = std::move(report);
  return KnnGraph(found);
}

}  // namespace shardwork
