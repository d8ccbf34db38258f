#include "device/cpu/threads.hpp"

#include <algorithm>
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

void touch_pages(int threads, void* data, i64 bytes) {
  constexpr i64 page_bytes = 4096;
  constexpr i64 huge_page_bytes = i64{2} << 20;
  parallel_for(threads, divide_up(bytes, huge_page_bytes), [=](i64 piece, int /*worker*/) {
    const i64 end = lesser(bytes, (piece + 1) * huge_page_bytes);
    for (i64 at = piece * huge_page_bytes; at < end; at += page_bytes) static_cast<std::byte*>(data)[at] = {};
  });
}

void Stretches::copy(int threads, Range bytes, void* to) const {
  parallel_for(threads, divide_up(bytes.size(), copy_grain), [&](i64 piece, int /*worker*/) {
    const i64 first = bytes.begin + (piece * copy_grain);
    const Range mine{first, lesser(bytes.end, first + copy_grain)};
    for (i64 stretch = std::ranges::upper_bound(starts_, first) - starts_.begin() - 1;
         starts_[stretch] < mine.end; ++stretch) {
      const Range part = overlap({starts_[stretch], starts_[stretch + 1]}, mine);
      std::memcpy(static_cast<std::byte*>(to) + (part.begin - bytes.begin),
                  data_[stretch] + (part.begin - starts_[stretch]), part.size());
    }
  });
}

}  // namespace shardwork
