#include "shardwork/execution.hpp"

#include <omp.h>

#include <iomanip>

#include "device/cpu_threads.hpp"
#include "device/gpus.hpp"
#include "device/message.hpp"

namespace shardwork {

std::string Digest::text() const {
  return message('v', version, ':', std::hex, std::setfill('0'), std::setw(16), value);
}

BuildInfo build_info() {
  return {SHARDWORK_VERSION, built_with_cuda, has_avx2(), omp_get_max_threads(), describe_gpus()};
}

void release_cached_memory() {
  host_blocks().clear();
  release_gpu_caches();
}

}  // namespace shardwork
