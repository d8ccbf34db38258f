// The temporary storage that CUB asks for, within the budget.
#pragma once

#include "device/buffer.hpp"
#include "device/cuda/check.hpp"

namespace shardwork::cuda_algorithms {

// CUB is called twice: once for the size of its scratch, once to run.
template <class Call>
void with_scratch(Device& device, const char* doing, const Call& call) {
  std::size_t bytes = 0;
  check_cuda(call(nullptr, bytes), doing);
  const Buffer<u8> scratch(device, greater<i64>(1, static_cast<i64>(bytes)));
  check_cuda(call(scratch.data(), bytes), doing);
}

}  // namespace shardwork::cuda_algorithms
