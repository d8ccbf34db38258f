#include "device/side_copy.hpp"

#include <future>

namespace shardwork {

struct SideCopy::Task {
  std::shared_future<void> done;
};

std::unique_ptr<SideCopy> SideCopy::read_ahead(Device& device, i64 bytes, Copy fill) {
  if (!pays(device, bytes) || !device.can_lend(bytes)) return nullptr;
  try {
    return std::make_unique<SideCopy>(Buffer<u8>(device, bytes), std::move(fill));
  } catch (const BudgetError&) {  // another process has taken the GPU's memory
    return nullptr;
  }
}

SideCopy::SideCopy(Buffer<u8> buffer, Copy copy)
    : buffer_(std::move(buffer)), task_(std::make_unique<Task>()) {
  Device& device = buffer_.device();
  const std::shared_ptr<Device> lane = Device::open(device.location(), {device.threads()});
  device.mark(Milestone::side_copy_ready);
  lane->wait_for(device, Milestone::side_copy_ready);
  device.borrowers_.reserve(device.borrowers_.size() + 1);  // so that nothing throws once the copy runs
  // If no thread can be had, the copy is made when it is waited for.
  task_->done = std::async(std::launch::async | std::launch::deferred,
                           [lane, copy = std::move(copy), data = buffer_.data()] {
                             const GpuScope scope(lane->location());
                             copy(*lane, data);
                             lane->synchronize();
                           });
  device.borrowers_.push_back(this);
}

SideCopy::~SideCopy() { repay(); }

Buffer<u8> SideCopy::end_loan() noexcept {
  task_->done.wait();
  if (buffer_.size() > 0) std::erase(buffer_.device().borrowers_, this);
  return std::move(buffer_);
}

Buffer<u8> SideCopy::finish() {
  Buffer<u8> buffer = end_loan();
  task_->done.get();
  return buffer;
}

void SideCopy::repay() noexcept { end_loan(); }

}  // namespace shardwork
