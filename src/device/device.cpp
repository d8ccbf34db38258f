// The budget that every device keeps, and the CPU device.
#include "device/device.hpp"

#include <omp.h>
#include <unistd.h>

#include "device/block_cache.hpp"
#include "device/cpu_threads.hpp"
#include "device/gpus.hpp"
#include "device/message.hpp"

namespace shardwork {
namespace {

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(DeviceShare share) : Device(Location::host(), share) {}

  void zero(void* data, i64 bytes) override { parallel_zero(threads(), data, bytes); }

  void copy_in(void* to, const void* from, Location from_location, i64 bytes) override {
    if (from_location.is_cuda()) {
      const GpuScope scope(from_location);
      open(from_location, {threads()})->download(to, from, bytes);
    } else {
      download(to, from, bytes);
    }
  }

  void download(void* to, const void* from, i64 bytes) override { parallel_copy(threads(), to, from, bytes); }

 private:
  // Linux grants more than it has and kills the process later, so ask for no more than there is.
  void* take_memory(i64 bytes) override {
    return bytes > free_memory() ? nullptr : host_blocks().take(bytes);
  }
  void return_memory(void* data, i64 bytes) noexcept override { host_blocks().give_back(data, bytes); }

  i64 free_memory() const override {
    static const i64 installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
    return installed;
  }
};

}  // namespace

std::shared_ptr<Device> Device::open(Location location, DeviceShare share) {
  if (share.threads == 0) share.threads = omp_get_max_threads();
  if (location.is_cuda()) return open_gpu(location, share);
  return std::make_shared<CpuDevice>(share);
}

i64 Device::budget() const { return has_explicit_budget() ? share_.budget : free_memory() / share_.sharers; }

void Device::refuse(i64 needed, bool over_budget) const {
  const std::string need = "a shard needs at least " + byte_count(needed);
  if (over_budget) throw BudgetError(need + ", but the memory budget is " + byte_count(share_.budget));
  throw BudgetError(message(need, ", more than it can get on the ", is_cuda() ? "GPU" : "host"));
}

void Device::check_result_fits(i64 bytes) const {
  if (has_explicit_budget() && counts(true) && bytes > share_.budget) refuse(bytes, true);
  // A GPU refuses the allocation itself, at no cost to the jobs that fit.
  if (!is_cuda() && bytes > free_memory() / share_.sharers) refuse(bytes, false);
}

void* Device::allocate(i64 bytes, bool is_result) {
  if (is_result) check_result_fits(counts(true) ? used_ + bytes : bytes);
  const i64 counted = counts(is_result) ? bytes : 0;
  if (has_explicit_budget() && used_ + counted > share_.budget) refuse(used_ + counted, true);
  void* data = take_memory(bytes);
  if (data == nullptr) refuse(used_ + bytes, false);
  peak_ = greater<i64>(peak_, used_ += counted);
  return data;
}

void Device::release(void* data, i64 bytes, bool is_result) noexcept {
  return_memory(data, bytes);
  if (counts(is_result)) used_ -= bytes;
}

}  // namespace shardwork
