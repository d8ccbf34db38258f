// A row gives its neighbour at distance d the weight exp(-(d - rho) / sigma), where rho is its least distance
// above 0, and sigma makes the weights add up to log2(k). The two weights of a pair combine to a + b - ab.
// That is a sum of the hazards -log(1 - a), which the graph job can make.
#include "workflows/fuzzy_graph.hpp"

#include "device/algorithms/elementary.hpp"
#include "device/launch.hpp"
#include "team/shard_input.hpp"
#include "team/tables/row_table.hpp"
#include "team/team.hpp"
#include "workflows/sources.hpp"

namespace shardwork::workflows {
namespace {

// As in UMAP, sigma is at least this share of the row's mean distance.
constexpr double least_sigma = 1e-3;
constexpr int most_steps = 64;

/// Distances are in units of their row's mean, so the vectors' own units do not matter.
class RowWeights {
 public:
  /// The row itself is not among these.
  SW_HD RowWeights(const float* distances, int count) : distances_(distances), count_(count) {
    double sum = 0;
    for (int place = count - 1; place >= 0; --place) {
      sum += distances[place];
      if (distances[place] > 0) rho_ = distances[place];
    }
    per_mean_ = sum > 0 ? (count + 1) / sum : 0;
  }

  SW_HD double excess(int place) const { return greater(distances_[place] - rho_, 0.0) * per_mean_; }

  /// 1 / sigma. The log of the sum is convex in it, so Newton's steps from 0 rise to the root.
  SW_HD double decay() const {
    const double log_wanted = logarithm(logarithm(count_ + 1) / logarithm(2));
    double decay = 0;
    for (int step = 0; step < most_steps && decay < 1 / least_sigma; ++step) {
      double sum = 0;
      double slope = 0;
      for (int place = 0; place < count_; ++place) {
        const double weight = exponential(-decay * excess(place));
        sum += weight;
        slope += weight * excess(place);
      }
      const double surplus = logarithm(sum) - log_wanted;
      if (surplus < 1e-8) break;
      decay = slope > 0 ? decay + (surplus * sum / slope) : 1 / least_sigma;
    }
    return lesser(decay, 1 / least_sigma);
  }

 private:
  const float* distances_;
  int count_;
  double rho_ = 0;
  double per_mean_ = 0;
};

struct WriteHazards {
  using From = float;
  using To = double;
  int k;
  int first;  ///< 1 if the row itself comes before its neighbours

  SW_HD void operator()(const float* distances, double* hazards) const {
    const RowWeights row(distances + first, k - first);
    const double decay = row.decay();
    hazards[0] = 0;
    for (int place = first; place < k; ++place) {
      const double weight = exponential(-decay * row.excess(place - first));
      hazards[place] = weight >= 1 ? double{INFINITY} : weight < 0x1p-26 ? weight : -logarithm(1 - weight);
    }
  }
};

struct WriteWeight {
  using From = double;
  using To = float;

  SW_HD void operator()(const double* hazard, float* weight) const {
    *weight = static_cast<float>(*hazard < 0x1p-26 ? *hazard : 1 - exponential(-*hazard));
  }
};

template <class Rule>
struct MapRow {
  Rule rule;
  const typename Rule::From* from;
  typename Rule::To* to;
  i64 columns;

  SW_HD void operator()(i64 row) const { rule(from + (row * columns), to + (row * columns)); }
};

template <class Rule>
ShardedArray map_rows(const ShardedArray& array, const Rule& rule, const Execution& execution) {
  using From = typename Rule::From;
  using To = typename Rule::To;
  const Source source = source_of(array);
  const i64 columns = array.slices.front().columns;
  return Team(execution, source).collect_slices([&](Communicator& team) {
    ShardInput input(team, source, share_of(team, source), dtype_of<From>(), columns);
    const i64 row_bytes = columns * i64{sizeof(To)};
    auto mapped = RowTable<To>::result(team, team.offsets(input.rows()), columns,
                                       team.device().budget_allows(4 * row_bytes * input.rows()));
    const i64 first = input.first_global_row();
    for (const Range rows : input.batches(row_bytes)) {
      team.report("weighing", static_cast<double>(rows.begin) / static_cast<double>(input.rows() + 1));
      const Window<To> window = mapped.blank({first + rows.begin, first + rows.end});
      for_each(team.device(), rows.size(),
               MapRow<Rule>{rule, static_cast<const From*>(input.read(rows)), window.data, columns});
      mapped.write(window);
    }
    return std::move(mapped).to_slice();
  });
}

Graph graph_of_hazards(const KnnGraph& neighbors, const Execution& execution) {
  const KnnInfo& info = neighbors.info();
  const ShardedArray hazards = map_rows(
      neighbors.distances(), WriteHazards{static_cast<int>(info.k), info.include_self ? 1 : 0}, execution);
  const ShardedArray rows = neighbors.edge_sources();
  GraphOptions building;
  building.order = VertexOrder::keep;
  building.symmetrize = building.drop_loops = true;
  building.duplicates = Duplicates::sum;
  building.execution = execution;
  return build_graph(
      {column_of(rows), column_of(neighbors.indices()), column_of(hazards), {}, {0, info.rows}, {}},
      building);
}

}  // namespace

Graph fuzzy_graph(const KnnGraph& neighbors, std::vector<Report>& reports) {
  const KnnInfo& info = neighbors.info();
  if (info.answers_queries || info.metric == Metric::inner_product)
    throw InputError("fuzzy weights take the vectors' own graph, with distances that are not negative");
  if (info.include_self && info.k < 2) throw InputError("k counts the row itself, so it must be at least 2");
  const Execution execution = neighbors.execution();
  const Graph hazards = graph_of_hazards(neighbors, execution);
  const ShardedArray weights = map_rows(hazards.weights(), WriteWeight{}, execution);
  CsrOptions building;
  building.execution = execution;
  Graph graph = graph_from_csr(
      {source_of(hazards.offsets()), source_of(hazards.neighbors()), source_of(weights)}, building);
  reports.insert(reports.end(), {hazards.report(), graph.report()});
  return graph;
}

}  // namespace shardwork::workflows

namespace shardwork {

Graph fuzzy_graph(const KnnGraph& neighbors) {
  std::vector<Report> reports;
  return workflows::fuzzy_graph(neighbors, reports);
}

}  // namespace shardwork
