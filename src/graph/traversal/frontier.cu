#include "graph/traversal/frontier.hpp"

namespace shardwork::graph {
namespace {

i64 most_pieces_of(i64 rows, i64 edges) { return lesser(rows + (edges / piece_edges), edges); }

}  // namespace

Frontier::Frontier(Communicator& team, const Adjacency& graph, const std::vector<i64>& shard_rows)
    : team_(team),
      graph_(graph),
      splitters_(shard_rows.begin() + 1, shard_rows.end()),
      outbox_(team.device(), lesser(graph.edges, graph.vertices - graph.csr.rows)),
      counts_(Buffer<u64>::zeroed(team.device(), outbox_at + 1)) {
  for (Buffer<RowPiece>& queue : queues_)
    queue = {team.device(), most_pieces_of(graph.csr.rows, graph.edges)};
}

i64 Frontier::most_bytes(Communicator& team, i64 rows, i64 edges, i64 vertices) {
  const i64 queues = 2 * i64{sizeof(RowPiece)} * most_pieces_of(rows, edges);
  if (team.size() == 1) return queues;
  constexpr i64 bytes_to_route = 64;
  const i64 sent = lesser(edges, vertices);
  const i64 received = lesser(team.sum(sent), rows * (team.size() - 1));
  return queues + (bytes_to_route * sent) + (i64{sizeof(WordPair)} * received);
}

ActiveQueue Frontier::queue_of(int turn, u64 most_pieces) const {
  return {graph_,         queues_[turn % 2].data(),   counts_.data() + turn,
          outbox_.data(), counts_.data() + outbox_at, most_pieces};
}

bool Frontier::count_steps(int batch, u64 most_pieces, Outcome& outcome) {
  const std::vector<u64> counts = counts_.to_vector();
  const auto is_followed = [&](int turn) { return counts[turn] > 0 && counts[turn] <= most_pieces; };
  int turns = 0;
  while (turns < batch && is_followed(turns)) ++turns;
  outcome.steps += turns;
  outcome.is_empty = counts[turns] == 0;
  move_on(turns, counts[turns]);
  return is_followed(turns);
}

void Frontier::move_on(int turns, u64 waiting) {
  if (turns % 2 == 1) std::swap(queues_[0], queues_[1]);
  std::array<u64, outbox_at + 1> counts{waiting};
  team_.device().copy_in(counts_.data(), counts.data(), Location::host(), counts_.bytes());
}

}  // namespace shardwork::graph
