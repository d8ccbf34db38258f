// Weak components by hooking and pointer jumping (after FastSV), so that a long path takes few rounds.
// Every update is a minimum; in the end each vertex points at the lowest vertex of its component.
#include "device/algorithms/add_up.hpp"
#include "graph/graph_part.hpp"
#include "team/exchange/halo.hpp"

namespace shardwork {
namespace {

using namespace graph;

// Each end of an edge hears of the other's grandparent.
struct OfferAcrossEdge {
  const u32* rows;
  const u32* slots;
  const u64* of_rows;
  const u64* of_slots;
  u64* to_rows;
  u64* to_slots;

  SW_HD void operator()(i64 edge) const {
    atomic_min(to_rows + rows[edge], of_slots[slots[edge]]);
    atomic_min(to_slots + slots[edge], of_rows[rows[edge]]);
  }
};

struct Differs {
  const u64* left;
  const u64* right;

  SW_HD u64 operator()(i64 row) const { return left[row] != right[row] ? 1 : 0; }
};

i64 count_differences(Communicator& team, const Buffer<u64>& left, const Buffer<u64>& right) {
  return team.sum(static_cast<i64>(add_up(team.device(), left.size(), Differs{left.data(), right.data()})));
}

Slice find_components(Communicator& team, const GraphPart& part, i64& count) {
  Device& device = team.device();
  const i64 rows = part.labels.rows;
  const i64 edges = part.neighbors.rows;
  const i64 for_neighbors = Halo::most_bytes(team, edges, part.info.shard_rows);
  const i64 for_parents = Halo::most_bytes(team, rows, part.info.shard_rows);
  require_scratch(team, part, (4 * edges) + (40 * rows) + for_neighbors + for_parents);
  const Buffer<u32> edge_rows = list_edge_rows(device, part);
  const Halo neighbors = Halo::of(team, part.neighbor_ids(), part.info.shard_rows);
  Buffer<u64> parent = sequence<u64>(device, rows, part.first_row());
  const auto halo_of_parents = [&] {
    return Halo::of(team, IdBatch::of(parent.data(), rows), part.info.shard_rows);
  };

  for (bool changed = true; changed;) {
    team.report("finding components", 0);
    const Halo parents = halo_of_parents();
    const Buffer<u64> grandparent = parents.read(parent.data());
    const Buffer<u64> of_slots = neighbors.owners.pull(grandparent.data());
    const Buffer<u64> heard = copied(grandparent);
    const Buffer<u64> to_slots = copied(of_slots);
    for_each(device, edge_rows.size(),
             OfferAcrossEdge{edge_rows.data(), neighbors.slots.data(), grandparent.data(), of_slots.data(),
                             heard.data(), to_slots.data()});
    neighbors.owners.push(to_slots.data(), heard.data(), AtomicMin{});
    Buffer<u64> next = copied(heard);
    parents.write(heard.data(), next.data(), AtomicMin{}, UINT64_MAX);
    changed = count_differences(team, parent, next) > 0;
    parent = std::move(next);
  }
  count = part.info.vertices - count_differences(team, parent, sequence<u64>(device, rows, part.first_row()));

  const Halo roots = halo_of_parents();
  const Buffer<u64> labels(device, rows);
  flip_labels(device, part.label_values(), rows, labels.data());
  Buffer<u64> smallest = copied(labels);
  roots.write(labels.data(), smallest.data(), AtomicMin{}, UINT64_MAX);
  auto result = Buffer<u64>::result(device, rows);
  flip_labels(device, roots.read(smallest.data()).data(), rows, result.data());
  return to_slice(std::move(result).as<i64>(), 0);
}

}  // namespace

Components weak_components(const Graph& graph) {
  Graph::State& state = graph.state();
  Components components;
  components.labels = state.team.collect_slices([&](Communicator& team) {
    i64 count = 0;
    Slice labels = find_components(team, state.part_of(team), count);
    if (team.in_process().rank == 0) components.count = count;
    return labels;
  });
  return components;
}

}  // namespace shardwork
