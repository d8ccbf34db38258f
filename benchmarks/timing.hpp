// Times a whole public call on the host's clock, after the memory pool is warm.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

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

/// Calls run_all with the first argument, or with "".
inline int run_main(int count, char** arguments, void (*run_all)(const std::string& filter)) try {
  run_all(count > 1 ? arguments[1] : "");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace shardwork::benchmark
