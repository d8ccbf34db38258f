// One shard's processor: its memory, its budget and its stream. Work on a device runs in the order issued.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "device/portable.hpp"
#include "shardwork/array.hpp"

namespace shardwork {

/// A shard's part of its machine.
struct DeviceShare {
  int threads = 0;  ///< 0 for all
  i64 budget = 0;   ///< 0 to divide the free memory among the sharers
  int sharers = 1;
};

/// The points in a stream that peers wait for during an exchange.
enum class Milestone : u8 { sends_ready, receives_done };

class Device : public std::enable_shared_from_this<Device> {
 public:
  static std::shared_ptr<Device> open(Location location, DeviceShare share = {});

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  Location location() const { return location_; }
  bool is_cuda() const { return location_.is_cuda(); }
  int threads() const { return share_.threads; }

  /// What buffers may hold in all. The default asks the driver, so keep it off hot paths.
  i64 budget() const;
  bool has_explicit_budget() const { return share_.budget > 0; }
  i64 peak_bytes() const { return peak_; }
  /// Throws BudgetError if a result of this size could not be held.
  void check_result_fits(i64 bytes) const;

  /// Use Buffer in place of these. A result counts against the budget only on a GPU.
  void* allocate(i64 bytes, bool is_result);
  void release(void* data, i64 bytes, bool is_result) noexcept;

  virtual void zero(void* data, i64 bytes) = 0;
  /// Copies into this device's memory. Host memory may be reused on return.
  virtual void copy_in(void* to, const void* from, Location from_location, i64 bytes) = 0;
  /// Copies to host memory, and waits for it.
  virtual void download(void* to, const void* from, i64 bytes) = 0;

  /// The cudaStream_t, or null.
  virtual void* stream() const { return nullptr; }
  virtual void synchronize() {}
  virtual void mark(Milestone /*milestone*/) {}
  /// Later work here waits until the peer's stream has passed its last such mark.
  virtual void wait_for(const Device& /*peer*/, Milestone /*milestone*/) {}

  /// Use Background in place of these.
  virtual void start_background(const std::function<void()>& issue) { issue(); }
  virtual void join_background() noexcept {}

 protected:
  Device(Location location, DeviceShare share) : location_(location), share_(share) {}

  /// Null if the memory is not there.
  virtual void* take_memory(i64 bytes) = 0;
  virtual void return_memory(void* data, i64 bytes) noexcept = 0;
  virtual i64 free_memory() const = 0;

 private:
  bool counts(bool is_result) const { return is_cuda() || !is_result; }
  [[noreturn]] void refuse(i64 needed, bool over_budget) const;

  Location location_;
  DeviceShare share_;
  std::atomic<i64> used_ = 0;  // results are freed from any thread
  std::atomic<i64> peak_ = 0;
};

/// Runs long kernels beside the device's stream, which goes first, until the end of the scope.
/// `issue` must not allocate, and the buffers it uses must outlive this. The CPU does the work at once.
class Background {
 public:
  Background(Device& device, const std::function<void()>& issue) : device_(device) {
    device.start_background(issue);
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { device_.join_background(); }

 private:
  Device& device_;
};

}  // namespace shardwork
