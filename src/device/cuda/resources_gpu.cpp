#include "device/cuda/resources.hpp"

#include <bit>
#include <deque>
#include <limits>

#include "device/cuda/check.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/gpus.hpp"

namespace shardwork {
namespace {

constexpr std::size_t most_blocks_per_class = 8;
// Less retired memory is not worth a call to the driver, and more is worth making a job wait for its readers.
constexpr i64 least_reclaimed_bytes = i64{4} << 20;
constexpr i64 most_retired_bytes = i64{64} << 20;

int size_class(i64 bytes) { return static_cast<int>(std::bit_width(static_cast<u64>(bytes - 1))); }

}  // namespace

cudaEvent_t create_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return event;
}

Stream::Stream(cudaMemPool_t pool) : pool_(pool) {
  for (cudaEvent_t& event : milestones) event = create_event();
  for (cudaEvent_t& event : stages) event = create_event();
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
  const GpuScope scope(location_);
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

void Gpu::retire(void* data, i64 bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    retired_.push_back({data, bytes});
    retired_bytes_ += bytes;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the block is lost, and no more
  }
}

void Gpu::free_fenced(Stream& stream) {
  if (fenced_.empty()) return;
  check_cuda(cudaStreamWaitEvent(stream.handle, fence_), "freeing results");
  for (const Retired& block : fenced_) {
    stream.free(block.data, block.bytes);
    retired_bytes_ -= block.bytes;
  }
  fenced_.clear();
}

void Gpu::reclaim(Stream& stream, Reclaim how_much) {
  if (retired_bytes_ < (how_much == Reclaim::all ? 1 : least_reclaimed_bytes)) return;
  const GpuScope scope(location_);
  const std::scoped_lock lock(mutex_);
  const bool is_urgent = how_much == Reclaim::all || retired_bytes_ >= most_retired_bytes;
  if (!fenced_.empty() && !is_urgent && cudaEventQuery(fence_) == cudaErrorNotReady) return;
  free_fenced(stream);
  if (retired_.empty()) return;
  if (fence_ == nullptr) fence_ = create_event();
  CUcontext context = nullptr;
  Driver::loaded().get_context(&context);
  if (Driver::loaded().record_context(context, fence_) != CUDA_SUCCESS)
    throw Error("CUDA failed while freeing results");
  fenced_.swap(retired_);
  if (is_urgent) free_fenced(stream);
}

i64 Gpu::idle_pool_bytes() {
  u64 reserved = 0;
  u64 in_use = 0;
  check_cuda(cudaMemPoolGetAttribute(pool(), cudaMemPoolAttrReservedMemCurrent, &reserved),
             "asking the pool");
  check_cuda(cudaMemPoolGetAttribute(pool(), cudaMemPoolAttrUsedMemCurrent, &in_use), "asking the pool");
  return static_cast<i64>(reserved - in_use);
}

i64 Gpu::free_memory() {
  const GpuScope scope(location_);
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "asking for free memory");
  return static_cast<i64>(free) + idle_pool_bytes() + retired_bytes_;
}

void Gpu::trim_pool() { check_cuda(cudaMemPoolTrimTo(pool(), 0), "releasing cached memory"); }

void Gpu::trim() {
  if (const std::scoped_lock lock(mutex_); pool_ == nullptr) return;
  const GpuScope scope(location_);
  Stream& borrowed = take_stream();
  reclaim(borrowed, Reclaim::all);
  give_back(borrowed);
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& stream : streams_) stream->drop_small_blocks();
  }
  wait_until_idle(location_);
  trim_pool();
}

}  // namespace shardwork
