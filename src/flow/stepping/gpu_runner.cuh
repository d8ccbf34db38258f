// A step on the GPU: each warp marches up one tile.
#pragma once

#include "device/cuda/check.hpp"
#include "device/cuda/warp.cuh"
#include "flow/stepping/steppers.hpp"

namespace shardwork::flow {

inline constexpr int block_warps = 4;

struct ShuffleDelay {
  template <class R, int Size>
  struct Of {
    SW_INLINE Vec<R, Size> operator()(const Vec<R, Size>& now) const {
#ifdef __CUDA_ARCH__
      return Vec<R, Size>::of(
          [&](int i) { return now[i].after(__shfl_up_sync(all_lanes, now[i][R::width - 1], 1)); });
#else
      return now;
#endif
    }
  };
};

// Unrolled, the delays up the strip need not move between registers. That pays only for the unsplit steppers:
// the others do better with the registers that it takes.
template <class Stepper>
inline constexpr int rows_at_once = 1;
template <class Eq, class Reconstruction, class Flux, int Stages>
inline constexpr int rows_at_once<Unsplit<Eq, Reconstruction, Flux, Stages>> = 2;

template <class R, int RowsAtOnce>
struct WarpStrip {
  using T = typename R::Scalar;
  using Delay = ShuffleDelay;
  static constexpr int groups = 1;

  __device__ static int offset_of(int /*group*/) { return lane_number() * R::width; }
  __device__ static bool is_first() { return lane_number() == 0; }
  __device__ static bool all_agree(bool holds) { return lanes_where(!holds) == 0; }
  __device__ static T largest(T value) { return merge_lanes(value, scalar::larger<T>); }

  template <class Body>
  __device__ static void for_rows(int rows, const Body& body) {
#pragma unroll RowsAtOnce
    for (int row = 0; row < rows; ++row) body(row);
  }
};

template <class Stepper, class T>
__global__ void __launch_bounds__(block_warps* warp_size, 4)
    step_kernel(const __grid_constant__ Step<T> step, const Tiling tiling) {
  if (!step.clock->is_stepping) return;
  // The shuffle tells the compiler that the whole warp has one tile, so that its branches need no
  // reconvergence.
  const Box tile = tiling.tile(step.boxes, (i64{blockIdx.x} * block_warps) + from_lane(warp_in_block(), 0));
  if (tile.size() > 0) march<Stepper, WarpStrip<typename Stepper::Real, rows_at_once<Stepper>>>(step, tile);
}

struct GpuRunner {
  Device& device;

  template <class Stepper, class T>
  static i64 resident_warps() {
    int gpu = 0;
    int processors = 0;
    int blocks = 0;
    check_cuda(cudaGetDevice(&gpu), "sizing tiles");
    check_cuda(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, gpu), "sizing tiles");
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, step_kernel<Stepper, T>,
                                                             block_warps * warp_size, 0),
               "sizing tiles");
    return i64{processors} * blocks * block_warps;
  }

  template <class Stepper, class T>
  void run(const Step<T>& step) const {
    static const i64 resident = resident_warps<Stepper, T>();
    Tiling tiling{(warp_size * Stepper::Real::width) - (2 * reach), 1};
    const i64 strip_rows = tiling.count(step.boxes);
    if (strip_rows == 0) return;
    // Tall tiles waste little on their first rows, and a whole number of waves of them leaves no tail.
    // Where few tiles are wet, though, a step takes as long as one tile does.
    const i64 tallest = step.flood.is_mostly_dry ? 32 : 96;
    const i64 places = divide_up(strip_rows, resident * tallest) * resident;
    tiling.rows = greater<i64>(4, divide_up(strip_rows, places));
    while (tiling.count(step.boxes) > places && tiling.rows < 2 * tallest) ++tiling.rows;
    const auto blocks = static_cast<unsigned>(divide_up(tiling.count(step.boxes), block_warps));
    step_kernel<Stepper><<<blocks, block_warps * warp_size, 0, stream_of(device)>>>(step, tiling);
    check_launch();
  }
};

}  // namespace shardwork::flow
