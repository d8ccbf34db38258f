// CUB's radix sort, back and forth between a buffer and its spare.
#include <cub/device/device_radix_sort.cuh>

#include "device/algorithms/algorithms.hpp"
#include "device/algorithms/cub_scratch.cuh"

namespace shardwork::cuda_algorithms {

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

}  // namespace shardwork::cuda_algorithms
