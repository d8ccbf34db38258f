// Merges parallel edges, in input order.
#include "device/algorithms/combine.hpp"
#include "device/algorithms/reduce_by_key.hpp"
#include "graph/build/rows.hpp"

namespace shardwork::graph {
namespace {

// Reduces a payload of one word, or of a position and a weight. A sum keeps its first position.
struct MergeEdges {
  Duplicates rule;

  SW_HD bool later_wins(u64 earlier, u64 later) const {
    const u64 held = ordered_bits(bits_as<double>(earlier));
    const u64 offered = ordered_bits(bits_as<double>(later));
    return (rule == Duplicates::min && offered < held) || (rule == Duplicates::max && offered > held);
  }

  SW_HD u64 operator()(u64 earlier, u64 later) const {
    if (rule == Duplicates::sum) return bits_as<u64>(bits_as<double>(earlier) + bits_as<double>(later));
    return later_wins(earlier, later) ? later : earlier;
  }

  SW_HD WordPair operator()(const WordPair& earlier, const WordPair& later) const {
    return {later_wins(earlier.second, later.second) ? later.first : earlier.first,
            (*this)(earlier.second, later.second)};
  }
};

// Returns whether another round may be needed.
bool merge_pieces(Records& edges, Payload payload, Duplicates rule) {
  const MergeEdges merge{payload.has_weights ? rule : Duplicates::first};
  if (payload.width() < 2) return reduce_pieces_by_key(edges.keys, edges.payload, merge);
  auto pairs = std::move(edges.payload).as<WordPair>();
  const bool again = reduce_pieces_by_key(edges.keys, pairs, merge);
  edges.payload = std::move(pairs).as<u64>();
  return again;
}

}  // namespace

i64 merge_duplicates(Communicator& team, const Plan& plan, Rows& rows, Payload payload, Duplicates rule) {
  const i64 before = rows.edges.size();
  const bool is_resident = rows.edges.is_resident();
  for (bool again = rule != Duplicates::keep; again;) {
    again = false;
    Runs merged(team.device(), payload.width(), rows.layout.bits);
    std::move(rows.edges).for_chunks(plan.edges, reduce_piece_items, [&](Records chunk) {
      team.report("merging edges", 0);
      again |= merge_pieces(chunk, payload, rule);
      if (is_resident) {
        merged.hold(std::move(chunk));
      } else {
        merged.extend_run(chunk);
      }
    });
    rows.edges = std::move(merged);
  }
  return before - rows.edges.size();
}

}  // namespace shardwork::graph
