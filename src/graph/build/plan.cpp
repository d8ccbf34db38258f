// The memory formula. docs/graph.md states it. Edges and ids are worked on in turn, each beside one waiting
// batch of the other.
#include "graph/build/plan.hpp"

#include <cmath>

#include "device/algorithms/id_table.hpp"

namespace shardwork::graph {
namespace {

constexpr i64 waiting_id_bytes = 28;  // its number, wide and narrow, and two labels
constexpr i64 staged_row_bytes = 16;  // two ends, or a weight and a position
constexpr i64 staging_share = 32;     // the part of the budget that copies of the input get
constexpr i64 least_edges = 1024;     // a piece of reduce_by_key
constexpr i64 beyond_any_memory = i64{1} << 52;
// An owner numbers what it gets from all shards in 32 bits.
constexpr i64 most_ids_at_once = most_slots / 8 * 5;

// A shard may own half as many ids again as it sends, and get as many repeats.
i64 id_bytes(int shards) { return shards == 1 ? 80 : 112; }

// CUB's scratch, and the samples that choose splitters.
i64 fixed_bytes(int shards) { return below_any_plan_bytes + (i64{lesser(shards, 64)} << 10); }

}  // namespace

i64 staged_rows_before_plan(const Device& device, i64 rows) {
  constexpr i64 bytes_per_row = 2 * staged_row_bytes;
  const i64 all = lesser(rows, beyond_any_memory) + 1;
  return device.budget_allows(all * bytes_per_row) ? all : greater<i64>(1, device.budget() / bytes_per_row);
}

Plan make_plan(Communicator& team, const Sizes& sizes) {
  i64 all_edges = 0;
  i64 all_ids = 0;
  i64 most_edges = 0;
  i64 most_ids = 0;
  for (const Sizes& shard : team.gather(sizes)) {
    all_edges = lesser(all_edges + shard.edges, beyond_any_memory);
    all_ids = lesser(all_ids + shard.ids, beyond_any_memory);
    most_edges = greater(most_edges, shard.edges);
    most_ids = greater(most_ids, shard.ids);
  }
  const i64 fixed = fixed_bytes(team.size());
  const i64 per_id = id_bytes(team.size());

  // Enough for one shard to get everything, with every id distinct and a table half full.
  const Plan ample{all_edges + 2, lesser((2 * all_ids) + 1, most_ids_at_once), all_edges + all_ids + 1};
  const i64 ample_bytes = fixed + (all_edges * (sizes.edge_bytes + staged_row_bytes)) + (all_ids * per_id);
  if (team.all_budgets_allow(ample_bytes)) return ample;

  // Each full table may hold a copy of one id, and all its copies meet in one round.
  const i64 least_ids = (2 * static_cast<i64>(std::sqrt(all_ids))) + (4 * i64{team.size()});
  const i64 least_work = (least_ids * per_id) + (least_edges * sizes.edge_bytes);
  // With less there would be over a thousand runs, and the time grows with their square.
  const i64 least_for_speed = (256 << 10) + (most_ids / 6);
  const i64 least = greater(least_for_speed, fixed + least_work + (least_work / (staging_share - 1)) + 1);
  const i64 budget = team.least_budget();
  require_budget(lesser(least, ample_bytes), budget);
  if (ample_bytes <= budget) return ample;

  const i64 staging = (budget - fixed) / staging_share;
  const i64 spare = budget - fixed - staging - (least_ids * per_id);
  // Distinct ids are few as a rule, so edges get up to 7/8 if that keeps them resident, and else a half.
  const i64 affordable = spare / sizes.edge_bytes;
  const i64 resident = team.size() == 1 ? most_edges : most_edges + (most_edges / 16);
  i64 edges = lesser(all_edges, affordable / 2);
  if (resident <= affordable / 8 * 7) edges = greater(edges, resident);
  edges = greater(edges, least_edges);
  const i64 ids = least_ids + lesser((spare - (edges * sizes.waiting_edge_bytes)) / per_id,
                                     (spare - (edges * sizes.edge_bytes)) / waiting_id_bytes);
  return {edges, lesser(ids, most_ids_at_once), staging / staged_row_bytes};
}

}  // namespace shardwork::graph
