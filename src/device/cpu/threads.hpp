// Loops over CPU threads. Each body is compiled twice, and the AVX2 copy is picked at run time.
#pragma once

#include <cstring>
#include <vector>

#include "device/cpu/heartbeat.hpp"
#include "device/cpu/thread_pool.hpp"

namespace shardwork {

bool has_avx2();

#ifdef __x86_64__
template <class Body>
__attribute__((target("avx2,fma,bmi,bmi2,popcnt"), flatten)) void run_with_avx2(const Body& body, Range range,
                                                                                int worker) {
  body(range, worker);
}
#endif

/// Calls body(range, worker) on pieces of [0, count) that are `grain` long; `worker` is below `threads`.
template <class Body>
void parallel_ranges_by_worker(int threads, i64 count, i64 grain, const Body& body) {
  [[maybe_unused]] const bool avx2 = has_avx2();
  parallel_for(threads, divide_up(count, grain), [&](i64 piece, int worker) {
    Heartbeat::beat_if_due();
    const Range range{piece * grain, lesser(count, (piece + 1) * grain)};
#ifdef __x86_64__
    if (avx2) return run_with_avx2(body, range, worker);
#endif
    body(range, worker);
  });
}

/// Calls body(range) on pieces of [0, count) that are `grain` long. Ctrl-C is noticed between pieces, so keep
/// each well under a second.
template <class Body>
void parallel_ranges(int threads, i64 count, i64 grain, const Body& body) {
  parallel_ranges_by_worker(threads, count, grain, [&body](Range range, int /*worker*/) { body(range); });
}

/// Calls task(number) for each of `count` tasks, and rethrows the error of the first that failed.
template <class Task>
void parallel_tasks(int threads, i64 count, const Task& task) {
  parallel_for(threads, count, [&task](i64 number, int /*worker*/) {
    Heartbeat::beat_if_due();
    task(number);
  });
}

// Nothing stops the calls below, so they are safe while a peer or a GPU waits for the bytes.
void parallel_copy(int threads, void* to, const void* from, i64 bytes);
void parallel_zero(int threads, void* data, i64 bytes);
/// Makes the system supply the pages of memory whose contents are not needed.
void touch_pages(int threads, void* data, i64 bytes);

/// Stretches of host memory, taken end to end.
class Stretches {
 public:
  Stretches() = default;
  Stretches(const void* data, i64 bytes) { add(data, bytes); }

  void add(const void* data, i64 bytes) {
    data_.push_back(static_cast<const std::byte*>(data));
    starts_.push_back(size() + bytes);
  }
  i64 size() const { return starts_.back(); }
  void copy(int threads, Range bytes, void* to) const;

 private:
  std::vector<const std::byte*> data_;
  std::vector<i64> starts_{0};
};

}  // namespace shardwork
