// Labels to vertex numbers, and back.
#include "device/message.hpp"
#include "graph/build/rendezvous.hpp"
#include "graph/graph_part.hpp"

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

struct FindLargest {
  const u64* values;
  u64* largest;

  SW_HD void operator()(i64 index) const { atomic_max(largest, values[index]); }
};

// The graph's labels and the wanted ones meet at the same owners, so the graph keeps no index.
Buffer<i64> find_vertices(Communicator& team, const GraphPart& part, const u64* labels, i64 count) {
  Device& device = team.device();
  const i64 rows = part.labels.rows;
  const Buffer<u32> slots(device, rows + count);
  IdTable table(device, slots.size());
  table.add({part.labels.data, nullptr, false, rows}, slots.data());
  table.add({labels, nullptr, false, count}, slots.data() + rows);
  Buffer<u64> ids = table.take_ids();
  const Rendezvous owners = Rendezvous::of_labels(team, ids);

  const Buffer<u64> offers = filled(device, owners.slots(), absent);
  for_each(device, rows, OfferVertex{slots.data(), part.first_row(), offers.data()});
  const Buffer<u64> vertices = filled(device, ids.size(), absent);
  owners.push<Combine::min>(offers.data(), vertices.data());
  return result_from<i64>(
      gather_rows(device, owners.pull(vertices.data()).data(), slots.data() + rows, count));
}

Buffer<i64> find_labels(Communicator& team, const GraphPart& part, const u64* vertices, i64 count) {
  const auto largest = Buffer<u64>::zeroed(team.device(), 1);
  for_each(team.device(), count, FindLargest{vertices, largest.data()});
  if (const u64 vertex = largest.read(0); count > 0 && vertex >= static_cast<u64>(part.info.vertices)) {
    throw InputError(
        message("there is no vertex ", static_cast<i64>(vertex), " among the graph's ", part.info.vertices));
  }
  return result_from<i64>(
      Halo::of(team, {vertices, nullptr, false, count}, part.info.shard_rows).read(part.label_words()));
}

using Translate = Buffer<i64> (*)(Communicator&, const GraphPart&, const u64*, i64);

ShardedArray translate_all(Graph::State& state, const Source& ids, const char* name, Translate translate) {
  return state.team.collect_slices([&](Communicator& team) {
    id_type(team, ids, name);
    ShardInput input(team, ids, share_of(team, ids), Dtype::int64, 1);
    const auto* values = static_cast<const u64*>(input.read({0, input.rows()}));
    return to_slice(translate(team, state.part_of(team), values, input.rows()), 0);
  });
}

}  // namespace

ShardedArray vertex_of(const Graph& graph, const Source& labels) {
  return translate_all(graph.state(), labels, "labels", find_vertices);
}

ShardedArray label_of(const Graph& graph, const Source& vertices) {
  return translate_all(graph.state(), vertices, "vertices", find_labels);
}

}  // namespace shardwork
