#include "device/cpu/heartbeat.hpp"

#include <utility>

namespace shardwork {
namespace {

constexpr std::chrono::milliseconds interval{100};
thread_local Heartbeat* innermost = nullptr;

}  // namespace

Heartbeat::Heartbeat(std::function<void()> beat)
    : beat_(std::move(beat)),
      due_(std::chrono::steady_clock::now() + interval),
      outer_(std::exchange(innermost, this)) {}

Heartbeat::~Heartbeat() { innermost = outer_; }

void Heartbeat::beat_if_due() {
  if (innermost == nullptr || !innermost->beat_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < innermost->due_) return;
  innermost->due_ = now + interval;
  innermost->beat_();
}

}  // namespace shardwork
