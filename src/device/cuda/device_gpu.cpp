// The CUDA device: a stream, buffers from a stream-ordered pool, and pinned staging for host memory.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "device/cpu/host_limits.hpp"
#include "device/cpu/threads.hpp"
#include "device/cuda/check.hpp"
#include "device/cuda/gpus.hpp"
#include "device/cuda/resources.hpp"

namespace shardwork {
namespace {

constexpr i64 page_bytes = 4096;
constexpr i64 stage_bytes = i64{8} << 20;

class CudaDevice final : public Device {
 public:
  CudaDevice(Location location, DeviceShare share)
      : Device(location, share),

        stream_(Gpu::at(location).take_stream()) {}
  ~CudaDevice() override { Gpu::at(location()).give_back(stream_); }

  void zero(void* data, i64 bytes) override {
    if (bytes > 0) check_cuda(cudaMemsetAsync(data, 0, bytes, stream_.handle), "clearing a buffer");
  }

  void copy_in(void* to, const void* from, Location from_location, i64 bytes) override {
    if (bytes == 0) return;
    if (from_location.is_cuda() && from_location != location() && !is_pinned(from) && !is_pinned(to)) {
      check_cuda(cudaMemcpyPeerAsync(to, location().gpu, from, from_location.gpu, bytes, stream_.handle),
                 "copying between GPUs");
    } else if (!from_location.is_cuda() && is_pinned(from)) {
      enqueue_copy(to, from, bytes);
      synchronize();
    } else if (from_location.is_cuda() || bytes <= Stream::inbox_bytes) {
      enqueue_copy(to, from, bytes);  // the driver stages a small upload as fast as we could
    } else {
      staged_upload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
    }
  }

  void download(void* to, const void* from, i64 bytes) override {
    if (bytes == 0) return;
    if (bytes <= Stream::inbox_bytes) {
      enqueue_copy(stream_.inbox, from, bytes);
      synchronize();
      std::memcpy(to, stream_.inbox, bytes);
    } else if (is_pinned(to)) {
      enqueue_copy(to, from, bytes);
      synchronize();
    } else {
      staged_download(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
    }
  }

  void start_background(const std::function<void()>& issue) override {
    record(stream_.fork);
    check_cuda(cudaStreamWaitEvent(stream_.background, stream_.fork), "starting background work");
    in_background_ = true;
    try {
      issue();
    } catch (...) {
      join_background();
      throw;
    }
    in_background_ = false;
  }

  // A failure here is the device's, and its next call reports it.
  void join_background() noexcept override {
    in_background_ = false;
    cudaEventRecord(stream_.fork, stream_.background);
    cudaStreamWaitEvent(stream_.handle, stream_.fork);
  }

  void* stream() const override { return in_background_ ? stream_.background : stream_.handle; }
  void synchronize() override { check_cuda(cudaStreamSynchronize(stream_.handle), "running a kernel"); }
  void mark(Milestone milestone) override { record(event_of(milestone)); }

  void wait_for(const Device& peer, Milestone milestone) override {
    check_cuda(cudaStreamWaitEvent(stream_.handle, static_cast<const CudaDevice&>(peer).event_of(milestone)),
               "waiting for a shard");
  }

 private:
  static bool is_pinned(const void* data) {
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, data), "inspecting a pointer");
    return attributes.type == cudaMemoryTypeHost;
  }

  cudaEvent_t event_of(Milestone milestone) const { return stream_.milestones[static_cast<int>(milestone)]; }
  void record(cudaEvent_t event) const {
    check_cuda(cudaEventRecord(event, stream_.handle), "marking a stream");
  }

