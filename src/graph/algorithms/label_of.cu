// Vertex numbers to labels.
#include "device/message.hpp"
#include "graph/graph_part.hpp"
#include "team/exchange/halo.hpp"
#include "team/shard_input.hpp"

namespace shardwork {
namespace {

using namespace graph;

struct FindLargest {
  const u64* values;
  u64* largest;

  SW_HD void operator()(i64 index) const { atomic_max(largest, values[index]); }
};

Slice find_labels(Communicator& team, const GraphPart& part, const Source& source) {
  id_type(team, source, "vertices");
  ShardInput input(team, source, share_of(team, source), Dtype::int64, 1);
  const i64 count = input.rows();
  require_scratch(team, part, (24 * count) + Halo::most_bytes(team, count, part.info.shard_rows));
  const auto* vertices = static_cast<const u64*>(input.read({0, count}));
  const auto largest = Buffer<u64>::zeroed(team.device(), 1);
  for_each(team.device(), count, FindLargest{vertices, largest.data()});
  if (const u64 vertex = largest.read(0); count > 0 && vertex >= static_cast<u64>(part.info.vertices)) {
    throw InputError(
        message("there is no vertex ", static_cast<i64>(vertex), " among the graph's ", part.info.vertices));
  }
  const Halo halo = Halo::of(team, IdBatch::of(vertices, count), part.info.shard_rows);
  return to_slice(result_from<i64>(halo.read(part.label_values())), 0);
}

}  // namespace

ShardedArray label_of(const Graph& graph, const Source& vertices) {
  Graph::State& state = graph.state();
  return state.team.collect_slices(
      [&](Communicator& team) { return find_labels(team, state.part_of(team), vertices); });
}

}  // namespace shardwork
