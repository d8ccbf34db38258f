// PageRank by power iteration. Rank travels in fixed point, in units of 2^-62, so sums are exact in any
// order. Each shard sorts its edges into bins once, and every iteration then adds up those.
#include <cmath>
#include <map>

#include "device/message.hpp"
#include "graph/traversal/edge_bins.hpp"
#include "graph/traversal/edge_loops.hpp"
#include "graph/traversal/row_sums.hpp"
#include "graph/traversal/weight_range.hpp"
#include "team/exchange/all_reduce.hpp"
#include "team/exchange/rendezvous.hpp"

namespace shardwork {
namespace {

using namespace graph;

template <class Rule>
double sum_over_graph(Communicator& team, i64 rows, const Rule& rule) {
  u64 sum = 0;
  for (const u64 term : team.gather(add_up(team.device(), rows, rule))) sum += term;
  return from_fixed(sum);
}

struct DegreeClass {
  CsrView csr;
  u64* classes;

  SW_HD void operator()(i64 row) const { classes[row] = 63 - highest_bit(csr.edges_of(row).size() + 1); }
};

// Rows of high degree get the first slots, so that the shares that are read most often stay in cache.
Buffer<u32> slots_by_degree(Device& device, const CsrView& csr) {
  Buffer<u64> classes(device, csr.rows);
  for_each(device, csr.rows, DegreeClass{csr, classes.data()});
  const Buffer<u32> order = sort_with_order(classes, 6);
  Buffer<u32> slots(device, csr.rows);
  scatter(sequence<u32>(device, csr.rows), order.data(), slots.data());
  return slots;
}

struct FindLargestWeight {
  Weights weights;
  u64* largest_bits;

  SW_HD void operator()(i64 row, i64 edge) const {
    if (weights[edge] > 0) atomic_max(largest_bits + row, bits_as<u64>(weights[edge]));
  }
};

// In a fixed point of each row's own, which its sum just fits.
struct ScaleWeight {
  CsrView csr;
  Weights weights;
  const u64* largest_bits;
  u64* scaled;

  SW_HD void operator()(i64 row, i64 edge) const {
    const double share = weights[edge] > 0 ? weights[edge] / bits_as<double>(largest_bits[row]) : 0;
    scaled[edge] = to_fixed(share) >> highest_bit(csr.edges_of(row).size());
  }
};

struct WriteFraction {
  const u64* row_weights;
  u64* values;

  SW_HD void operator()(i64 row, i64 edge) const {
    if (values[edge] == 0) return;
    values[edge] = bits_as<u64>(static_cast<double>(values[edge]) / static_cast<double>(row_weights[row]));
  }
};

// The bits of each edge's part of its row's weight. A row that has no weight keeps 0 in `row_weights`.
Buffer<u64> weight_fractions(Device& device, const GraphPart& part, Buffer<u64>& row_weights) {
  const Adjacency graph = part.adjacency();
  row_weights = Buffer<u64>::zeroed(device, graph.csr.rows);
  for_each_edge(device, graph, FindLargestWeight{part.weight_view(), row_weights.data()});
  Buffer<u64> values(device, graph.edges);
  for_each_edge(device, graph, ScaleWeight{graph.csr, part.weight_view(), row_weights.data(), values.data()});
  RowSums(device, graph.csr, graph.edges).add_up(ValueAt{values.data()}, row_weights.data());
  for_each_edge(device, graph, WriteFraction{row_weights.data(), values.data()});
  return values;
}

// Returns the rank that has no edge to leave by. With weights a share is the bits of the whole rank.
struct ShareOut {
  CsrView csr;
  const u64* row_weights;
  const u32* slots;
  const double* ranks;
  u64* shares;

  SW_HD u64 operator()(i64 row) const {
    if (row_weights != nullptr) {
      shares[slots[row]] = bits_as<u64>(ranks[row]);
      return row_weights[row] == 0 ? to_fixed(ranks[row]) : 0;
    }
    const i64 degree = csr.edges_of(row).size();
    const u64 share = to_fixed(ranks[row] / static_cast<double>(greater<i64>(degree, 1)));
    shares[slots[row]] = share;
    return degree == 0 ? share : 0;
  }
};

struct EqualShare {
  const u32* source_slots;
  const u64* shares;

  SW_HD u64 operator()(i64 edge) const { return shares[read_once(source_slots + edge)]; }
};

struct WeightedShare {
  EqualShare rank_bits;
  const u64* fractions;

  SW_HD u64 operator()(i64 edge) const {
    return to_fixed(bits_as<double>(rank_bits(edge)) * bits_as<double>(read_once(fractions + edge)));
  }
};

// Returns the change.
struct UpdateRank {
  const u64* received;
  const double* restarts;
  double damping;
  double restarting;
  double* ranks;

  SW_HD u64 operator()(i64 row) const {
    const double before = ranks[row];
    ranks[row] = (damping * from_fixed(received[row])) + (restarting * restarts[row]);
    return to_fixed(fabs(ranks[row] - before));
  }
};

struct SetRestart {
  const WordPair* entries;  // row, and a double's bits
  double* restarts;

