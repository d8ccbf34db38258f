#include "device/cpu/block_cache.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>

#include "device/cpu/host_limits.hpp"
#include "device/message.hpp"
#include "shardwork/errors.hpp"

namespace shardwork {
namespace {

constexpr std::size_t most_idle_blocks = 256;
constexpr i64 huge_page_bytes = i64{2} << 20;

i64 most_idle_bytes() { return std::min(i64{1} << 30, machine_memory() / 16); }

// Sixteen sizes to an octave, so that similar requests share blocks.
i64 block_size(i64 bytes) {
  const i64 step = std::max<i64>(64, static_cast<i64>(std::bit_floor(static_cast<u64>(bytes)) / 16));
  return std::max<i64>(1, divide_up(bytes, step)) * step;
}

}  // namespace

void* allocate_host(i64 bytes, i64 alignment) {
  const bool huge = bytes >= huge_page_bytes;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? huge_page_bytes : alignment, bytes) != 0) return nullptr;
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);  // random access is bound by the TLB without them
  return data;
}

void* BlockCache::take(i64 bytes) {
  const i64 size = block_size(bytes);
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(idle_, size, &Idle::bytes);
    if (found != idle_.end()) {
      void* data = found->data;
      idle_bytes_ -= size;
      idle_.erase(found);
      return data;
    }
  }
  if (void* data = allocate_(size)) return data;
  clear();
  return allocate_(size);
}

void BlockCache::give_back(void* data, i64 bytes) noexcept {
  const i64 size = block_size(bytes);
  if (size > most_idle_bytes()) {
    free_(data);
    return;
  }
  const std::scoped_lock lock(mutex_);
  try {
    idle_.push_front({data, size});
    idle_bytes_ += size;
  } catch (const std::bad_alloc&) {
    free_(data);
  }
  shrink_to(most_idle_bytes(), most_idle_blocks);
}

void BlockCache::clear() noexcept {
  const std::scoped_lock lock(mutex_);
  shrink_to(0, 0);
}

void BlockCache::shrink_to(i64 bytes, std::size_t blocks) noexcept {
  while (idle_bytes_ > bytes || idle_.size() > blocks) {
    free_(idle_.back().data);
    idle_bytes_ -= idle_.back().bytes;
    idle_.pop_back();
  }
}

BlockCache& host_blocks() {
  // Never destroyed: results in static storage may come back later.
  static auto& cache = *new BlockCache([](i64 bytes) { return allocate_host(bytes, 64); }, std::free);
  return cache;
}

Block::Block(BlockCache& cache, i64 bytes)
    : cache_(cache), bytes_(bytes), data_(static_cast<std::byte*>(cache.take(bytes))) {
  if (data_ == nullptr) throw BudgetError("the host has no room for a staging block of " + byte_count(bytes));
}

}  // namespace shardwork
