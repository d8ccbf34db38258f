// Lets a job be stopped in the middle of a long loop.
#pragma once

#include <chrono>
#include <functional>

namespace shardwork {

/// While it lives, the loops that this thread starts call `beat` ten times a second, which may throw.
/// An empty one keeps them from being stopped.
class Heartbeat {
 public:
  explicit Heartbeat(std::function<void()> beat = {});
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  static void beat_if_due();

 private:
  std::function<void()> beat_;
  std::chrono::steady_clock::time_point due_;
  Heartbeat* outer_;
};

}  // namespace shardwork
