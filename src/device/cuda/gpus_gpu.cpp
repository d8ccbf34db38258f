#include <pthread.h>

#include <cstdlib>

#include "device/cpu/host_limits.hpp"
#include "device/cpu/threads.hpp"
#include "device/cuda/architectures.hpp"
#include "device/cuda/check.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/gpus.hpp"
#include "device/cuda/resources.hpp"

#ifndef SHARDWORK_ARCHITECTURES
#define SHARDWORK_ARCHITECTURES ""
#endif

namespace shardwork {
namespace {

constexpr i64 page_bytes = 4096;

bool lost_gpus_in_fork = false;

struct GpuFacts {
  GpuInfo info;
  int capability = 0;
  u64 identity = 0;
};

GpuFacts read_facts(int gpu) {
  cudaDeviceProp properties{};
  int driver = 0;
  check_cuda(cudaGetDeviceProperties(&properties, gpu), "describing a GPU");
  check_cuda(cudaDriverGetVersion(&driver), "describing a GPU");
  const int capability = (properties.major * 10) + properties.minor;
  return {{properties.name, static_cast<i64>(properties.totalGlobalMem),
           has_code_for(capability, SHARDWORK_ARCHITECTURES, driver >= CUDART_VERSION)},
          capability,
          std::hash<std::string_view>{}({properties.uuid.bytes, sizeof properties.uuid.bytes}) | 1};
}

const GpuFacts& facts_of(int gpu) {
  static const auto& all = *[] {
    auto facts = std::make_unique<std::vector<GpuFacts>>();
    while (std::ssize(*facts) < gpu_count()) facts->push_back(read_facts(static_cast<int>(facts->size())));
    return facts.release();
  }();
  return all.at(gpu);
}

}  // namespace

int gpu_count() {
  static const int count = [] {
    int found = 0;
    if (cudaGetDeviceCount(&found) != cudaSuccess || Driver::loaded().record_context == nullptr) {
      cudaGetLastError();
      return 0;
    }
    pthread_atfork(nullptr, nullptr, [] { lost_gpus_in_fork = true; });
    return found;
  }();
  return lost_gpus_in_fork ? 0 : count;
}

std::vector<GpuInfo> describe_gpus() {
  std::vector<GpuInfo> gpus(gpu_count());
  for (int gpu = 0; GpuInfo& info : gpus) info = facts_of(gpu++).info;
  return gpus;
}

std::optional<std::string> why_unusable(Location gpu) {
  if (lost_gpus_in_fork)
    return "CUDA does not survive a fork: start the worker with multiprocessing's 'spawn', or use the CPU";
  if (gpu_count() == 0) return "no CUDA GPU was found: there is none, or its driver is too old";
  if (gpu.gpu >= gpu_count())
    return message("there is no cuda:", gpu.gpu, "; the last GPU is cuda:", gpu_count() - 1);
  const GpuFacts& facts = facts_of(gpu.gpu);
  if (facts.info.usable) return std::nullopt;
  return message("this build has no code that cuda:", gpu.gpu, " (", facts.info.name,
                 ") and its driver can run: build it with CUDAARCHS=", facts.capability);
}

u64 identity_of(Location location) { return location.is_cuda() ? facts_of(location.gpu).identity : 0; }

void connect_gpus(Location reader, Location owner) {
  int linked = 0;
  check_cuda(cudaDeviceCanAccessPeer(&linked, reader.gpu, owner.gpu), "connecting GPUs");
  if (linked == 0) return;
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, reader.gpu}, cudaMemAccessFlagsProtReadWrite};
  check_cuda(cudaMemPoolSetAccess(Gpu::at(owner).pool(), &access, 1), "connecting GPUs");
}

Location gpu_that_holds(const void* data) {
  if (gpu_count() == 0) throw InputError("an array claims to lie on a GPU, and there is none");
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, data), "finding the GPU of an array");
  if (attributes.type == cudaMemoryTypeUnregistered)
    throw InputError("an array claims to lie on a GPU, and CUDA does not know its memory");
  return Location::cuda(attributes.device);
}

void wait_for_producer(Device& device, const ArrayView& array) {
  const GpuScope scope(array.location);
  auto* producer = static_cast<cudaStream_t>(array.stream);
  if (device.location() != array.location) {
    check_cuda(cudaStreamSynchronize(producer), "waiting for the input");
    return;
  }
  if (cudaStreamQuery(producer) == cudaSuccess) return;
  const std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> ready(create_event(), cudaEventDestroy);
  check_cuda(cudaEventRecord(ready.get(), producer), "waiting for the input");
  check_cuda(cudaStreamWaitEvent(stream_of(device), ready.get()), "waiting for the input");
}

void wait_until_idle(Location location) noexcept {
  const GpuScope scope(location);
  cudaDeviceSynchronize();
}

void release_gpu_caches() {
  for (int gpu = 0; gpu < gpu_count(); ++gpu) Gpu::at(Location::cuda(gpu)).trim();
  pinned_blocks().clear();
}

BlockCache& pinned_blocks() {
  // Unpinning with no GPU current would open a context on the first.
  static std::atomic<int> pinning_gpu = 0;
  // Threads fault huge pages in several times as fast as cudaHostAlloc gets small ones.
  const auto allocate = [](i64 bytes) -> void* {
    void* data = allocate_host(round_up(bytes, page_bytes), page_bytes);
    if (data == nullptr) return nullptr;
    touch_pages(usable_threads(), data, bytes);
    if (int gpu = 0; cudaGetDevice(&gpu) == cudaSuccess) pinning_gpu = gpu;
    if (cudaHostRegister(data, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped) == cudaSuccess)
      return data;
    cudaGetLastError();
    std::free(data);
    return nullptr;
  };
  static auto& cache = *new BlockCache(allocate, [](void* data) {
    const GpuScope scope(Location::cuda(pinning_gpu));
    cudaHostUnregister(data);
    std::free(data);
  });
  return cache;
}

void GpuScope::enter(int gpu) noexcept {
  if (gpu >= gpu_count()) return;
  CUcontext before = nullptr;
  Driver::loaded().get_context(&before);
  if (int current = -1; before != nullptr && cudaGetDevice(&current) == cudaSuccess && current == gpu) return;
  before_ = before;
  has_switched_ = cudaSetDevice(gpu) == cudaSuccess;
}

void GpuScope::leave() noexcept { Driver::loaded().set_context(static_cast<CUcontext>(before_)); }

}  // namespace shardwork
