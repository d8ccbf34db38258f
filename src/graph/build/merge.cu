// Merges parallel edges, in input order. One thread takes at most 1,024 of a run, counted from the run's
// start, and longer runs take further rounds: so no run is a cliff, and a sum's bits depend on the run alone.
#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "graph/build/rows.hpp"

namespace shardwork::graph {
namespace {

constexpr i64 piece_edges = 1024;

struct StartsPiece {
  const u64* keys;
  u32* has_long_run;

  SW_HD bool operator()(i64 edge) const {
    if (StartsRun<u64>{keys}(edge)) return true;
    if (edge < piece_edges || keys[edge - piece_edges] != keys[edge]) return false;
    atomic_max(has_long_run, 1);
    return (edge - lower_bound(keys, {0, edge}, keys[edge])) % piece_edges == 0;
  }
};

// Orders doubles by their bits, with -0 below +0.
SW_HD u64 ordered(u64 bits) { return bits >> 63 == 0 ? bits | u64{1} << 63 : ~bits; }

struct MergePiece {
  Duplicates rule;
  Payload layout;
  const i64* starts;
  const u64* payload;
  u64* merged;

  SW_HD u64 weight(i64 edge) const { return payload[layout.weight_at(edge)]; }

  SW_HD void operator()(i64 piece) const {
    i64 chosen = starts[piece];
    const i64 end = layout.has_weights && rule != Duplicates::first ? starts[piece + 1] : chosen;
    double sum = layout.has_weights ? bits_as<double>(weight(chosen)) : 0;
    for (i64 edge = chosen + 1; edge < end; ++edge) {
      if (rule == Duplicates::sum) sum += bits_as<double>(weight(edge));
      if (rule == Duplicates::min && ordered(weight(edge)) < ordered(weight(chosen))) chosen = edge;
      if (rule == Duplicates::max && ordered(weight(edge)) > ordered(weight(chosen))) chosen = edge;
    }
    if (layout.has_positions) merged[layout.position_at(piece)] = payload[layout.position_at(chosen)];
    if (layout.has_weights)
      merged[layout.weight_at(piece)] = rule == Duplicates::sum ? bits_as<u64>(sum) : weight(chosen);
  }
};

}  // namespace

i64 merge_duplicates(Edges& edges, Duplicates rule) {
  Device& device = edges.words.device();
  const i64 before = edges.words.size();
  for (bool again = rule != Duplicates::keep; again;) {
    const auto has_long_run = Buffer<u32>::zeroed(device, 1);
    const Buffer<i64> starts =
        select_indices(device, edges.words.size(), StartsPiece{edges.words.data(), has_long_run.data()});
    const i64 pieces = starts.size() - 1;
    edges.words = gather_rows(device, edges.words.data(), starts.data(), pieces);
    Buffer<u64> merged(device, pieces * edges.layout.width());
    if (merged.size() > 0)
      for_each(device, pieces,
               MergePiece{rule, edges.layout, starts.data(), edges.payload.data(), merged.data()});
    edges.payload = std::move(merged);
    again = has_long_run.read(0) != 0;
  }
  return before - edges.words.size();
}

}  // namespace shardwork::graph
