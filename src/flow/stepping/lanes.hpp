// The numbers that schemes are written in: a few adjacent columns at once, with no branches.
// Every operation is correctly rounded, so every kind of lanes gives the same bits. `larger` and `smaller`
// differ between devices on NaN and on zeros of opposite sign, so schemes give them neither, except as
// larger(x, 0).
#pragma once

#include <cmath>
#include <type_traits>

#include "device/portable.hpp"

#ifdef __CUDACC__
#define SW_INLINE __host__ __device__ __forceinline__
#else
#define SW_INLINE inline __attribute__((always_inline))
#endif

namespace shardwork::flow {

// `reciprocal` and `root` raise their argument to these. That keeps dry cells finite, and spares the GPU the
// branch for subnormals. A valid state stays below `huge`.
template <class T>
inline constexpr T least_divisor = sizeof(T) == 4 ? 0x1p-125 : 0x1p-1000;
template <class T>
inline constexpr T least_square = sizeof(T) == 4 ? 0x1p-100 : 0x1p-900;
template <class T>
inline constexpr T huge = sizeof(T) == 4 ? 0x1p100 : 0x1p900;

namespace scalar {

template <class T>
SW_INLINE T larger(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) return fmaxf(a, b);
#endif
  return a > b ? a : b;
}

template <class T>
SW_INLINE T smaller(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) return fminf(a, b);
#endif
  return a < b ? a : b;
}

// One correction makes the GPU's estimates exact. A test tries every float.
template <class T>
SW_INLINE T reciprocal(T value) {
  value = larger(value, least_divisor<T>);
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    float estimate = 0;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(value));
    return fmaf(estimate, fmaf(-value, estimate, 1), estimate);
  }
#endif
  return 1 / value;
}

template <class T>
SW_INLINE T root(T value) {
  value = larger(value, least_square<T>);
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    float inverse = 0;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value));
    const float estimate = value * inverse;
    return fmaf(fmaf(-estimate, estimate, value), 0.5F * inverse, estimate);
  }
#endif
  return std::sqrt(value);
}

/// Within 4% of value^(-1/3), from a third of the exponent.
template <class T>
SW_INLINE T guess_inverse_cube_root(T value) {
  return bits_as<float>(0x54a21d2aU - (bits_as<u32>(static_cast<float>(value)) / 3));
}

}  // namespace scalar

template <int Width>
struct LaneMask {
  bool lanes[Width];

  template <class Test>
  SW_INLINE static LaneMask where(const Test& test) {
    LaneMask mask;
    for (int lane = 0; lane < Width; ++lane) mask.lanes[lane] = test(lane);
    return mask;
  }
  SW_INLINE friend LaneMask operator&(LaneMask a, LaneMask b) {
    return where([&](int i) { return a.lanes[i] && b.lanes[i]; });
  }
  SW_INLINE friend LaneMask operator|(LaneMask a, LaneMask b) {
    return where([&](int i) { return a.lanes[i] || b.lanes[i]; });
  }
  SW_INLINE friend LaneMask operator!(LaneMask a) {
    return where([&](int i) { return !a.lanes[i]; });
  }
  SW_INLINE friend bool any(LaneMask a) {
    bool found = false;
    for (const bool lane : a.lanes) found = found || lane;
    return found;
  }
};

template <class T, int Width = 1>
struct alignas(Width * sizeof(T)) Lanes {
  using Scalar = T;
  using Mask = LaneMask<Width>;
  static constexpr int width = Width;
  T lanes[Width];

  Lanes() = default;
  SW_INLINE Lanes(T value) {
    for (T& lane : lanes) lane = value;
  }
  template <class Make>
  SW_INLINE static Lanes of(const Make& make) {
    Lanes made;
    for (int lane = 0; lane < Width; ++lane) made.lanes[lane] = make(lane);
    return made;
  }
  SW_INLINE T operator[](int lane) const { return lanes[lane]; }

  SW_INLINE static Lanes load(const T* from) { return *reinterpret_cast<const Lanes*>(from); }
  SW_INLINE static Lanes load_unaligned(const T* from) {
    return of([&](int i) { return from[i]; });
  }
  SW_INLINE void store(T* to, Mask mask) const {
    if (!any(!mask)) {
      *reinterpret_cast<Lanes*>(to) = *this;
      return;
    }
    for (int lane = 0; lane < Width; ++lane) {
      if (mask.lanes[lane]) to[lane] = lanes[lane];
    }
  }
  /// Each lane gets the one before it, and the first the last of `before`.
  SW_INLINE Lanes after(Lanes before) const {
    return of([&](int i) { return i == 0 ? before[Width - 1] : lanes[i - 1]; });
  }

