// The vocabulary of code that runs on both the host and the GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define SW_HD __host__ __device__
#else
#define SW_HD
#endif

namespace shardwork {

using i8 = std::int8_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
using i128 = __int128;
using u128 = unsigned __int128;

/// The numbers [begin, end).
struct Range {
  i64 begin = 0;
  i64 end = 0;

  SW_HD i64 size() const { return end - begin; }
  SW_HD bool contains(i64 value) const { return begin <= value && value < end; }
  bool operator==(const Range&) const = default;
};

template <class T>
SW_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SW_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

SW_HD inline Range overlap(Range a, Range b) {
  const i64 begin = greater(a.begin, b.begin);
  return {begin, greater(begin, lesser(a.end, b.end))};
}

SW_HD constexpr i64 divide_up(i64 value, i64 divisor) { return (value + divisor - 1) / divisor; }

SW_HD constexpr i64 round_up(i64 value, i64 multiple) { return divide_up(value, multiple) * multiple; }

/// Part `part` of [0, total) cut into `parts` nearly equal ranges.
SW_HD inline Range even_share(i64 total, i64 part, i64 parts) {
  const i64 size = total / parts;
  const i64 longer = total % parts;
  return {(part * size) + lesser(part, longer), ((part + 1) * size) + lesser(part + 1, longer)};
}

template <class To, class From>
SW_HD To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

SW_HD inline int count_bits(u32 word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

SW_HD inline int count_bits(u64 word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

/// The word must not be 0.
SW_HD inline int lowest_bit(u64 word) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<long long>(word)) - 1;
#else
  return __builtin_ctzll(word);
#endif
}

/// The word must not be 0.
SW_HD inline int highest_bit(u64 word) {
#ifdef __CUDA_ARCH__
  return 63 - __clzll(static_cast<long long>(word));
#else
  return 63 - __builtin_clzll(word);
#endif
}

/// Starts to bring a line into the nearest cache.
SW_HD inline void prefetch(const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L1 [%0];" : : "l"(address));
#else
  __builtin_prefetch(address);
#endif
}

/// A load that leaves the caches to data that is read again.
template <class T>
SW_HD T read_once(const T* address) {
#ifdef __CUDA_ARCH__
  return __ldcs(address);
#else
  return *address;
#endif
}

/// A bijection that spreads every input bit over the word (SplitMix64's finaliser). Digests depend on it.
SW_HD constexpr u64 mix_bits(u64 word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

/// A random word that depends on its arguments alone. `purpose` keeps the uses of one seed apart.
SW_HD constexpr u64 random_word(u64 seed, u64 purpose, u64 index) {
  return mix_bits(mix_bits(mix_bits(seed) + purpose + 1) + index);
}

/// The first position in `range` whose value is not below `key`.
template <class Values, class Key>
SW_HD i64 lower_bound(Values sorted, Range range, Key key) {
  while (range.begin < range.end) {
    const i64 middle = range.begin + (range.size() / 2);
    if (sorted[middle] < key) {
      range.begin = middle + 1;
    } else {
      range.end = middle;
    }
  }
  return range.begin;
}

/// A 128-bit sort key; also the unit of a 16-byte load or store.
struct alignas(16) WordPair {
  u64 first;
  u64 second;

  SW_HD bool operator<(const WordPair& other) const {
    return first < other.first || (first == other.first && second < other.second);
  }
  SW_HD bool operator==(const WordPair& other) const {
    return first == other.first && second == other.second;
  }
};

/// Three values that move together, such as a point.
template <class T>
struct Triple {
  T x, y, z;
};

}  // namespace shardwork
