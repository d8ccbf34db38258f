// The machine's GPUs. device_gpu.cpp implements this, or device_no_gpu.cpp in a build without CUDA.
#pragma once

#include <memory>
#include <vector>

#include "device/cpu/block_cache.hpp"
#include "device/device.hpp"
#include "shardwork/execution.hpp"

namespace shardwork {

#ifdef SHARDWORK_CUDA
inline constexpr bool built_with_cuda = true;
#else
inline constexpr bool built_with_cuda = false;
#endif

/// For a kernel that is written twice: calls the run_on_gpu or run_on_cpu that is declared beside `work`.
template <class Work>
void run_kernel(Device& device, const Work& work) {
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) return run_on_gpu(device, work);
  }
  run_on_cpu(device, work);
}

/// 0 without a driver.
int gpu_count();
std::vector<GpuInfo> describe_gpus();
std::shared_ptr<Device> open_gpu(Location location, DeviceShare share);

/// Throws InputError unless the memory lies on a GPU.
Location gpu_that_holds(const void* data);
/// Lets copies between two GPUs take the direct link, where there is one.
void connect_gpus(Location reader, Location owner);
/// Makes `device` wait for the work that is queued on the stream of a caller's array.
void wait_for_producer(Device& device, const ArrayView& array);
/// Waits for all streams of a GPU, users' too.
void wait_until_idle(Location location) noexcept;
void release_gpu_caches();

/// Page-locked host memory, which a GPU copies ten times as fast as any other.
BlockCache& pinned_blocks();

/// Makes a GPU current on this thread, and later restores the caller's. Does nothing for the host.
class GpuScope {
 public:
  explicit GpuScope(Location location) : before_(location.is_cuda() ? make_current(location.gpu) : -1) {}
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;
  ~GpuScope() {
    if (before_ >= 0) make_current(before_);
  }

 private:
  /// Returns the GPU to restore, or -1.
  static int make_current(int gpu) noexcept;

  int before_;
};

}  // namespace shardwork