  SW_HD void operator()(i64 index) const {
    restarts[entries[index].first] = bits_as<double>(entries[index].second);
  }
};

void check_options(Communicator& team, const PageRankOptions& options) {
  if (!(options.damping >= 0 && options.damping <= 1))
    throw InputError(message("damping must be between 0 and 1, not ", options.damping));
  if (options.max_iterations < 0 || !(options.tolerance >= 0))
    throw InputError("the iterations and the tolerance cannot be negative");
  const std::array<double, 5> settings{options.damping, options.tolerance, options.weighted ? 1.0 : 0.0,
                                       static_cast<double>(options.max_iterations),
                                       static_cast<double>(options.personalization.size())};
  if (!team.all_equal(settings)) throw InputError("the ranks were given different PageRank options");
}

// The chance that a walk restarts at each row.
Buffer<double> restart_chances(Communicator& team, const GraphPart& part, const PageRankOptions& options) {
  Device& device = team.device();
  const i64 rows = part.labels.rows;
  if (options.personalization.empty())
    return sequence<double>(device, rows, 1 / static_cast<double>(greater<i64>(1, part.info.vertices)), 0);

  std::map<i64, double> weights;
  for (const auto& [label, weight] : options.personalization) {
    if (!(weight >= 0)) throw InputError(message("a personalization weight cannot be ", weight));
    weights[label] += weight;
  }
  std::vector<i64> labels;
  double total = 0;
  for (const auto& [label, weight] : weights) {
    labels.push_back(label);
    total += weight;
  }
  if (!(total > 0) || !std::isfinite(total))
    throw InputError("the personalization weights must have a positive, finite sum");
  const std::vector<i64> vertices = require_vertices(team, part, labels);
  std::vector<WordPair> mine;
  for (std::size_t index = 0; index < labels.size(); ++index) {
    const i64 row = vertices[index] - part.first_row();
    if (Range{0, rows}.contains(row))
      mine.push_back({static_cast<u64>(row), bits_as<u64>(weights[labels[index]] / total)});
  }
  auto restarts = Buffer<double>::zeroed(device, rows);
  for_each(device, std::ssize(mine),
           SetRestart{Buffer<WordPair>::copy_of(device, mine).data(), restarts.data()});
  return restarts;
}

// Fills in `summary` but for its ranks.
Slice rank_pages(Communicator& team, const GraphPart& part, const PageRankOptions& options,
                 PageRank& summary) {
  check_options(team, options);
  Device& device = team.device();
  const Adjacency graph = part.adjacency();
  const i64 rows = graph.csr.rows;
  const bool is_weighted = options.weighted && part.info.weighted;
  require_scratch(team, part,
                  ((is_weighted ? 33 : 17) * graph.edges) + (40 * rows) + (17 * graph.vertices) +
                      (16 * std::ssize(options.personalization)));
  if (is_weighted) check_weights(team, part, "weighted PageRank", Infinity::refused);
  const Buffer<double> restarts = restart_chances(team, part, options);
  team.report("sorting edges", 0);
  const Buffer<u32> slots = slots_by_degree(device, graph.csr);
  Buffer<u64> row_weights;
  const EdgeBins bins(device, graph, slots.data(),
                      is_weighted ? weight_fractions(device, part, row_weights) : Buffer<u64>());
  Buffer<double> ranks = result_from<double>(restarts);
  const Buffer<u64> shares(device, rows);
  const EqualShare share{bins.source_slots(), shares.data()};
  const Buffer<u64> received(device, graph.vertices);

  for (; summary.iterations < options.max_iterations && !summary.converged; ++summary.iterations) {
    team.report("ranking", static_cast<double>(summary.iterations) / options.max_iterations);
    const double stranded = sum_over_graph(
        team, rows, ShareOut{graph.csr, row_weights.data(), slots.data(), ranks.data(), shares.data()});
    if (is_weighted) {
      bins.add_up(WeightedShare{share, bins.values()}, received.data());
    } else {
      bins.add_up(share, received.data());
    }
    all_reduce(team, received.data(), received.size(), Plus{});
    const double restarting = 1 - options.damping + (options.damping * stranded);
    summary.converged =
        sum_over_graph(team, rows,
                       UpdateRank{received.data() + graph.first_row, restarts.data(), options.damping,
                                  restarting, ranks.data()}) < options.tolerance;
  }
  return to_slice(std::move(ranks), 0);
}

}  // namespace

PageRank pagerank(const Graph& graph, const PageRankOptions& options) {
  Graph::State& state = graph.state();
  PageRank result;
  result.ranks = state.team.collect_slices([&](Communicator& team) {
    PageRank unused;
    return rank_pages(team, state.part_of(team), options, team.in_process().rank == 0 ? result : unused);
  });
  return result;
}

}  // namespace shardwork
