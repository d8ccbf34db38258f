#include "device/cpu_threads.hpp"

#include <cstdlib>

namespace shardwork {
namespace {
constexpr i64 copy_grain = i64{512} << 10;
}

bool has_avx2() {
#ifdef __x86_64__
  // The variable lets tests run the kernels that older processors get.
  static const bool usable = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                             __builtin_cpu_supports("bmi2") && std::getenv("SHARDWORK_NO_AVX2") == nullptr;
  return usable;
#else
  return false;
#endif
}

void parallel_copy(int threads, void* to, const void* from, i64 bytes) {
  parallel_ranges(threads, bytes, copy_grain, [=](Range range) {
    std::memcpy(static_cast<std::byte*>(to) + range.begin, static_cast<const std::byte*>(from) + range.begin,
                range.size());
  });
}

void parallel_zero(int threads, void* data, i64 bytes) {
  parallel_ranges(threads, bytes, copy_grain, [=](Range range) {
    std::memset(static_cast<std::byte*>(data) + range.begin, 0, range.size());
  });
}

}  // namespace shardwork
