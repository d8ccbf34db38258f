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

/// Pinned memory through which a copy passes, piece by piece. The bus runs at half its speed from memory that
/// is still in the cores' own caches, so the ring is larger than those.
class StagingRing {
 public:
  explicit StagingRing(i64 bytes)
      : bytes_(bytes), block_(pinned_blocks(), lesser<i64>(pieces(), Stream::stage_count) * piece_bytes) {}

  i64 pieces() const { return divide_up(bytes_, piece_bytes); }
  Range bytes_of(i64 piece) const { return {piece * piece_bytes, lesser(bytes_, (piece + 1) * piece_bytes)}; }
  std::byte* stage_of(i64 piece) const { return block_.data() + (piece % Stream::stage_count * piece_bytes); }

 private:
  static constexpr i64 piece_bytes = i64{8} << 20;

  i64 bytes_;
  Block block_;
};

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
      gather_in(to, Stretches(from, bytes));
    }
  }

  // Threads fill one stage while the GPU drains the others.
  void gather_in(void* to, const Stretches& from) override {
    if (from.size() == 0) return;
    const StagingRing ring(from.size());
    for (i64 piece = 0; piece < ring.pieces(); ++piece) {
      const Range part = ring.bytes_of(piece);
      if (piece >= Stream::stage_count) await_stage(piece);
      from.copy(threads(), part, ring.stage_of(piece));
      enqueue_copy(static_cast<std::byte*>(to) + part.begin, ring.stage_of(piece), part.size());
      record(stage_event(piece));
    }
    synchronize();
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

  cudaEvent_t stage_event(i64 piece) const { return own_stream().stages[piece % Stream::stage_count]; }

  void await_stage(i64 piece) const {
    watch_until([&] { return cudaEventQuery(stage_event(piece)); });
    check_cuda(cudaEventSynchronize(stage_event(piece)), "copying");
  }

  void staged_download(std::byte* to, const std::byte* from, i64 bytes) {
    const StagingRing ring(bytes);
    for (i64 piece = 0, queued = 0; piece < ring.pieces(); ++piece) {
      for (; queued < lesser(ring.pieces(), piece + Stream::stage_count); ++queued) {
        enqueue_copy(ring.stage_of(queued), from + ring.bytes_of(queued).begin, ring.bytes_of(queued).size());
        record(stage_event(queued));
      }
      // A stage spans too few huge pages for all threads to fault them in.
      if (piece == 0 && ring.pieces() > 1) touch_pages(threads(), to, bytes);
      await_stage(piece);
      const Range part = ring.bytes_of(piece);
      parallel_copy(threads(), to + part.begin, ring.stage_of(piece), part.size());
    }
  }

  // The pool grows for a large block that fits none of its gaps, and cached small blocks keep gaps apart.
  void close_gaps(i64 bytes, i64 left) override {
    constexpr i64 step = Gpu::pool_step_bytes;
    constexpr i64 ample_budget = 64 * step;  // its last sixteenth covers the gaps
    if (bytes < 1 << 20 || budget() >= ample_budget) return;
    const i64 idle = gpu_.idle_pool_bytes();
    const bool is_warm_from_larger_job = idle > budget() + (2 * step);
    if (is_warm_from_larger_job || idle + round_up(bytes, step) <= left + step) return;
    own_stream().drop_small_blocks();
    synchronize();
    gpu_.trim_pool();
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
