#include "shardwork/execution.hpp"

#include <iomanip>

#include "device/cpu/host_limits.hpp"
#include "device/cpu/threads.hpp"
#include "device/cuda/gpus.hpp"
#include "device/message.hpp"

namespace shardwork {

std::string Digest::text() const {
  return message('v', version, ':', std::hex, std::setfill('0'), std::setw(16), value);
}

BuildInfo build_info() {
  return {SHARDWORK_VERSION, built_with_cuda, has_avx2(), usable_threads(), describe_gpus()};
}

void release_cached_memory() {
  host_blocks().clear();
  release_gpu_caches();
}

}  // namespace shardwork
