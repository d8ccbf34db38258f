// Merges parallel edges, in input order.
#include "device/algorithms/combine.hpp"
#include "device/algorithms/reduce_by_key.hpp"
#include "graph/build/rows.hpp"

namespace shardwork::graph {
namespace {

// Reduces a float32 weight, a wider weight or a position, or both of those. A sum keeps its first position.
struct MergeEdges {
  Duplicates rule;

  SW_HD bool later_wins(double earlier, double later) const {
    const u64 held = ordered_bits(earlier);
    const u64 offered = ordered_bits(later);
    return (rule == Duplicates::min && offered < held) || (rule == Duplicates::max && offered > held);
  }

  SW_HD float operator()(float earlier, float later) const {
    return later_wins(earlier, later) ? later : earlier;
  }

  SW_HD u64 operator()(u64 earlier, u64 later) const {
    if (rule == Duplicates::sum) return bits_as<u64>(bits_as<double>(earlier) + bits_as<double>(later));
    return later_wins(bits_as<double>(earlier), bits_as<double>(later)) ? later : earlier;
  }

  SW_HD WordPair operator()(const WordPair& earlier, const WordPair& later) const {
    const bool takes_later = later_wins(bits_as<double>(earlier.second), bits_as<double>(later.second));
    return {takes_later ? later.first : earlier.first, (*this)(earlier.second, later.second)};
  }
};

template <class Value>
bool merge_pieces_as(EdgeRecords& edges, MergeEdges merge) {
  auto values = std::move(edges.payload).as<Value>();
  const bool again = reduce_pieces_by_key(edges.keys, values, merge);
  edges.payload = std::move(values).template as<u32>();
  return again;
}

// Returns whether another round may be needed.
bool merge_pieces(EdgeRecords& edges, Payload payload, Duplicates rule) {
  const MergeEdges merge{payload.has_weights ? rule : Duplicates::first};
  if (payload.is_narrow) return merge_pieces_as<float>(edges, merge);
  if (payload.has_weights && payload.has_positions) return merge_pieces_as<WordPair>(edges, merge);
  return merge_pieces_as<u64>(edges, merge);
}

}  // namespace

i64 merge_duplicates(Communicator& team, const Plan& plan, Rows& rows, Payload payload, Duplicates rule) {
  const i64 before = rows.edges.size();
  const bool is_resident = rows.edges.is_resident();
  for (bool again = rule != Duplicates::keep; again;) {
    again = false;
    EdgeRuns merged(team.device(), payload.width(), rows.layout.bits);
    std::move(rows.edges).for_chunks(plan.edges, reduce_piece_items, [&](EdgeRecords chunk) {
      team.report("merging edges", 0);
      again |= merge_pieces(chunk, payload, rule);
      if (is_resident) {
        merged.hold(std::move(chunk));
      } else {
        merged.extend_run(std::move(chunk));
      }
    });
    rows.edges = std::move(merged);
  }
  return before - rows.edges.size();
}

}  // namespace shardwork::graph
