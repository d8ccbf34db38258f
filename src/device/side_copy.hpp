// A copy to or from the host that runs beside the device's work, on a stream and a thread of its own. Its
// buffer is only on loan: when the budget runs short, the device waits for the copy and takes the buffer
// back. So no plan need leave room for one.
#pragma once

#include <functional>
#include <memory>

#include "device/buffer.hpp"

namespace shardwork {

class SideCopy {
 public:
  /// It must use `lane` in place of the device, and may run on any thread.
  using Copy = std::function<void(Device& lane, u8* buffer)>;

  /// Whether to copy so much on the side saves time.
  static bool pays(const Device& device, i64 bytes) { return device.is_cuda() && bytes >= 1 << 20; }
  /// Fills a new buffer that may soon be wanted. Null if that does not pay, or the budget has no room.
  static std::unique_ptr<SideCopy> read_ahead(Device& device, i64 bytes, Copy fill);

  /// The buffer must not be empty. The copy follows the work that the device was given so far.
  SideCopy(Buffer<u8> buffer, Copy copy);
  SideCopy(const SideCopy&) = delete;
  SideCopy& operator=(const SideCopy&) = delete;
  ~SideCopy();

  i64 bytes() const { return buffer_.size(); }
  /// Waits for the copy, and throws its error. The buffer is empty if the device has taken it back.
  Buffer<u8> finish();
  /// Waits for the copy, and frees the buffer.
  void repay() noexcept;

 private:
  struct Task;

  Buffer<u8> end_loan() noexcept;

  Buffer<u8> buffer_;
  std::unique_ptr<Task> task_;
};

}  // namespace shardwork
