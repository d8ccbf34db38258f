// Atomic updates that commute, as values to pass to an algorithm. They take any number of 4 or 8 bytes.
#pragma once

#include "device/algorithms/atomics.hpp"

namespace shardwork {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, u64, u32>;

/// The unsigned order of these is the order of the values, with -0 below +0.
template <class T>
SW_HD BitsOf<T> ordered_bits(T value) {
  constexpr BitsOf<T> sign = BitsOf<T>{1} << ((8 * sizeof(T)) - 1);
  const auto bits = bits_as<BitsOf<T>>(value);
  if (std::is_floating_point_v<T> && (bits & sign) != 0) return ~bits;
  return std::is_signed_v<T> ? bits ^ sign : bits;
}

/// Stores `value` if the word is `expected`. Returns the word before.
template <class Word>
SW_HD Word compare_and_swap(Word* address, Word expected, Word value) {
#ifdef __CUDA_ARCH__
  return static_cast<Word>(atomicCAS(cuda_word(address), expected, value));
#else
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

struct AtomicAdd {
  template <class T>
  SW_HD void operator()(T* total, T value) const {
    static_assert(std::is_integral_v<T>, "a sum of floats depends on its order: use fixed point");
    if (value != 0) atomic_add(total, value);
  }
};

template <bool KeepsLeast>
struct AtomicExtreme {
  template <class T>
  SW_HD void operator()(T* extreme, T value) const {
    if constexpr (std::is_unsigned_v<T> && KeepsLeast) {
      atomic_min(extreme, value);
    } else if constexpr (std::is_unsigned_v<T>) {
      atomic_max(extreme, value);
    } else {
      auto* word = reinterpret_cast<BitsOf<T>*>(extreme);
      for (BitsOf<T> seen = peek(word); replaces(value, bits_as<T>(seen));) {
        const BitsOf<T> before = compare_and_swap(word, seen, bits_as<BitsOf<T>>(value));
        if (before == seen) return;
        seen = before;
      }
    }
  }

  template <class T>
  SW_HD static bool replaces(T value, T held) {
    return KeepsLeast ? ordered_bits(value) < ordered_bits(held) : ordered_bits(held) < ordered_bits(value);
  }
};

using AtomicMin = AtomicExtreme<true>;
using AtomicMax = AtomicExtreme<false>;

/// For for_each: combines value i into totals[places[i]].
template <class T, class Combine>
struct CombineAt {
  const T* values;
  const u32* places;
  T* totals;
  Combine combine;

  SW_HD void operator()(i64 index) const { combine(totals + places[index], values[index]); }
};

}  // namespace shardwork
