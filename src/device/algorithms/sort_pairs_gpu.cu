// CUB's radix sort, from one array to another.
#include <cub/device/device_radix_sort.cuh>

#include "device/algorithms/algorithms.hpp"
#include "device/algorithms/cub_scratch.cuh"

namespace shardwork::cuda_algorithms {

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
