// Breadth-first search, a level at a time. Work follows the frontier's edges, spread evenly over threads, and
// a shard tells an owner of each vertex only once.
#include "graph/graph_part.hpp"
#include "team/exchange/halo.hpp"
#include "team/exchange/route.hpp"

namespace shardwork {
namespace {

using namespace graph;

// A list that threads append to, in any order.
struct List {
  u64* items;
  u64* size;

  SW_HD void append(u64 item) const { items[atomic_add(size, 1)] = item; }
};

struct Visit {
  const u64* vertices;
  i64 first_row;
  u64 level;
  u64* levels;  // the depth plus one, or 0
  List frontier;

  SW_HD void operator()(i64 index) const {
    const u64 row = vertices[index] - first_row;
    if (claim_if_zero(levels + row, level) == 0) frontier.append(row);
  }
};

struct CountEdges {
  CsrView csr;
  const u64* frontier;
  i64 size;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    counts[index] = index < size ? csr.edges_of(static_cast<i64>(frontier[index])).size() : 0;
  }
};

struct FollowEdge {
  CsrView csr;
  CsrView frontier_edges;
  const u64* frontier;
  IdBatch neighbors;
  const u32* slots;
  u32* told;
  List found;

  SW_HD void operator()(i64 index) const {
    const i64 member = frontier_edges.row_of(index);
    const i64 edge =
        csr.edges_of(static_cast<i64>(frontier[member])).begin + index - frontier_edges.offsets[member];
    u32* flag = told + slots[edge];
    if (peek(flag) == 0 && claim_if_zero(flag, 1) == 0) found.append(neighbors[edge]);
  }
};

struct LevelToDepth {
  u64* levels;

  SW_HD void operator()(i64 row) const {
    levels[row] = levels[row] == 0 ? u64{unreachable} : levels[row] - 1;
  }
};

Slice search_breadth_first(Communicator& team, const GraphPart& part, i64 source_label) {
  if (!team.all_equal(source_label)) throw InputError("the ranks were given different sources");
  Device& device = team.device();
  require_scratch(
      team, part,
      (25 * part.labels.rows) + Halo::most_bytes(team, part.neighbors.rows, part.info.shard_rows));
  const i64 source = require_vertices(team, part, {source_label}).front();
  const Halo halo = Halo::of(team, part.neighbor_ids(), part.info.shard_rows);
  const Splitters splitters(part.info.shard_rows.begin() + 1, part.info.shard_rows.end());
  auto levels = Buffer<u64>::result(device, part.labels.rows);
  levels.zero();
  const auto told = Buffer<u32>::zeroed(device, halo.owners.slots());
  const Buffer<u64> frontier(device, part.labels.rows);
  const Buffer<u64> found = filled<u64>(device, told.size() + 1, source);
  Buffer<u64> sizes(device, 2);

  i64 found_count = team.rank() == 0 ? 1 : 0;
  for (u64 level = 1; team.sum(found_count) > 0; ++level) {
    team.report("searching", 0);
    const Buffer<u64> arrived = team.size() > 1
                                    ? Route(team, found.data(), found_count, splitters).send(found.data())
                                    : Buffer<u64>();
    sizes.zero();
    for_each(device, team.size() > 1 ? arrived.size() : found_count,
             Visit{team.size() > 1 ? arrived.data() : found.data(),
                   part.first_row(),
                   level,
                   levels.data(),
                   {frontier.data(), sizes.data()}});
    const auto members = static_cast<i64>(sizes.read(0));
    const Buffer<i64> starts(device, members + 1);
    for_each(device, members + 1, CountEdges{part.csr(), frontier.data(), members, starts.data()});
    exclusive_scan(device, starts.data(), members + 1);
    for_each(device, starts.read(members),
             FollowEdge{part.csr(),
                        {starts.data(), members, 0},
                        frontier.data(),
                        part.neighbor_ids(),
                        halo.slots.data(),
                        told.data(),
                        {found.data(), sizes.data() + 1}});
    found_count = static_cast<i64>(sizes.read(1));
  }
  for_each(device, levels.size(), LevelToDepth{levels.data()});
  return to_slice(std::move(levels).as<i64>(), 0);
}

}  // namespace

ShardedArray bfs(const Graph& graph, i64 source_label) {
  Graph::State& state = graph.state();
  return state.team.collect_slices(
      [&](Communicator& team) { return search_breadth_first(team, state.part_of(team), source_label); });
}

}  // namespace shardwork
