// Runs a per-element rule on any device. A file that includes this ends in .cu.
// Rules are structs, not lambdas: nvcc calls a host-and-device lambda through a pointer on the host.
#pragma once

#include "device/cpu/threads.hpp"
#include "device/device.hpp"

#ifdef __CUDACC__
#include "device/cuda/check.hpp"
#elif defined(SHARDWORK_CUDA)
#error "a file that launches kernels must end in .cu"
#endif

namespace shardwork {

#ifdef __CUDACC__
inline constexpr int block_threads = 256;
inline constexpr int segment_threads = 128;

inline unsigned grid_size(i64 blocks) { return static_cast<unsigned>(lesser(blocks, i64{1} << 24)); }

template <class Rule>
__global__ void __launch_bounds__(block_threads) for_each_kernel(i64 count, const Rule rule) {
  const i64 stride = i64{gridDim.x} * block_threads;
  for (i64 index = (i64{blockIdx.x} * block_threads) + threadIdx.x; index < count; index += stride)
    rule(index);
}

template <class Rule>
__global__ void __launch_bounds__(segment_threads) reduce_segments_kernel(i64 segments, const Rule rule) {
  using Value = typename Rule::Value;
  __shared__ Value partial[segment_threads];
  for (i64 segment = blockIdx.x; segment < segments; segment += gridDim.x) {
    const Range items = rule.items(segment);
    Value value = Value::identity();
    for (i64 item = items.begin + threadIdx.x; item < items.end; item += segment_threads) {
      value.merge(rule.load(item));
    }
    for (unsigned half = segment_threads / 2; half > 0; half /= 2) {
      if (threadIdx.x >= half && threadIdx.x < 2 * half) partial[threadIdx.x] = value;
      __syncthreads();
      if (threadIdx.x < half) value.merge(partial[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) rule.store(segment, value);
    __syncthreads();
  }
}
#endif

/// Calls rule(index) for each index in [0, count), in any order.
template <class Rule>
void for_each(Device& device, i64 count, const Rule& rule) {
  if (count == 0) return;
#ifdef __CUDACC__
  if (device.is_cuda()) {
    for_each_kernel<<<grid_size(divide_up(count, block_threads)), block_threads, 0, stream_of(device)>>>(
        count, rule);
    check_launch();
    return;
  }
#endif
  const i64 grain = lesser(greater<i64>(1024, count / (i64{16} * device.threads())), i64{1} << 20);
  parallel_ranges(device.threads(), count, grain, [&rule](Range range) {
    const Rule local = rule;  // so that stores through its pointers cannot alias its fields
    for (i64 index = range.begin; index < range.end; ++index) local(index);
  });
}

/// For each segment, merges rule.load(item) over rule.items(segment) and calls rule.store(segment, value).
/// Rule::Value has identity() and merge(), which must be exact and commute.
template <class Rule>
void reduce_segments(Device& device, i64 segments, const Rule& rule) {
  if (segments == 0) return;
#ifdef __CUDACC__
  if (device.is_cuda()) {
    reduce_segments_kernel<<<grid_size(segments), segment_threads, 0, stream_of(device)>>>(segments, rule);
    check_launch();
    return;
  }
#endif
  parallel_ranges(device.threads(), segments, 16, [&rule](Range range) {
    for (i64 segment = range.begin; segment < range.end; ++segment) {
      const Range items = rule.items(segment);
      auto value = Rule::Value::identity();
      for (i64 item = items.begin; item < items.end; ++item) value.merge(rule.load(item));
      rule.store(segment, value);
    }
  });
}

/// A Value for reduce_segments that adds modulo 2^64.
struct Sum {
  u64 total;

  SW_HD static Sum identity() { return {0}; }
  SW_HD void merge(const Sum& other) { total += other.total; }
};

}  // namespace shardwork
