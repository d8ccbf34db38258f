// The GPUs of a build without CUDA: there are none.
#include "device/cuda/gpus.hpp"

namespace shardwork {

constexpr const char* no_cuda =
    "this build of Shardwork has no CUDA support: install it again with nvcc on the PATH";

int gpu_count() { return 0; }
std::vector<GpuInfo> describe_gpus() { return {}; }

std::optional<std::string> why_unusable(Location /*gpu*/) { return no_cuda; }
u64 identity_of(Location /*location*/) { return 0; }

std::shared_ptr<Device> open_gpu(Location /*location*/, const DeviceShare& /*share*/) {
  throw InputError(no_cuda);
}

Location gpu_that_holds(const void* /*data*/) { throw InputError(no_cuda); }
void connect_gpus(Location /*reader*/, Location /*owner*/) {}
void wait_for_producer(Device& /*device*/, const ArrayView& /*array*/) {}
void wait_until_idle(Location /*location*/) noexcept {}
void release_gpu_caches() {}
BlockCache& pinned_blocks() { return host_blocks(); }
void GpuScope::enter(int /*gpu*/) noexcept {}
void GpuScope::leave() noexcept {}

}  // namespace shardwork
