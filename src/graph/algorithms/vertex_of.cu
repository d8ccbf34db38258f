// Labels to vertex numbers. The graph's labels and the wanted ones meet at the same owners, so the graph
// keeps no index.
#include "graph/graph_part.hpp"
#include "team/exchange/rendezvous.hpp"
#include "team/shard_input.hpp"

namespace shardwork {
namespace {

using namespace graph;

constexpr u64 absent = ~u64{0};  // -1, and above every vertex number

struct OfferVertex {
  const u32* slots;
  i64 first_row;
  u64* offers;

  SW_HD void operator()(i64 row) const { offers[slots[row]] = first_row + row; }
};

Slice find_vertices(Communicator& team, const GraphPart& part, const Source& labels) {
  Device& device = team.device();
  id_type(team, labels, "labels");
  ShardInput input(team, labels, share_of(team, labels), Dtype::int64, 1);
  const i64 rows = part.labels.rows;
  const i64 count = input.rows();
  const i64 most_owned = lesser(team.sum(rows + count), (2 * team.max(rows + count)) + team.size());
  require_scratch(team, part, (48 * (rows + count)) + (36 * most_owned));

  const Buffer<u32> slots(device, rows + count);
  IdTable table(device, slots.size(), lesser(slots.size(), most_slots));
  table.add(IdBatch::of(part.label_values(), rows), slots.data());
  table.add(IdBatch::of(static_cast<const i64*>(input.read({0, count})), count), slots.data() + rows);
  input.drop_copy();
  Buffer<u64> ids = std::move(table).take_ids();
  const Rendezvous owners = Rendezvous::by_key(team, ids, 64, true);

  const Buffer<u64> offers = filled(device, owners.slots(), absent);
  for_each(device, rows, OfferVertex{slots.data(), part.first_row(), offers.data()});
  const Buffer<u64> vertices = filled(device, ids.size(), absent);
  owners.push(offers.data(), vertices.data(), AtomicMin{});
  const Buffer<u64> found =
      gather_rows(device, owners.pull(vertices.data()).data(), slots.data() + rows, count);
  return to_slice(result_from<i64>(found), 0);
}

}  // namespace

ShardedArray vertex_of(const Graph& graph, const Source& labels) {
  Graph::State& state = graph.state();
  return state.team.collect_slices(
      [&](Communicator& team) { return find_vertices(team, state.part_of(team), labels); });
}

}  // namespace shardwork
