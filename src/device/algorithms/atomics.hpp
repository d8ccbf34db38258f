// Relaxed atomics for host and device. Only updates that commute are offered, and ways to claim a word.
#pragma once

#include <type_traits>

#include "device/portable.hpp"

namespace shardwork {

#ifdef __CUDA_ARCH__
template <class T>
__device__ auto* cuda_word(T* address) {
  return reinterpret_cast<std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>*>(address);
}
#endif

/// A value that the word has held. On the GPU it may come from a stale cache line.
template <class T>
SW_HD T peek(const T* address) {
#ifdef __CUDA_ARCH__
  return *address;
#else
  return __atomic_load_n(address, __ATOMIC_RELAXED);
#endif
}

SW_HD inline WordPair peek(const WordPair* pair) {
#ifdef __CUDA_ARCH__
  const ulonglong2 both = *reinterpret_cast<const ulonglong2*>(pair);
  return {both.x, both.y};
#else
  return {peek(&pair->first), peek(&pair->second)};
#endif
}

/// The word's current value.
template <class T>
SW_HD T atomic_load(const T* address) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile T*>(address);
#else
  return peek(address);
#endif
}

/// Returns the value before.
template <class T>
SW_HD T atomic_add(T* address, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  return static_cast<T>(atomicAdd(cuda_word(address), value));
#else
  return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
#endif
}

/// Returns the value before.
template <class T>
SW_HD T atomic_or(T* address, std::type_identity_t<T> bits) {
#ifdef __CUDA_ARCH__
  return static_cast<T>(atomicOr(cuda_word(address), bits));
#else
  return __atomic_fetch_or(address, bits, __ATOMIC_RELAXED);
#endif
}

template <class T>
SW_HD void atomic_max(T* address, std::type_identity_t<T> value) {
  static_assert(std::is_unsigned_v<T>);
  T seen = peek(address);
#ifdef __CUDA_ARCH__
  if (seen < value) atomicMax(cuda_word(address), value);
#else
  while (seen < value &&
         !__atomic_compare_exchange_n(address, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

template <class T>
SW_HD void atomic_min(T* address, std::type_identity_t<T> value) {
  static_assert(std::is_unsigned_v<T>);
  T seen = peek(address);
#ifdef __CUDA_ARCH__
  if (value < seen) atomicMin(cuda_word(address), value);
#else
  while (value < seen &&
         !__atomic_compare_exchange_n(address, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

/// For the one writer of a word that others wait on.
template <class T>
SW_HD void atomic_store(T* address, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  *static_cast<volatile T*>(address) = value;
#else
  __atomic_store_n(address, value, __ATOMIC_RELAXED);
#endif
}

/// Returns the value before.
template <class T>
SW_HD T atomic_exchange(T* address, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  return static_cast<T>(atomicExch(cuda_word(address), value));
#else
  return __atomic_exchange_n(address, value, __ATOMIC_RELAXED);
#endif
}

/// Stores `value` if the word is 0. Returns the value before, so 0 to the one caller that stored.
template <class T>
SW_HD T claim_if_zero(T* address, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  return static_cast<T>(atomicCAS(cuda_word(address), 0, value));
#else
  T before = 0;
  __atomic_compare_exchange_n(address, &before, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return before;
#endif
}

}  // namespace shardwork
