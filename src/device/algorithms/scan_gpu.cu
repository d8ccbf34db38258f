// CUB's scan.
#include <cub/device/device_scan.cuh>

#include "device/algorithms/algorithms.hpp"
#include "device/algorithms/cub_scratch.cuh"

namespace shardwork::cuda_algorithms {

void exclusive_scan(Device& device, i64* values, i64 count) {
  with_scratch(device, "scanning", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count, stream_of(device));
  });
}

}  // namespace shardwork::cuda_algorithms
