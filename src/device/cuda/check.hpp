// CUDA status codes as exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include "device/device.hpp"
#include "device/message.hpp"

namespace shardwork {

inline void check_cuda(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw Error(message("CUDA failed while ", doing, ": ", cudaGetErrorString(status)));
}

inline void check_launch() { check_cuda(cudaGetLastError(), "launching a kernel"); }

inline cudaStream_t stream_of(const Device& device) { return static_cast<cudaStream_t>(device.stream()); }

}  // namespace shardwork