  void enqueue_copy(void* to, const void* from, i64 bytes) const {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.handle), "copying");
  }

  void await_stage(i64 piece) const {
    check_cuda(cudaEventSynchronize(stream_.stages[piece % 2]), "copying");
  }

  // Threads fill one half of the staging block while the GPU drains the other.
  void staged_upload(std::byte* to, const std::byte* from, i64 bytes) {
    const Block staging(pinned_blocks(), 2 * stage_bytes);
    for (i64 piece = 0; piece * stage_bytes < bytes; ++piece) {
      const i64 at = piece * stage_bytes;
      const i64 size = std::min(stage_bytes, bytes - at);
      std::byte* stage = staging.data() + (piece % 2 * stage_bytes);
      if (piece >= 2) await_stage(piece);
      parallel_copy(threads(), stage, from + at, size);
      enqueue_copy(to + at, stage, size);
      record(stream_.stages[piece % 2]);
    }
    synchronize();
  }

  void staged_download(std::byte* to, const std::byte* from, i64 bytes) {
    const Block staging(pinned_blocks(), 2 * stage_bytes);
    const auto stage = [&](i64 piece) { return staging.data() + (piece % 2 * stage_bytes); };
    const auto size = [&](i64 piece) { return std::min(stage_bytes, bytes - (piece * stage_bytes)); };
    const i64 pieces = divide_up(bytes, stage_bytes);
    for (i64 piece = 0; piece <= pieces; ++piece) {
      if (piece < pieces) {
        enqueue_copy(stage(piece), from + (piece * stage_bytes), size(piece));
        record(stream_.stages[piece % 2]);
      }
      if (piece == 0) continue;
      await_stage(piece - 1);
      parallel_copy(threads(), to + ((piece - 1) * stage_bytes), stage(piece - 1), size(piece - 1));
    }
  }

  void* take_memory(i64 bytes) override { return stream_.allocate(bytes); }

  void return_memory(void* data, i64 bytes) noexcept override {
    const GpuScope scope(location());
    stream_.free(data, bytes);
  }

  // What the pool holds is ours to use, whether or not it is in use now.
  i64 free_memory() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    u64 pooled = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "asking for free memory");
    check_cuda(
        cudaMemPoolGetAttribute(Gpu::at(location()).pool(), cudaMemPoolAttrReservedMemCurrent, &pooled),
        "asking the pool");
    return static_cast<i64>(free + pooled);
  }

  Stream& stream_;
  bool in_background_ = false;
};

}  // namespace

int gpu_count() {
  static const int count = [] {
    int found = 0;
    if (cudaGetDeviceCount(&found) == cudaSuccess) return found;
    cudaGetLastError();
    return 0;
  }();
  return count;
}

std::vector<GpuInfo> describe_gpus() {
  std::vector<GpuInfo> gpus;
  for (int gpu = 0; gpu < gpu_count(); ++gpu) {
    cudaDeviceProp properties{};
    check_cuda(cudaGetDeviceProperties(&properties, gpu), "describing a GPU");
    gpus.push_back({properties.name, static_cast<i64>(properties.totalGlobalMem)});
  }
  return gpus;
}

std::shared_ptr<Device> open_gpu(Location location, DeviceShare share) {
  if (gpu_count() == 0) throw InputError("no CUDA GPU was found: there is none, or its driver is too old");
  if (location.gpu >= gpu_count()) {
    throw InputError(message("there is no cuda:", location.gpu, "; the last GPU is cuda:", gpu_count() - 1));
  }
  const GpuScope scope(location);
  return std::make_shared<CudaDevice>(location, share);
}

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
  // Threads fault huge pages in several times as fast as cudaHostAlloc gets small ones.
  const auto allocate = [](i64 bytes) -> void* {
    void* data = allocate_host(round_up(bytes, page_bytes), page_bytes);
    if (data == nullptr) return nullptr;
    parallel_zero(usable_threads(), data, bytes);
    if (cudaHostRegister(data, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped) == cudaSuccess)
      return data;
    cudaGetLastError();
    std::free(data);
    return nullptr;
  };
  static auto& cache = *new BlockCache(allocate, [](void* data) {
    cudaHostUnregister(data);
    std::free(data);
  });
  return cache;
}

int GpuScope::make_current(int gpu) noexcept {
  int before = -1;
  if (gpu >= gpu_count() || cudaGetDevice(&before) != cudaSuccess || before == gpu) return -1;
  cudaSetDevice(gpu);
  return before;
}

}  // namespace shardwork
