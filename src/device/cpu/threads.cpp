#include "device/cpu/threads.hpp"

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
  parallel_for(threads, divide_up(bytes, copy_grain), [=](i64 piece, int /*worker*/) {
    const i64 first = piece * copy_grain;
    std::memcpy(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                lesser(copy_grain, bytes - first));
  });
}

void parallel_zero(int threads, void* data, i64 bytes) {
  parallel_for(threads, divide_up(bytes, copy_grain), [=](i64 piece, int /*worker*/) {
    const i64 first = piece * copy_grain;
    std::memset(static_cast<std::byte*>(data) + first, 0, lesser(copy_grain, bytes - first));
  });
}

}  // namespace shardwork