  SW_INLINE friend Lanes operator+(Lanes a, Lanes b) {
    return of([&](int i) { return a[i] + b[i]; });
  }
  SW_INLINE friend Lanes operator-(Lanes a, Lanes b) {
    return of([&](int i) { return a[i] - b[i]; });
  }
  SW_INLINE friend Lanes operator*(Lanes a, Lanes b) {
    return of([&](int i) { return a[i] * b[i]; });
  }
  SW_INLINE friend Lanes operator-(Lanes a) {
    return of([&](int i) { return -a[i]; });
  }
  SW_INLINE friend Mask operator<(Lanes a, Lanes b) {
    return Mask::where([&](int i) { return a[i] < b[i]; });
  }
  SW_INLINE friend Mask operator<=(Lanes a, Lanes b) {
    return Mask::where([&](int i) { return a[i] <= b[i]; });
  }
  SW_INLINE friend Lanes select(Mask mask, Lanes a, Lanes b) {
    return of([&](int i) { return mask.lanes[i] ? a[i] : b[i]; });
  }
  /// a b + c, rounded once.
  SW_INLINE friend Lanes fused(Lanes a, Lanes b, Lanes c) {
    return of([&](int i) { return std::fma(a[i], b[i], c[i]); });
  }
  SW_INLINE friend Lanes magnitude(Lanes a) {
    return of([&](int i) { return std::fabs(a[i]); });
  }
  SW_INLINE friend Lanes with_sign(Lanes a, Lanes sign) {
    return of([&](int i) { return std::copysign(a[i], sign[i]); });
  }
  SW_INLINE friend Lanes larger(Lanes a, Lanes b) {
    return of([&](int i) { return scalar::larger(a[i], b[i]); });
  }
  SW_INLINE friend Lanes smaller(Lanes a, Lanes b) {
    return of([&](int i) { return scalar::smaller(a[i], b[i]); });
  }
  SW_INLINE friend Lanes reciprocal(Lanes a) {
    return of([&](int i) { return scalar::reciprocal(a[i]); });
  }
  SW_INLINE friend Lanes root(Lanes a) {
    return of([&](int i) { return scalar::root(a[i]); });
  }
};

/// value^(-1/3) by Newton's method, for a value in float32's normal range.
template <class R>
SW_INLINE R inverse_cube_root(R value) {
  using T = typename R::Scalar;
  R guess = R::of([&](int lane) { return scalar::guess_inverse_cube_root(value[lane]); });
  const R third = value * static_cast<T>(-1.0 / 3);
  for (int round = 0; round < (sizeof(T) == 4 ? 3 : 4); ++round)
    guess = guess * fused(third * guess, guess * guess, static_cast<T>(4.0 / 3));
  return guess;
}

/// The variables of a cell or a face.
template <class R, int Size>
struct Vec {
  R values[Size];

  template <class Make>
  SW_INLINE static Vec of(const Make& make) {
    Vec made;
    for (int index = 0; index < Size; ++index) made.values[index] = make(index);
    return made;
  }
  SW_INLINE R& operator[](int index) { return values[index]; }
  SW_INLINE const R& operator[](int index) const { return values[index]; }

  /// With x and y exchanged, which is all that tells a y sweep from an x sweep.
  SW_INLINE Vec turned() const {
    return of([&](int i) { return values[i == 1 ? 2 : i == 2 ? 1 : i]; });
  }

  SW_INLINE friend Vec operator+(const Vec& a, const Vec& b) {
    return of([&](int i) { return a[i] + b[i]; });
  }
  SW_INLINE friend Vec operator-(const Vec& a, const Vec& b) {
    return of([&](int i) { return a[i] - b[i]; });
  }
  SW_INLINE friend Vec operator*(R a, const Vec& b) {
    return of([&](int i) { return a * b[i]; });
  }
  SW_INLINE friend Vec fused(R a, const Vec& b, const Vec& c) {
    return of([&](int i) { return fused(a, b[i], c[i]); });
  }
  SW_INLINE friend Vec select(typename R::Mask mask, const Vec& a, const Vec& b) {
    return of([&](int i) { return select(mask, a[i], b[i]); });
  }
};

}  // namespace shardwork::flow
