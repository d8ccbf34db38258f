// Loops over CPU threads. Each body is compiled twice, and the AVX2 copy is picked at run time.
#pragma once

#include <cstring>
#include <exception>
#include <vector>

#include "device/portable.hpp"

namespace shardwork {

bool has_avx2();

#ifdef __x86_64__
template <class Body>
__attribute__((target("avx2,fma,bmi,bmi2,popcnt"), flatten)) void run_with_avx2(const Body& body,
                                                                                Range range) {
  body(range);
}
#endif

/// Calls body(range) on pieces of [0, count) that are `grain` long. The body must not throw.
template <class Body>
void parallel_ranges(int threads, i64 count, i64 grain, const Body& body) {
  const i64 pieces = divide_up(count, grain);
  [[maybe_unused]] const bool avx2 = has_avx2();
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (pieces > 1)
  for (i64 piece = 0; piece < pieces; ++piece) {
    const Range range{piece * grain, lesser(count, (piece + 1) * grain)};
#ifdef __x86_64__
    if (avx2) {
      run_with_avx2(body, range);
      continue;
    }
#endif
    body(range);
  }
}

/// Calls task(number) for each of `count` tasks, and rethrows the error of the first that failed.
template <class Task>
void parallel_tasks(int threads, i64 count, const Task& task) {
  std::vector<std::exception_ptr> errors(count);
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (count > 1)
  for (i64 number = 0; number < count; ++number) {
    try {
      task(number);
    } catch (...) {
      errors[number] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

void parallel_copy(int threads, void* to, const void* from, i64 bytes);
void parallel_zero(int threads, void* data, i64 bytes);

}  // namespace shardwork
