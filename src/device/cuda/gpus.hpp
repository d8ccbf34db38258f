// The machine's GPUs. gpus_gpu.cpp implements this, or gpus_no_gpu.cpp in a build without CUDA.
#pragma once

#include <memory>
#include <optional>
#include <string>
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

/// 0 without a driver, and in a child that was forked after CUDA had started.
int gpu_count();
std::vector<GpuInfo> describe_gpus();
std::optional<std::string> why_unusable(Location gpu);
inline void require_usable(Location gpu) {
  if (const auto cause = why_unusable(gpu)) throw InputError(*cause);
}
/// The same for one GPU in every process, whatever number it has there. 0 for the host.
u64 identity_of(Location location);
std::shared_ptr<Device> open_gpu(Location location, const DeviceShare& share);

/// Lets copies between two GPUs take the direct link, where there is one.
void connect_gpus(Location reader, Location owner);
/// Makes `device` wait for the work that is queued on the stream of a caller's array.
void wait_for_producer(Device& device, const ArrayView& array);
void release_gpu_caches();

/// Page-locked host memory, which a GPU copies ten times as fast as any other.
BlockCache& pinned_blocks();

/// Makes a GPU current on this thread, and later restores the caller's. Does nothing for the host.
class GpuScope {
 public:
  explicit GpuScope(Location location) {
    if (location.is_cuda()) enter(location.gpu);
  }
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;
  ~GpuScope() {
    if (has_switched_) leave();
  }

 private:
  void enter(int gpu) noexcept;
  void leave() noexcept;

  // The driver's context, which may be none. Selecting the former GPU by number would open a context on it.
  [[maybe_unused]] void* before_ = nullptr;
  bool has_switched_ = false;
};

}  // namespace shardwork
