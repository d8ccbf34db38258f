// What outlives a job on each GPU, because making it costs more than a small job does.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "device/portable.hpp"
#include "shardwork/array.hpp"

namespace shardwork {

cudaEvent_t create_event();

/// A stream, with its events and its memory.
class Stream {
 public:
  static constexpr i64 inbox_bytes = i64{64} << 10;
  static constexpr int stage_count = 8;

  explicit Stream(cudaMemPool_t pool);

  cudaStream_t handle = nullptr;
  cudaStream_t background = nullptr;  ///< of lower priority
  cudaEvent_t fork = create_event();
  std::array<cudaEvent_t, 3> milestones{};
  std::array<cudaEvent_t, stage_count> stages{};
  /// Pinned. A download to pageable memory would hold up other threads' streams while it waits.
  void* inbox = nullptr;

  /// Null if the memory is not there.
  void* allocate(i64 bytes);
  void free(void* data, i64 bytes) noexcept;
  void drop_small_blocks() noexcept;

 private:
  static constexpr int size_classes = 17;

  cudaMemPool_t pool_;
  std::mutex mutex_;
  // A job makes dozens of small buffers, and all threads queue for the driver. By the log of their size.
  std::array<std::vector<void*>, size_classes + 1> small_blocks_;
};

enum class Reclaim : u8 { if_worthwhile, all };

class Gpu {
 public:
  static constexpr i64 pool_step_bytes = i64{32} << 20;  ///< by which the driver grows a pool

  static Gpu& at(Location location);

  cudaMemPool_t pool();
  Stream& take_stream();
  void give_back(Stream& stream);

  /// Takes back memory that any stream may still read, without waiting for them or calling CUDA.
  void retire(void* data, i64 bytes) noexcept;
  /// Frees retired memory, in this stream's order and after all that may read it.
  void reclaim(Stream& stream, Reclaim how_much);
  /// What the pool holds for no buffer.
  i64 idle_pool_bytes();
  /// That, and what the driver has.
  i64 free_memory();
  /// Returns the pool's idle steps to the driver.
  void trim_pool();
  /// Waits for the GPU, and returns all memory that nothing uses.
  void trim();

 private:
  struct Retired {
    void* data;
    i64 bytes;
  };

  void free_fenced(Stream& stream);

  Location location_;
  std::mutex mutex_;
  cudaMemPool_t pool_ = nullptr;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<Stream*> idle_;
  std::vector<Retired> retired_;
  std::vector<Retired> fenced_;  // free once the fence has passed
  cudaEvent_t fence_ = nullptr;
  std::atomic<i64> retired_bytes_ = 0;  // of both
};

}  // namespace shardwork
