// Times a whole public call on the host's clock, after the memory pool is warm.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "device/buffer.hpp"

namespace shardwork::benchmark {

struct Timing {
  double median_ms;
  double least_ms;
  double most_ms;
};

/// The result is dropped after the clock stops. Set REPEATS=1 under a profiler.
template <class Call>
Timing time_call(const Call& call, long usual_repeats = 15) {
  const char* asked = std::getenv("REPEATS");
  const long repeats = asked == nullptr ? usual_repeats : std::max(1L, std::strtol(asked, nullptr, 10));
  const long warm_ups = (repeats + 3) / 5;
  std::vector<double> times;
  for (long run = -warm_ups; run < repeats; ++run) {
    const auto start = std::chrono::steady_clock::now();
    [[maybe_unused]] const auto result = call();
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    if (run >= 0) times.push_back(elapsed.count());
  }
  std::sort(times.begin(), times.end());
  return {times[times.size() / 2], times.front(), times.back()};
}

/// The hardware's limit: the time to read or write this many bytes at the rate of a large copy on the GPU.
inline double limit_ms(i64 bytes) {
  static const double ms_per_byte = [] {
    const auto device = Device::open(Location::cuda());
    const Buffer<u8> from(*device, i64{1} << 32);
    const Buffer<u8> to(*device, from.size());
    const Timing timing = time_call([&] {
      device->copy_in(to.data(), from.data(), device->location(), to.size());
      return device->synchronize(), 0;
    });
    return timing.least_ms / static_cast<double>(2 * to.size());
  }();
  return static_cast<double>(bytes) * ms_per_byte;
}

/// Calls run_all with the first argument, or with "".
inline int run_main(int count, char** arguments, void (*run_all)(const std::string& filter)) try {
  run_all(count > 1 ? arguments[1] : "");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace shardwork::benchmark
