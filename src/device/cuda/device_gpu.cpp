// The CUDA device: a stream, buffers from a stream-ordered pool, and pinned staging for host memory.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "device/cpu/threads.hpp"
#include "device/cuda/check.hpp"
#include "device/cuda/gpus.hpp"
#include "device/cuda/resources.hpp"

namespace shardwork {
namespace {

constexpr i64 stage_bytes = i64{8} << 20;

class CudaDevice final : public Device {
 public:
  CudaDevice(Location location, const DeviceShare& share)
      : Device(location, share), gpu_(Gpu::at(location)) {}
  ~CudaDevice() override { CudaDevice::rest(); }

  void zero(void* data, i64 bytes) override {
    if (bytes > 0) check_cuda(cudaMemsetAsync(data, 0, bytes, own_stream().handle), "clearing a buffer");
  }

  void copy_in(void* to, const void* from, Location from_location, i64 bytes) override {
    if (bytes == 0) return;
    if (from_location.is_cuda() && from_location != location() && !is_pinned(from) && !is_pinned(to)) {
      check_cuda(cudaMemcpyPeerAsync(to, location().gpu, from, from_location.gpu, bytes, own_stream().handle),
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
      enqueue_copy(own_stream().inbox, from, bytes);
      synchronize();
      std::memcpy(to, own_stream().inbox, bytes);
    } else if (is_pinned(to)) {
      enqueue_copy(to, from, bytes);
      synchronize();
    } else {
      staged_download(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
    }
  }

  void start_background(const std::function<void()>& issue) override {
    record(own_stream().fork);
    check_cuda(cudaStreamWaitEvent(own_stream().background, own_stream().fork), "starting background work");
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
    cudaEventRecord(own_stream().fork, own_stream().background);
    cudaStreamWaitEvent(own_stream().handle, own_stream().fork);
  }

  void* stream() const override { return in_background_ ? own_stream().background : own_stream().handle; }

  void synchronize() override {
    if (!may_be_busy()) return;
    watch_until([&] { return cudaStreamQuery(own_stream().handle); });
    check_cuda(cudaStreamSynchronize(own_stream().handle), "running a kernel");
  }

  void watch(const std::function<void()>& check) override { check_ = check; }
  void mark(Milestone milestone) override { record(event_of(milestone)); }

  void wait_for(const Device& peer, Milestone milestone) override {
    check_cuda(
        cudaStreamWaitEvent(own_stream().handle, static_cast<const CudaDevice&>(peer).event_of(milestone)),
        "waiting for a shard");
  }

 private:
  // A stream is borrowed for a call, so that results at rest hold none.
  Stream& own_stream() const {
    if (stream_ == nullptr) stream_ = &gpu_.take_stream();
    return *stream_;
  }

  bool may_be_busy() const override { return stream_ != nullptr; }

  void rest() noexcept override {
    check_ = nullptr;
    if (Stream* stream = stream_.exchange(nullptr)) gpu_.give_back(*stream);
  }

  template <class Query>
  void watch_until(const Query& query) const {
    constexpr std::chrono::milliseconds interval{10};
    for (auto due = std::chrono::steady_clock::now() + interval; check_ && query() == cudaErrorNotReady;) {
      std::this_thread::yield();
      if (std::chrono::steady_clock::now() < due) continue;
      check_();
      due = std::chrono::steady_clock::now() + interval;
    }
  }

  static bool is_pinned(const void* data) {
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, data), "inspecting a pointer");
    return attributes.type == cudaMemoryTypeHost;
  }

  cudaEvent_t event_of(Milestone milestone) const {
    return own_stream().milestones[static_cast<int>(milestone)];
  }
  void record(cudaEvent_t event) const {
    check_cuda(cudaEventRecord(event, own_stream().handle), "marking a stream");
  }

  void enqueue_copy(void* to, const void* from, i64 bytes) const {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, own_stream().handle), "copying");
  }

  void await_stage(i64 piece) const {
    watch_until([&] { return cudaEventQuery(own_stream().stages[piece % 2]); });
    check_cuda(cudaEventSynchronize(own_stream().stages[piece % 2]), "copying");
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
      record(own_stream().stages[piece % 2]);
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
        record(own_stream().stages[piece % 2]);
      }
      if (piece == 0) continue;
      await_stage(piece - 1);
      parallel_copy(threads(), to + ((piece - 1) * stage_bytes), stage(piece - 1), size(piece - 1));
    }
  }

  void* take_memory(i64 bytes) override {
    gpu_.reclaim(own_stream(), has_explicit_budget() ? Reclaim::all : Reclaim::if_worthwhile);
    if (void* data = own_stream().allocate(bytes)) return data;
    gpu_.reclaim(own_stream(), Reclaim::all);
    return own_stream().allocate(bytes);
  }

  void return_memory(void* data, i64 bytes, Readers readers) noexcept override {
    if (readers == Readers::any_stream || !may_be_busy()) return gpu_.retire(data, bytes);
    const GpuScope scope(location());
    own_stream().free(data, bytes);
  }

  i64 free_memory() const override { return gpu_.free_memory(); }

  Gpu& gpu_;
  mutable std::atomic<Stream*> stream_ = nullptr;
  std::function<void()> check_;
  bool in_background_ = false;
};

}  // namespace

std::shared_ptr<Device> open_gpu(Location location, const DeviceShare& share) {
  require_usable(location);
  return std::make_shared<CudaDevice>(location, share);
}

}  // namespace shardwork
