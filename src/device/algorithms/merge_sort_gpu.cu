// Wide keys are few, and get a merge sort of our own: CUB's has a data race on Hopper in CCCL 3.0.1, which
// shows when streams compete.
#include "device/algorithms/algorithms.hpp"
#include "device/launch.hpp"

namespace shardwork::cuda_algorithms {
namespace {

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

}  // namespace shardwork::cuda_algorithms
