#include "device/cuda/resources.hpp"

#include <bit>
#include <deque>
#include <limits>

#include "device/cuda/check.hpp"
#include "device/cuda/gpus.hpp"

namespace shardwork {
namespace {

constexpr std::size_t most_blocks_per_class = 8;

int size_class(i64 bytes) { return static_cast<int>(std::bit_width(static_cast<u64>(bytes - 1))); }

}  // namespace

cudaEvent_t create_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return event;
}

Stream::Stream(cudaMemPool_t pool)
    : milestones{create_event(), create_event()}, stages{create_event(), create_event()}, pool_(pool) {
  check_cuda(cudaStreamCreateWithPriority(&handle, cudaStreamNonBlocking, -1), "creating a stream");
  check_cuda(cudaStreamCreateWithPriority(&background, cudaStreamNonBlocking, 0), "creating a stream");
  check_cuda(cudaHostAlloc(&inbox, inbox_bytes, cudaHostAllocPortable), "pinning memory");
  for (auto& blocks : small_blocks_) blocks.reserve(most_blocks_per_class);
}

void* Stream::allocate(i64 bytes) {
  void* data = nullptr;
  if (const int size = size_class(bytes); size <= size_classes) {
    const std::scoped_lock lock(mutex_);
    if (!small_blocks_[size].empty()) {
      data = small_blocks_[size].back();
      small_blocks_[size].pop_back();
      return data;
    }
    bytes = i64{1} << size;
  }
  const cudaError_t status = cudaMallocFromPoolAsync(&data, bytes, pool_, handle);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check_cuda(status, "allocating");
  return data;
}

void Stream::free(void* data, i64 bytes) noexcept {
  if (const int size = size_class(bytes); size <= size_classes) {
    const std::scoped_lock lock(mutex_);
    if (small_blocks_[size].size() < most_blocks_per_class) return small_blocks_[size].push_back(data);
  }
  cudaFreeAsync(data, handle);
}

void Stream::drop_small_blocks() noexcept {
  const std::scoped_lock lock(mutex_);
  for (auto& blocks : small_blocks_) {
    for (void* data : blocks) cudaFreeAsync(data, handle);
    blocks.clear();
  }
}

Gpu& Gpu::at(Location location) {
  // Never destroyed: the runtime may be gone by then.
  static auto& all = *[] {
    auto* gpus = new std::deque<Gpu>(gpu_count());
    for (int number = 0; Gpu& gpu : *gpus) gpu.location_ = Location::cuda(number++);
    return gpus;
  }();
  return all.at(location.gpu);
}

cudaMemPool_t Gpu::pool() {
  const std::scoped_lock lock(mutex_);
  if (pool_ == nullptr) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, location_.gpu};
    check_cuda(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
    u64 keep = std::numeric_limits<u64>::max();
    check_cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep), "setting up a pool");
  }
  return pool_;
}

Stream& Gpu::take_stream() {
  cudaMemPool_t memory = pool();
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(streams_.size() + 1);  // so that giving one back cannot fail
    return *streams_.emplace_back(std::make_unique<Stream>(memory));
  }
  Stream& stream = *idle_.back();
  idle_.pop_back();
  return stream;
}

void Gpu::give_back(Stream& stream) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(&stream);
}

void Gpu::trim() {
  const std::scoped_lock lock(mutex_);
  if (pool_ == nullptr) return;
  const GpuScope scope(location_);
  for (const auto& stream : streams_) stream->drop_small_blocks();
  wait_until_idle(location_);
  check_cuda(cudaMemPoolTrimTo(pool_, 0), "releasing cached memory");
}

}  // namespace shardwork
