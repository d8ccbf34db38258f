// Adds up an integer over the edges that reach each vertex, by propagation blocking. Edges are sorted into
// bins by their target, so that a bin's sums fit shared memory or a cache. Within a bin they are in the order
// of their sources' slots, so that neighbouring edges read neighbouring values.
#pragma once

#include <algorithm>
#include <array>

#include "device/algorithms/atomics.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "graph/adjacency.hpp"

#ifdef __CUDACC__
#include "device/cuda/limits.hpp"
#endif

namespace shardwork::graph {

inline constexpr int most_bin_bits = 14;

/// Some edges of one bin.
struct BinPiece {
  Range vertices;
  Range edges;
  bool is_whole_bin;

  SW_HD void store(i64 target, u64 sum, u64* totals) const {
    if (is_whole_bin) {
      totals[vertices.begin + target] = sum;
    } else if (sum != 0) {
      atomic_add(totals + vertices.begin + target, sum);
    }
  }
};

/// The edges are cut where a bin starts, and at each multiple of `piece_edges`.
struct BinPieces {
  const i64* starts;
  const u16* targets;  ///< counted from the first vertex of their bin
  i64 vertices;
  int bin_bits;
  i64 piece_edges;

  SW_HD i64 bins() const { return divide_up(vertices, i64{1} << bin_bits); }
  /// The number of the bin's first piece.
  SW_HD i64 operator[](i64 bin) const { return bin + (starts[bin] / piece_edges); }

  SW_HD BinPiece at(i64 number) const {
    const i64 bin = lower_bound(*this, {0, bins()}, number + 1) - 1;
    const Range all{starts[bin], starts[bin + 1]};
    const Range edges = overlap(all, {(number - bin) * piece_edges, (number - bin + 1) * piece_edges});
    return {overlap({bin << bin_bits, (bin + 1) << bin_bits}, {0, vertices}), edges,
            edges.size() == all.size()};
  }
};

#ifdef __CUDACC__
inline constexpr int bin_threads = 1024;

// Shared memory adds 32 bits at a time, so it holds the sums' low halves and then their high ones.
template <class Rule>
__global__ void __launch_bounds__(bin_threads)
    bin_sums_kernel(const BinPieces pieces, const Rule amount_of, u64* totals) {
  constexpr int turns = 8;
  extern __shared__ u32 low[];
  const BinPiece piece = pieces.at(blockIdx.x);
  if (piece.edges.size() == 0) return;
  const auto size = static_cast<u32>(piece.vertices.size());
  u32* high = low + size;
  for (u32 half = threadIdx.x; half < 2 * size; half += bin_threads) low[half] = 0;
  __syncthreads();

  for (i64 first = piece.edges.begin + threadIdx.x; first < piece.edges.end; first += turns * bin_threads) {
    u32 targets[turns];
    u64 amounts[turns];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const i64 edge = lesser(first + (turn * bin_threads), piece.edges.end - 1);
      targets[turn] = read_once(pieces.targets + edge);
      amounts[turn] = amount_of(edge);
    }
    u64 amount = 0;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      if (first + (turn * bin_threads) < piece.edges.end) amount += amounts[turn];
      // The edges to a hub would otherwise all queue for one word.
      if (turn + 1 < turns && targets[turn] == targets[turn + 1]) continue;
      const u64 low_sum = u64{atomicAdd(low + targets[turn], static_cast<u32>(amount))} + amount;
      atomicAdd(high + targets[turn], static_cast<u32>(low_sum >> 32));
      amount = 0;
    }
  }
  __syncthreads();
  for (u32 target = threadIdx.x; target < size; target += bin_threads)
    piece.store(target, u64{high[target]} << 32 | low[target], totals);
}
#endif

template <class Rule>
void add_up_piece(const BinPiece piece, const u16* targets, const Rule amount_of, u64* totals) {
  if (piece.edges.size() == 0) return;
  std::array<u64, 1 << most_bin_bits> sums;
  std::fill_n(sums.begin(), piece.vertices.size(), 0);
  for (i64 edge = piece.edges.begin; edge < piece.edges.end; ++edge) sums[targets[edge]] += amount_of(edge);
  for (i64 target = 0; target < piece.vertices.size(); ++target) piece.store(target, sums[target], totals);
}

class EdgeBins {
 public:
  /// `slots` renumbers the shard's rows. `values` has a word for each edge, or none.
  EdgeBins(Device& device, const Adjacency& graph, const u32* slots, Buffer<u64> values);

  /// Of each edge, in the order of the bins.
  const u32* source_slots() const { return source_slots_.data(); }
  const u64* values() const { return values_.data(); }

  /// Sets totals[vertex] to the sum of amount_of(edge) over the edges that reach it.
  template <class Rule>
  void add_up(const Rule& amount_of, u64* totals) const {
    Device& device = starts_.device();
    device.zero(totals, pieces_.vertices * i64{sizeof(u64)});
    if (targets_.size() == 0) return;
    const i64 count = pieces_.bins() + (targets_.size() / pieces_.piece_edges);
#ifdef __CUDACC__
    if (device.is_cuda()) {
      const int bytes = static_cast<int>(sizeof(u64)) << pieces_.bin_bits;
      allow_shared_bytes(bin_sums_kernel<Rule>, bytes);
      bin_sums_kernel<<<static_cast<unsigned>(count), bin_threads, bytes, stream_of(device)>>>(
          pieces_, amount_of, totals);
      check_launch();
      return;
    }
#endif
    parallel_ranges(device.threads(), count, 1, [&](Range some) {
      for (i64 piece = some.begin; piece < some.end; ++piece)
        add_up_piece(pieces_.at(piece), pieces_.targets, amount_of, totals);
    });
  }

 private:
  Buffer<i64> starts_;
  Buffer<u32> source_slots_;
  Buffer<u16> targets_;
  Buffer<u64> values_;
  BinPieces pieces_;
};

}  // namespace shardwork::graph
