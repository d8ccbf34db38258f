// The budget that every device keeps, and the CPU device.
#include "device/device.hpp"

#include <sys/mman.h>

#include <chrono>
#include <cstdlib>

#include "device/cpu/block_cache.hpp"
#include "device/cpu/host_limits.hpp"
#include "device/cpu/threads.hpp"
#include "device/cuda/gpus.hpp"
#include "device/message.hpp"
#include "device/side_copy.hpp"

namespace shardwork {
namespace {

std::string need_of(i64 bytes) { return "a shard needs at least " + byte_count(bytes); }

/// A device's free memory when it was last asked for. Asking takes longer than a small job does.
class FreeMemoryReading {
 public:
  void note(i64 bytes) {
    bytes_ = bytes;
    taken_at_ = Clock::now();
  }
  i64 if_recent() const {
    return Clock::now() - taken_at_.load() < std::chrono::seconds(1) ? bytes_.load() : 0;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<i64> bytes_ = 0;
  std::atomic<Clock::time_point> taken_at_;
};

FreeMemoryReading& last_reading_of(Location location) {
  static FreeMemoryReading host;
  if (!location.is_cuda()) return host;
  static auto* gpus = new FreeMemoryReading[gpu_count()];
  return gpus[location.gpu];
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(DeviceShare share) : Device(Location::host(), std::move(share)) {}

  void zero(void* data, i64 bytes) override { parallel_zero(threads(), data, bytes); }

  void copy_in(void* to, const void* from, Location from_location, i64 bytes) override {
    if (from_location.is_cuda()) {
      const GpuScope scope(from_location);
      open(from_location, {threads()})->download(to, from, bytes);
    } else {
      download(to, from, bytes);
    }
  }

  void gather_in(void* to, const Stretches& from) override { from.copy(threads(), {0, from.size()}, to); }

  void download(void* to, const void* from, i64 bytes) override { parallel_copy(threads(), to, from, bytes); }

 private:
  // The cache and malloc both keep what is freed, which would show as use beyond a budget.
  bool is_mapped(i64 bytes) const { return has_explicit_budget() && bytes >= 32 << 10; }

  // Linux grants more than it has and kills the process later, so ask for no more than there is.
  void* take_memory(i64 bytes) override {
    if (bytes > machine_memory()) return nullptr;
    if (!is_mapped(bytes))
      return has_explicit_budget() ? std::aligned_alloc(64, round_up(bytes, 64)) : host_blocks().take(bytes);
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return nullptr;
    madvise(data, bytes, MADV_HUGEPAGE);
    return data;
  }

  void return_memory(void* data, i64 bytes, Readers /*readers*/) noexcept override {
    if (is_mapped(bytes)) {
      munmap(data, bytes);
    } else if (has_explicit_budget()) {
      std::free(data);
    } else {
      host_blocks().give_back(data, bytes);
    }
  }

  i64 free_memory() const override { return free_host_memory() + host_blocks().idle_bytes(); }
};

}  // namespace

std::shared_ptr<Device> Device::open(Location location, DeviceShare share) {
  if (share.threads == 0) share.threads = usable_threads();
  if (location.is_cuda()) return open_gpu(location, share);
  return std::make_shared<CpuDevice>(std::move(share));
}

void Device::end_call() noexcept {
  while (!borrowers_.empty()) borrowers_.front()->repay();
  free_share_ = -1;
  rest();
}

i64 Device::capacity() const {
  if (has_explicit_budget()) return share_.budget - held_by_others();
  if (free_share_ < 0) {
    const i64 free = free_memory();
    last_reading_of(location_).note(free);
    free_share_ = used_ + (free / sharers_.of_device);
  }
  return free_share_;
}

// Results on the host are outside the budget, so by default half of its memory is left to them.
i64 Device::budget() const { return has_explicit_budget() || is_cuda() ? capacity() : capacity() / 2; }

bool Device::budget_allows(i64 bytes) const {
  constexpr int margin = 4;
  if (!has_explicit_budget() && bytes <= last_reading_of(location_).if_recent() / sharers_.of_device / margin)
    return true;
  return bytes <= budget();
}

i64 Device::spare_bytes() const {
  i64 spare = budget() - used_;
  for (const SideCopy* borrower : borrowers_) spare += borrower->bytes();
  return spare;
}

// The last sixteenth is left for the gaps in a GPU's pool.
bool Device::can_lend(i64 bytes) const { return budget_allows((used_ + bytes) / 15 * 16); }

void Device::recall_loans(i64 bytes_wanted) {
  while (!borrowers_.empty() && !can_lend(bytes_wanted)) borrowers_.front()->repay();
}

void require_budget(i64 least, i64 budget) {
  if (least > budget) throw BudgetError(need_of(least) + ", but the memory budget is " + byte_count(budget));
}

void Device::refuse(i64 needed, bool on_gpu) {
  throw BudgetError(message(need_of(needed), ", more than it can get on the ", on_gpu ? "GPU" : "host"));
}

bool Device::fits_host(i64 bytes) const { return bytes <= machine_memory() / sharers_.of_machine; }

void Device::check_result_fits(i64 bytes) const {
  const bool must_stay = is_cuda() && results_limit_ < 0;
  if (must_stay && has_explicit_budget()) require_budget(bytes, budget());
  // A GPU refuses the allocation itself, at no cost to the jobs that fit.
  if (!must_stay && !fits_host(bytes)) refuse(bytes, false);
}

void Device::count(i64 bytes) noexcept {
  used_ += bytes;
  if (share_.held) *share_.held += bytes;
}

void* Device::take_counted(i64 bytes) {
  if (has_explicit_budget()) close_gaps(bytes, budget() - used_);
  void* data = take_memory(bytes);
  while (data == nullptr && !borrowers_.empty()) {
    borrowers_.front()->repay();
    data = take_memory(bytes);
  }
  if (data == nullptr) {
    last_reading_of(location_).note(0);
    return nullptr;
  }
  count(bytes);
  peak_ = greater<i64>(peak_, used_);
  return data;
}

void* Device::allocate(i64 bytes, Use& use) {
  if (use == Use::scratch) {
    recall_loans(bytes);
    if (has_explicit_budget()) require_budget(used_ + bytes, budget());
    if (void* data = take_counted(bytes)) return data;
    refuse(used_ + bytes, is_cuda());
  }
  if (is_cuda()) {
    const bool has_room = results_limit_ < 0 || results_ + bytes <= results_limit_;
    if (has_room) recall_loans(bytes);
    if (has_room && (!has_explicit_budget() || used_ + bytes <= budget())) {
      if (void* data = take_counted(bytes)) {
        results_ += bytes;
        return data;
      }
    }
    use = Use::result_on_host;
  }
  void* data = !fits_host(bytes) ? nullptr : is_cuda() ? pinned_blocks().take(bytes) : take_memory(bytes);
  if (data == nullptr) refuse(bytes, false);
  return data;
}

void Device::release(void* data, i64 bytes, Use use, Readers readers) noexcept {
  if (use == Use::result_on_host) {
    if (may_be_busy()) wait_until_idle(location_);
    pinned_blocks().give_back(data, bytes);
    return;
  }
  return_memory(data, bytes, readers);
  if (use == Use::scratch || is_cuda()) count(-bytes);
  if (use == Use::result && is_cuda()) results_ -= bytes;
}

}  // namespace shardwork
