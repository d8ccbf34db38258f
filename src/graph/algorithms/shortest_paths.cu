// Shortest paths by delta-stepping, with a near frontier and a far backlog. A distance is the least sum of a
// path's weights, added from the source, and rounding never lowers a sum. So any order of work gives the bits
// that Dijkstra's method gives.
#include <cmath>

#include "graph/traversal/backlog.hpp"
#include "graph/traversal/weight_range.hpp"

namespace shardwork {
namespace {

using namespace graph;

// Distances are not negative, so they order as their bits do.
struct Relax {
  static constexpr u32 in_backlog = 1;
  static constexpr u32 first_step_stamp = 2;

  Weights weights;
  u64* distances;
  u32* stamps;  // 0 until the vertex is reached, and then in_backlog or the last step that added it
  RowList far;
  u64 limit;
  u32 first_stamp;

  SW_HD void follow(u32 step, i64 row, i64 edge, const ActiveQueue& next) const {
    const double distance = bits_as<double>(peek(distances + next.graph.first_row + row)) + weights[edge];
    receive(step, next.graph.neighbor(edge), bits_as<u64>(distance), next);
  }
  SW_HD u64 message(i64 vertex) const { return distances[vertex]; }
  SW_HD void receive(u32 step, i64 vertex, u64 distance, const ActiveQueue& next) const {
    if (distance >= peek(distances + vertex)) return;
    atomic_min(distances + vertex, distance);
    if (distance <= limit || !next.graph.owns(vertex)) {
      if (atomic_exchange(stamps + vertex, first_stamp + step) != first_stamp + step) next.add(vertex);
    } else if (claim_if_zero(stamps + vertex, in_backlog) == 0) {
      far.append(vertex - next.graph.first_row);
    }
  }
};

struct StartPaths {
  Relax relax;
  i64 source;
  ActiveQueue queue;

  SW_HD void operator()(i64 /*index*/) const { relax.receive(0, source, 0, queue); }
};

struct FarRows {
  const u64* own_distances;
  u64 done_up_to;

  SW_HD u64 key_of(i64 row) const {
    return own_distances[row] > done_up_to ? own_distances[row] : not_waiting;
  }
  SW_HD static void start(i64 /*row*/) {}
};

// A GPU needs wide steps to be busy, and the CPU gains from doing little twice.
double first_delta(Communicator& team, const GraphInfo& info, WeightRange weights) {
  const double edges_per_step = team.max(team.device().is_cuda() ? 48 : 4);
  const double mean_degree = static_cast<double>(info.edges + 1) / static_cast<double>(info.vertices);
  return weights.typical * edges_per_step / greater(1.0, mean_degree);
}

Slice find_distances(Communicator& team, const GraphPart& part, i64 source_label) {
  if (!team.all_equal(source_label)) throw InputError("the ranks were given different sources");
  Device& device = team.device();
  const Adjacency graph = part.adjacency();
  const i64 rows = graph.csr.rows;
  require_scratch(
      team, part,
      (12 * graph.vertices) + (16 * rows) + Frontier::most_bytes(team, rows, graph.edges, graph.vertices));
  const i64 source = require_vertices(team, part, {source_label}).front();
  double delta =
      first_delta(team, part.info, check_weights(team, part, "a shortest path", Infinity::allowed));

  const Buffer<u64> distances = filled(device, graph.vertices, bits_as<u64>(double{INFINITY}));
  const u64* own_distances = distances.data() + graph.first_row;
  const auto stamps = Buffer<u32>::zeroed(device, graph.vertices);
  Frontier frontier(team, graph, part.info.shard_rows);
  Backlog backlog(team, rows, Backlog::Start::empty);
  Relax relax{part.weight_view(), distances.data(),    stamps.data(),
              backlog.list(),     bits_as<u64>(delta), Relax::first_step_stamp};
  for_each(device, graph.owns(source) ? 1 : 0, StartPaths{relax, source, frontier.queue()});
  ++relax.first_stamp;
  while (true) {
    relax.first_stamp += frontier.spread(relax, "finding paths").steps;
    const FarRows far{own_distances, relax.limit};
    const u64 least = backlog.least_key(far);
    if (least == not_waiting) break;
    relax.limit = bits_as<u64>(bits_as<double>(least) + delta);
    backlog.release(far, relax.limit, frontier);
    relax.far = backlog.list();
    // Going through a backlog that hardly shrinks would take quadratic time.
    if (team.sum(backlog.size()) > team.sum(backlog.inspected()) / 16 * 15 + 16) delta *= 2;
  }
  auto result = Buffer<double>::result(device, rows);
  device.copy_in(result.data(), own_distances, device.location(), result.bytes());
  return to_slice(std::move(result), 0);
}

}  // namespace

ShardedArray shortest_paths(const Graph& graph, i64 source_label) {
  Graph::State& state = graph.state();
  return state.team.collect_slices(
      [&](Communicator& team) { return find_distances(team, state.part_of(team), source_label); });
}

}  // namespace shardwork
