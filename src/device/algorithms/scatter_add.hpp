// Adds integers to totals at random places. A small cache in front of the atomics takes the repeats, so a
// place that gets half of all additions is no slower than any other.
#pragma once

#include <array>

#include "device/algorithms/atomics.hpp"
#include "device/launch.hpp"

namespace shardwork {

inline constexpr int scatter_cache_size = 1024;
inline constexpr i64 scatter_tile = 8192;

#ifdef __CUDACC__
template <class T, class Rule>
__global__ void __launch_bounds__(block_threads) scatter_add_kernel(i64 count, const Rule rule, T* totals) {
  __shared__ u32 tags[scatter_cache_size];  // the place plus one
  __shared__ T sums[scatter_cache_size];
  for (int line = static_cast<int>(threadIdx.x); line < scatter_cache_size; line += block_threads) {
    tags[line] = 0;
    sums[line] = 0;
  }
  __syncthreads();
  const i64 end = lesser(count, (blockIdx.x + i64{1}) * scatter_tile);
#pragma unroll 4
  for (i64 index = (blockIdx.x * scatter_tile) + threadIdx.x; index < end; index += block_threads) {
    const u32 place = rule.place(index);
    const T amount = rule.amount(index);
    const u32 holder = claim_if_zero(&tags[place % scatter_cache_size], place + 1);
    if (holder == 0 || holder == place + 1) {
      atomic_add(&sums[place % scatter_cache_size], amount);
    } else {
      atomic_add(totals + place, amount);
    }
  }
  __syncthreads();
  for (int line = static_cast<int>(threadIdx.x); line < scatter_cache_size; line += block_threads) {
    if (tags[line] != 0) atomic_add(totals + (tags[line] - 1), sums[line]);
  }
}
#endif

/// totals[rule.place(i)] += rule.amount(i) for each i in [0, count). Places are below 2^32 - 1.
template <class T, class Rule>
void scatter_add(Device& device, i64 count, const Rule& rule, T* totals) {
  if (count == 0) return;
#ifdef __CUDACC__
  if (device.is_cuda()) {
    const auto tiles = static_cast<unsigned>(divide_up(count, scatter_tile));
    scatter_add_kernel<<<tiles, block_threads, 0, stream_of(device)>>>(count, rule, totals);
    check_launch();
    return;
  }
#endif
  parallel_ranges(device.threads(), count, 8 * scatter_tile, [&](Range range) {
    std::array<u32, scatter_cache_size> places{};
    std::array<T, scatter_cache_size> sums{};
    const auto flush = [&](u32 line) {
      if (sums[line] != 0) atomic_add(totals + places[line], sums[line]);
      sums[line] = 0;
    };
    for (i64 index = range.begin; index < range.end; ++index) {
      const u32 place = rule.place(index);
      const u32 line = place % scatter_cache_size;
      if (places[line] != place) {
        flush(line);
        places[line] = place;
        __builtin_prefetch(totals + place, 1);  // in time for its own flush
      }
      sums[line] += rule.amount(index);
    }
    for (u32 line = 0; line < scatter_cache_size; ++line) flush(line);
  });
}

}  // namespace shardwork
