// A step on the CPU: each thread marches up tiles whose delays fit its first-level cache.
#pragma once

#include "device/cpu/thread_pool.hpp"
#include "flow/stepping/march.hpp"

namespace shardwork::flow {

template <class R>
struct ThreadStrip {
  using Delay = HeldDelay<true>;
  static constexpr int groups = R::width == 1 ? 128 : 32;

  SW_INLINE static int offset_of(int group) { return group * R::width; }
  SW_INLINE static bool is_first() { return true; }
  SW_INLINE static bool all_agree(bool holds) { return holds; }
  SW_INLINE static auto largest(typename R::Scalar value) { return value; }

  template <class Body>
  SW_INLINE static void for_rows(int rows, const Body& body) {
    for (int row = 0; row < rows; ++row) body(row);
  }
};

struct CpuRunner {
  Device& device;

  template <class Stepper, class T>
  __attribute__((flatten, noinline)) static void march_up(const Step<T> step, Box tile) {
    march<Stepper, ThreadStrip<typename Stepper::Real>>(step, tile);
  }

  template <class Stepper, class T>
  void run(const Step<T>& step) const {
    using R = typename Stepper::Real;
    if (!step.clock->is_stepping) return;
    const int threads = device.threads();
    Tiling tiling{(ThreadStrip<R>::groups * R::width) - (2 * reach), 1};
    tiling.rows =
        greater<i64>(16, lesser<i64>(tiling.count(step.boxes) / (threads == 1 ? 1 : 4 * threads), 128));
    parallel_for(threads, tiling.count(step.boxes), [&](i64 number, int /*worker*/) {
      march_up<Stepper>(step, tiling.tile(step.boxes, number));
    });
  }
};

}  // namespace shardwork::flow
