// PageRank by power iteration. Rank travels in fixed point, in units of 2^-62, so sums are exact in any
// order.
#include <cmath>
#include <map>

#include "device/algorithms/add_up.hpp"
#include "device/algorithms/scatter_add.hpp"
#include "device/message.hpp"
#include "graph/graph_part.hpp"
#include "team/exchange/halo.hpp"

namespace shardwork {
namespace {

using namespace graph;

SW_HD u64 to_fixed(double rank) { return static_cast<u64>(rint(rank * 0x1p62)); }
SW_HD double from_fixed(u64 fixed) { return static_cast<double>(fixed) * 0x1p-62; }

template <class Rule>
double sum_over_graph(Communicator& team, i64 rows, const Rule& rule) {
  u64 sum = 0;
  for (const u64 term : team.gather(add_up(team.device(), rows, rule))) sum += term;
  return from_fixed(sum);
}

// Returns the rank that has no edge to leave by.
struct ShareOut {
  CsrView csr;
  const double* ranks;
  u64* shares;

  SW_HD u64 operator()(i64 row) const {
    const i64 degree = csr.edges_of(row).size();
    if (degree == 0) return to_fixed(ranks[row]);
    shares[row] = to_fixed(ranks[row] / static_cast<double>(degree));
    return 0;
  }
};

struct PassShare {
  const u32* rows;
  const u32* slots;
  const u64* shares;

  SW_HD u32 place(i64 edge) const { return slots[edge]; }
  SW_HD u64 amount(i64 edge) const { return shares[rows[edge]]; }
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
  const std::array<double, 4> settings{options.damping, options.tolerance,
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
  const i64 rows = part.labels.rows;
  const i64 edges = part.neighbors.rows;
  require_scratch(team, part,
                  (4 * edges) + (32 * rows) + (16 * std::ssize(options.personalization)) +
                      Halo::most_bytes(team, edges, part.info.shard_rows));
  const Buffer<double> restarts = restart_chances(team, part, options);
  const Buffer<u32> edge_rows = list_edge_rows(device, part);
  const Halo halo = Halo::of(team, part.neighbor_ids(), part.info.shard_rows);
  Buffer<double> ranks = result_from<double>(restarts);
  const Buffer<u64> shares(device, rows);
  Buffer<u64> sent(device, halo.owners.slots());
  Buffer<u64> received(device, rows);

  for (; summary.iterations < options.max_iterations && !summary.converged; ++summary.iterations) {
    team.report("ranking", static_cast<double>(summary.iterations) / options.max_iterations);
    const double stranded = sum_over_graph(team, rows, ShareOut{part.csr(), ranks.data(), shares.data()});
    sent.zero();
    received.zero();
    scatter_add(device, edge_rows.size(), PassShare{edge_rows.data(), halo.slots.data(), shares.data()},
                sent.data());
    halo.owners.push(sent.data(), received.data(), AtomicAdd{});
    const double restarting = 1 - options.damping + (options.damping * stranded);
    summary.converged = sum_over_graph(team, rows,
                                       UpdateRank{received.data(), restarts.data(), options.damping,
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
