// What the lanes of a warp do together. Every lane must make each call.
#pragma once

#include "device/portable.hpp"

namespace shardwork {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

__device__ inline int lane_number() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ inline int warp_in_block() { return static_cast<int>(threadIdx.x / warp_size); }
__device__ inline i64 warp_in_grid() {
  return (i64{blockIdx.x} * (blockDim.x / warp_size)) + warp_in_block();
}

__device__ inline unsigned lanes_where(bool holds) { return __ballot_sync(all_lanes, holds); }
__device__ inline int first_lane(unsigned lanes) { return __ffs(static_cast<int>(lanes)) - 1; }
/// How many of these lanes come before this one.
__device__ inline int rank_among(unsigned lanes) { return __popc(lanes & ((1U << lane_number()) - 1)); }

template <class T>
__device__ T from_lane(T value, int lane) {
  return __shfl_sync(all_lanes, value, lane);
}

/// Merges over each run of `Lanes` lanes, in adjacent pairs. All of the run get the result.
template <int Lanes = warp_size, class T, class Merge>
__device__ T merge_lanes(T value, const Merge& merge) {
#pragma unroll
  for (int step = 1; step < Lanes; step *= 2) value = merge(value, __shfl_xor_sync(all_lanes, value, step));
  return value;
}

template <int Lanes = warp_size, class T>
__device__ T sum_of_lanes(T value) {
  return merge_lanes<Lanes>(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ T sum_of_lanes_before(T value) {
  T sum = value;
#pragma unroll
  for (int step = 1; step < warp_size; step *= 2) {
    const T earlier = __shfl_up_sync(all_lanes, sum, step);
    if (lane_number() >= step) sum += earlier;
  }
  return sum - value;
}

__device__ inline unsigned or_of_lanes(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(all_lanes, bits);
#else
  return merge_lanes(bits, [](unsigned a, unsigned b) { return a | b; });
#endif
}

}  // namespace shardwork
