#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "device/algorithms.hpp"
#include "device/buffer.hpp"
#include "device/cuda_check.hpp"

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

struct Ascending {
  __device__ bool operator()(const WordPair& left, const WordPair& right) const { return left < right; }
};

}  // namespace

void exclusive_scan(Device& device, i64* values, i64 count) {
  with_scratch(device, "scanning", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count, stream_of(device));
  });
}

void sort_wide_keys(Device& device, WordPair* keys, i64 count) {
  with_scratch(device, "sorting", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceMergeSort::SortKeys(scratch, bytes, keys, count, Ascending{}, stream_of(device));
  });
}

template <class Key, class Value>
void sort_pairs(Device& device, Pairs<const Key, const Value> input, Pairs<Key, Value> output, i64 count,
                int bits) {
  with_scratch(device, "sorting", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, input.keys, output.keys, input.values,
                                           output.values, count, 0, bits, stream_of(device));
  });
}

#define INSTANTIATE(Key, Value) \
  template void sort_pairs(Device&, Pairs<const Key, const Value>, Pairs<Key, Value>, i64, int);
SHARDWORK_FOR_SORTED_PAIRS(INSTANTIATE)

}  // namespace shardwork::cuda_algorithms
