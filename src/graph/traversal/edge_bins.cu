#include "graph/traversal/edge_bins.hpp"

#include "device/algorithms/algorithms.hpp"
#include "graph/traversal/edge_loops.hpp"
#include "team/tables/runs.hpp"

namespace shardwork::graph {
namespace {

// A piece pays for clearing and storing a bin, so it is as long as keeps a device full.
constexpr i64 wanted_pieces = 1024;
constexpr Range usual_piece_edges{1 << 14, 1 << 18};

int bin_bits_for([[maybe_unused]] const Device& device) {
#ifdef __CUDACC__
  if (device.is_cuda()) return lesser(most_bin_bits, highest_bit(most_shared_bytes(device) / sizeof(u64)));
#endif
  return most_bin_bits;
}

/// A key holds an edge's source slot, its target within the bin, and lowest the bin, which is sorted on.
struct BinKeys {
  u64* keys;
  int bin_bits;
  int sorted_bits;

  SW_HD void write(i64 place, u64 slot, u64 target) const {
    const u64 within_bin = target & ((u64{1} << bin_bits) - 1);
    keys[place] = (slot << bin_bits | within_bin) << sorted_bits | target >> bin_bits;
  }
  /// The bin of an edge.
  SW_HD i64 operator[](i64 place) const {
    return static_cast<i64>(keys[place] & ((u64{1} << sorted_bits) - 1));
  }
};

struct WriteSlotDegree {
  CsrView csr;
  const u32* slots;
  i64* degrees;

  SW_HD void operator()(i64 row) const { degrees[slots[row]] = csr.edges_of(row).size(); }
};

struct WriteBinKey {
  Adjacency graph;
  const u32* slots;
  const i64* slot_starts;
  const u64* values;
  BinKeys keys;
  u64* placed_values;

  SW_HD void operator()(i64 row, i64 edge) const {
    const i64 place = slot_starts[slots[row]] + edge - graph.csr.edges_of(row).begin;
    keys.write(place, slots[row], graph.neighbor(edge));
    if (values != nullptr) placed_values[place] = values[edge];
  }
};

struct FindBinStart {
  BinKeys keys;
  i64 edges;
  i64* starts;

  SW_HD void operator()(i64 bin) const { starts[bin] = lower_bound(keys, {0, edges}, bin); }
};

struct SplitBinKey {
  BinKeys keys;
  u32* source_slots;
  u16* targets;

  SW_HD void operator()(i64 edge) const {
    const u64 ends = keys.keys[edge] >> keys.sorted_bits;
    source_slots[edge] = static_cast<u32>(ends >> keys.bin_bits);
    targets[edge] = static_cast<u16>(ends & ((u64{1} << keys.bin_bits) - 1));
  }
};

}  // namespace

EdgeBins::EdgeBins(Device& device, const Adjacency& graph, const u32* slots, Buffer<u64> values)
    : pieces_{nullptr, nullptr, graph.vertices, bin_bits_for(device),
              std::clamp(graph.edges / wanted_pieces, usual_piece_edges.begin, usual_piece_edges.end)} {
  Records edges{{device, graph.edges}, {device, values.size()}};
  BinKeys keys{edges.keys.data(), pieces_.bin_bits, bits_below(pieces_.bins())};
  {
    const Buffer<i64> slot_starts(device, graph.csr.rows);
    for_each(device, graph.csr.rows, WriteSlotDegree{graph.csr, slots, slot_starts.data()});
    exclusive_scan(device, slot_starts.data(), slot_starts.size());
    for_each_edge(device, graph,
                  WriteBinKey{graph, slots, slot_starts.data(), values.data(), keys, edges.payload.data()});
    values = {};
  }
  sort_records(edges, keys.sorted_bits);
  keys.keys = edges.keys.data();
  starts_ = {device, pieces_.bins() + 1};
  source_slots_ = {device, graph.edges};
  targets_ = {device, graph.edges};
  values_ = std::move(edges.payload);
  for_each(device, starts_.size(), FindBinStart{keys, graph.edges, starts_.data()});
  for_each(device, graph.edges, SplitBinKey{keys, source_slots_.data(), targets_.data()});
  pieces_.starts = starts_.data();
  pieces_.targets = targets_.data();
}

}  // namespace shardwork::graph
