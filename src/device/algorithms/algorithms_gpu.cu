#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "device/algorithms/algorithms.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork::cuda_algorithms {
namespace {

// CUB is called twice: once for the size of its scratch, once to run.
template <class Call>
void with_scratch(Device& device, const char* doing, const Call& call) {
  std::size_t bytes = 0;
  check_cuda(call(nullptr, bytes), doing);
  const Buffer<u8> scratch(device, greater<i64>(1, static_cast<i64>(bytes)));
  check_cuda(call(scratch.data(), bytes), doing);
}

// Wide keys are few, and get a merge sort of our own: CUB's has a data race on Hopper in CCCL 3.0.1, which
// shows when streams compete.
constexpr int tile_keys = 1024;

// Where a key lands when its sorted run of `run` keys merges with the neighbouring one.
__device__ i64 merged_position(const WordPair* keys, i64 count, i64 run, i64 index) {
  const i64 own = index & ~(run - 1);
  const Range other{lesser(own ^ run, count), lesser((own ^ run) + run, count)};
  WordPair key = keys[index];
  i64 before = other.size();
  // Of equal keys, those of the first run go first.
  const bool has_bound = (own & run) == 0 || ++key.second != 0 || ++key.first != 0;
  if (has_bound) before = lower_bound(keys, other, key) - other.begin;
  return (own & ~run) + (index - own) + before;
}

__global__ void __launch_bounds__(tile_keys) sort_tiles_kernel(WordPair* keys, i64 count) {
  __shared__ WordPair tiles[2][tile_keys];
  const i64 first = i64{blockIdx.x} * tile_keys;
  const i64 size = lesser<i64>(tile_keys, count - first);
  const bool has_key = threadIdx.x < size;
  if (has_key) tiles[0][threadIdx.x] = keys[first + threadIdx.x];
  int from = 0;
  for (int run = 1; run < size; run *= 2, from = 1 - from) {
    __syncthreads();
    if (has_key)
      tiles[1 - from][merged_position(tiles[from], size, run, threadIdx.x)] = tiles[from][threadIdx.x];
  }
  __syncthreads();
  if (has_key) keys[first + threadIdx.x] = tiles[from][threadIdx.x];
}

__global__ void __launch_bounds__(block_threads)
    merge_runs_kernel(const WordPair* from, WordPair* to, i64 count, i64 run) {
  const i64 index = (i64{blockIdx.x} * block_threads) + threadIdx.x;
  if (index < count) to[merged_position(from, count, run, index)] = from[index];
}

}  // namespace

void exclusive_scan(Device& device, i64* values, i64 count) {
  with_scratch(device, "scanning", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count, stream_of(device));
  });
}

void sort_wide_keys(Device& device, WordPair* keys, i64 count) {
  const auto blocks = [count](int threads) { return static_cast<unsigned>(divide_up(count, threads)); };
  sort_tiles_kernel<<<blocks(tile_keys), tile_keys, 0, stream_of(device)>>>(keys, count);
  const Buffer<WordPair> spare(device, count > tile_keys ? count : 0);
  WordPair* from = keys;
  WordPair* to = spare.data();
  for (i64 run = tile_keys; run < count; run *= 2, std::swap(from, to)) {
    merge_runs_kernel<<<blocks(block_threads), block_threads, 0, stream_of(device)>>>(from, to, count, run);
  }
  check_launch();
  if (from != keys) device.copy_in(keys, from, device.location(), spare.bytes());
}

template <class Key, class Value>
void sort_pairs(Device& device, Pairs<const Key, const Value> input, Pairs<Key, Value> output, i64 count,
                int bits) {
  with_scratch(device, "sorting", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, input.keys, output.keys, input.values,
                                           output.values, count, 0, bits, stream_of(device));
  });
}

template <class Value>
bool sort_between(Device& device, Pairs<u64, Value> data, Pairs<u64, Value> spare, i64 count, int bits) {
  cub::DoubleBuffer<u64> keys(data.keys, spare.keys);
  cub::DoubleBuffer<Value> values(data.values, spare.values);
  with_scratch(device, "sorting", [&](void* scratch, std::size_t& bytes) {
    if constexpr (std::is_same_v<Value, NoValue>) {
      return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, count, 0, bits, stream_of(device));
    } else {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, count, 0, bits, stream_of(device));
    }
  });
  return keys.Current() == spare.keys;
}

#define INSTANTIATE_BUFFERS(Value) \
  template bool sort_between(Device&, Pairs<u64, Value>, Pairs<u64, Value>, i64, int);
SHARDWORK_FOR_SORTED_BUFFERS(INSTANTIATE_BUFFERS)

#define INSTANTIATE(Key, Value) \
  template void sort_pairs(Device&, Pairs<const Key, const Value>, Pairs<Key, Value>, i64, int);
SHARDWORK_FOR_SORTED_PAIRS(INSTANTIATE)

}  // namespace shardwork::cuda_algorithms
