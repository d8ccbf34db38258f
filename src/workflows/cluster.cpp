#include <algorithm>
#include <chrono>
#include <cmath>

#include "device/message.hpp"
#include "team/exchange/collectives.hpp"
#include "team/shard_input.hpp"
#include "team/team.hpp"
#include "workflows/fuzzy_graph.hpp"
#include "workflows/sources.hpp"

namespace shardwork {
namespace {

/// The graph's shards are balanced by edges. This gives each shard the values of the rows that it has in
/// `like`.
ShardedArray split_like(const ShardedArray& values, const ShardedArray& like, const Execution& execution) {
  const Source source = workflows::source_of(values);
  return Team(execution, source).collect_slices([&](Communicator& team) {
    ShardInput input(team, source, share_of(team, source), Dtype::int64, 1);
    std::vector<i64> boundaries = team.offsets(like.slices[team.in_process().rank].rows);
    for (i64& row : boundaries) row = std::clamp<i64>(row - input.first_global_row(), 0, input.rows());
    const auto* own = static_cast<const i64*>(input.read({0, input.rows()}));
    return to_slice(AllToAll(team, boundaries).send(own), 0);
  });
}

/// How many edges the later steps will have is not known yet.
template <class Step>
auto run_early_step(const Step& step) {
  try {
    return step();
  } catch (const BudgetError& error) {
    throw BudgetError(std::string(error.what()) + "; the later steps of clustering may need more");
  }
}

}  // namespace

Clusters cluster(const Source& vectors, const ClusterOptions& options) {
  // The later steps refuse these too, but only after the search.
  if (options.metric == Metric::inner_product)
    throw InputError("the inner product is no distance, so it gives no clusters: use cosine");
  if (options.k < 2) throw InputError("k counts the row itself, so it must be at least 2");
  if (!(options.resolution >= 0 && std::isfinite(options.resolution)))
    throw InputError(message("the resolution must be finite and not negative, not ", options.resolution));
  const auto start = std::chrono::steady_clock::now();

  KnnOptions search;
  search.k = options.k;
  search.metric = options.metric;
  search.exact = options.exact;
  search.include_self = true;
  search.recall = options.recall;
  search.seed = options.seed;
  search.execution = options.execution;
  const KnnGraph neighbors = run_early_step([&] { return knn_graph(vectors, search); });

  const ProgressScope progress(options.execution.progress);
  std::vector<Report> reports{neighbors.report()};
  const Graph graph = run_early_step([&] { return workflows::fuzzy_graph(neighbors, reports); });
  LeidenOptions grouping;
  grouping.resolution = options.resolution;
  grouping.seed = options.seed;
  Communities communities = leiden(graph, grouping);
  if (neighbors.report().shards > 1)
    communities.membership = split_like(communities.membership, neighbors.indices(), neighbors.execution());

  Report& whole = communities.report;
  for (const Report& step : reports) {
    whole.peak_bytes = std::max(whole.peak_bytes, step.peak_bytes);
    whole.bytes_exchanged += step.bytes_exchanged;
  }
  whole.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return {neighbors, graph, std::move(communities)};
}

}  // namespace shardwork
