// Adds up an integer over each row's edges. Tiles take equally many rows and edges together (a merge path),
// so neither long rows nor empty ones are a cliff. Integers let a row's sum be a difference of prefix sums.
#pragma once

#include <array>

#include "device/algorithms/atomics.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "graph/adjacency.hpp"

#ifdef __CUDACC__
#include "device/cuda/warp.cuh"
#endif

namespace shardwork::graph {

inline constexpr int row_tile_items = 2048;

struct RowTiles {
  CsrView csr;
  i64 edges;
  const i64* first_rows;

  SW_HD i64 first_edge(i64 tile) const { return lesser((tile * row_tile_items) - first_rows[tile], edges); }
  SW_HD Range edges_of(i64 tile) const { return {first_edge(tile), first_edge(tile + 1)}; }
  /// The first and the last may have edges in other tiles too, or belong to them altogether.
  SW_HD Range rows_of(i64 tile) const {
    return {first_rows[tile], lesser(first_rows[tile + 1] + 1, csr.rows)};
  }

  /// `sum_before[i]` is the sum of the first i of a tile's edges.
  template <class SumBefore>
  SW_HD void store_row(i64 row, Range tile_edges, SumBefore sum_before, u64* totals) const {
    const Range all = csr.edges_of(row);
    const i64 first = greater(all.begin, tile_edges.begin) - tile_edges.begin;
    const i64 end = lesser(all.end, tile_edges.end) - tile_edges.begin;
    const u64 sum = sum_before[end] - sum_before[first];
    if (end - first == all.size()) {
      atomic_store(totals + row, sum);
    } else {
      atomic_add(totals + row, sum);
    }
  }
};

struct FindFirstRow {
  CsrView csr;
  i64* first_rows;

  SW_HD void operator()(i64 tile) const {
    Range rows{0, csr.rows};
    while (rows.size() > 0) {
      const i64 middle = rows.begin + (rows.size() / 2);
      if (csr.edges_of(middle).end + middle < tile * row_tile_items) {
        rows.begin = middle + 1;
      } else {
        rows.end = middle;
      }
    }
    first_rows[tile] = rows.begin;
  }
};

#ifdef __CUDACC__
inline constexpr int tile_items_per_thread = row_tile_items / block_threads;

/// Shared memory with a gap after each thread's items, which spreads the threads over the banks.
struct PaddedWords {
  u64* words;

  SW_HD u64& operator[](i64 item) const { return words[item + (item / tile_items_per_thread)]; }
};

template <class Rule>
__global__ void __launch_bounds__(block_threads)
    row_sums_kernel(const RowTiles tiles, const Rule amount_of, u64* totals) {
  constexpr int per_thread = tile_items_per_thread;
  __shared__ u64 words[row_tile_items + block_threads + 1];
  __shared__ u64 warp_sums[block_threads / warp_size];
  const PaddedWords prefix{words};
  const int thread = static_cast<int>(threadIdx.x);
  const Range edges = tiles.edges_of(blockIdx.x);

  u64 amounts[per_thread];
#pragma unroll
  for (int turn = 0; turn < per_thread; ++turn) {
    const i64 edge = edges.begin + (turn * block_threads) + thread;
    amounts[turn] = edge < edges.end ? amount_of(edge) : 0;
  }
#pragma unroll
  for (int turn = 0; turn < per_thread; ++turn) prefix[(turn * block_threads) + thread] = amounts[turn];
  __syncthreads();

  u64 own = 0;
#pragma unroll
  for (int turn = 0; turn < per_thread; ++turn) {
    amounts[turn] = prefix[(thread * per_thread) + turn];
    own += amounts[turn];
  }
  u64 before = sum_of_lanes_before(own);
  if (lane_number() == warp_size - 1) warp_sums[warp_in_block()] = before + own;
  __syncthreads();
  for (int warp = 0; warp < warp_in_block(); ++warp) before += warp_sums[warp];
#pragma unroll
  for (int turn = 0; turn < per_thread; ++turn) {
    prefix[(thread * per_thread) + turn] = before;
    before += amounts[turn];
  }
  if (thread == block_threads - 1) prefix[row_tile_items] = before;
  __syncthreads();

  const Range rows = tiles.rows_of(blockIdx.x);
  for (i64 row = rows.begin + thread; row < rows.end; row += block_threads)
    tiles.store_row(row, edges, prefix, totals);
}
#endif

// No branch depends on a row's length, so many loads are in flight.
template <class Rule>
void add_up_tile(const RowTiles tiles, i64 tile, const Rule amount_of, u64* totals) {
  std::array<u64, row_tile_items + 1> prefix;
  const Range edges = tiles.edges_of(tile);
  u64 sum = prefix[0] = 0;
  for (i64 item = 0; item < edges.size(); ++item) prefix[item + 1] = sum += amount_of(edges.begin + item);
  const Range rows = tiles.rows_of(tile);
  for (i64 row = rows.begin; row < rows.end; ++row) tiles.store_row(row, edges, prefix.data(), totals);
}

class RowSums {
 public:
  RowSums(Device& device, const CsrView& csr, i64 edges)
      : first_rows_(device, divide_up(csr.rows + edges, row_tile_items) + 1),
        tiles_{csr, edges, first_rows_.data()} {
    for_each(device, first_rows_.size(), FindFirstRow{csr, first_rows_.data()});
  }

  /// Sets totals[row] to the sum of amount_of(edge) over the row.
  template <class Rule>
  void add_up(const Rule& amount_of, u64* totals) const {
    Device& device = first_rows_.device();
    const i64 count = first_rows_.size() - 1;
    if (count == 0) return;
    device.zero(totals, tiles_.csr.rows * i64{sizeof(u64)});
#ifdef __CUDACC__
    if (device.is_cuda()) {
      row_sums_kernel<<<static_cast<unsigned>(count), block_threads, 0, stream_of(device)>>>(
          tiles_, amount_of, totals);
      check_launch();
      return;
    }
#endif
    parallel_ranges(device.threads(), count, 32, [&](Range some) {
      for (i64 tile = some.begin; tile < some.end; ++tile) add_up_tile(tiles_, tile, amount_of, totals);
    });
  }

 private:
  Buffer<i64> first_rows_;
  RowTiles tiles_;
};

/// An amount for RowSums and add_up.
struct ValueAt {
  const u64* values;  ///< null for ones

  SW_HD u64 operator()(i64 index) const { return values == nullptr ? 1 : values[index]; }
};

}  // namespace shardwork::graph
