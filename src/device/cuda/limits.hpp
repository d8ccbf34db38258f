// What a GPU offers to a kernel.
#pragma once

#include "device/cuda/check.hpp"

namespace shardwork {

inline int attribute_of(const Device& device, cudaDeviceAttr attribute) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device.location().gpu), "asking for the GPU's limits");
  return value;
}

/// The shared memory that one block may ask for.
inline int most_shared_bytes(const Device& device) {
  return attribute_of(device, cudaDevAttrMaxSharedMemoryPerBlockOptin);
}

/// A kernel gets more than 48 KiB only on request.
template <class Kernel>
void allow_shared_bytes(Kernel* kernel, int bytes) {
  check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
             "asking for shared memory");
}

}  // namespace shardwork
