// Keeps freed host blocks for reuse: fresh pages cost more to touch, or to pin, than a job's work on them.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "device/portable.hpp"

namespace shardwork {

class BlockCache {
 public:
  using Allocate = void* (*)(i64 bytes);
  using Free = void (*)(void* data);

  BlockCache(Allocate allocate, Free free) : allocate_(allocate), free_(free) {}

  /// Null if the memory is not there.
  void* take(i64 bytes);
  void give_back(void* data, i64 bytes) noexcept;
  void clear() noexcept;
  i64 idle_bytes() const { return idle_bytes_; }

 private:
  struct Idle {
    void* data;
    i64 bytes;
  };

  void shrink_to(i64 bytes, std::size_t blocks) noexcept;

  Allocate allocate_;
  Free free_;
  std::mutex mutex_;
  std::list<Idle> idle_;  // newest first
  std::atomic<i64> idle_bytes_ = 0;
};

/// In huge pages if it is large; null if the memory is not there. std::free returns it.
void* allocate_host(i64 bytes, i64 alignment);

/// Ordinary memory, aligned to 64 bytes.
BlockCache& host_blocks();

/// A block on loan from a cache, outside any budget.
class Block {
 public:
  Block(BlockCache& cache, i64 bytes);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { cache_.give_back(data_, bytes_); }

  std::byte* data() const { return data_; }

 private:
  BlockCache& cache_;
  i64 bytes_;
  std::byte* data_;
};

}  // namespace shardwork
