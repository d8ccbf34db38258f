// Lanes in an AVX2 register. Only a file that is compiled for AVX2 and FMA may include this.
#pragma once

#include <immintrin.h>

#include "flow/stepping/lanes.hpp"

namespace shardwork::flow {

template <class T>
struct Avx2Lanes {
  using Scalar = T;
  static constexpr int width = 32 / sizeof(T);
  static constexpr bool is_single = sizeof(T) == 4;
  using Register [[gnu::vector_size(32)]] = T;
  using Bits [[gnu::vector_size(32)]] = std::conditional_t<is_single, i32, i64>;

  struct Mask {
    Bits bits;

    SW_INLINE friend Mask operator&(Mask a, Mask b) { return {a.bits & b.bits}; }
    SW_INLINE friend Mask operator|(Mask a, Mask b) { return {a.bits | b.bits}; }
    SW_INLINE friend Mask operator!(Mask a) { return {~a.bits}; }
    SW_INLINE friend bool any(Mask a) { return _mm256_movemask_ps(reinterpret_cast<__m256>(a.bits)) != 0; }
  };

  Register lanes;

  Avx2Lanes() = default;
  SW_INLINE Avx2Lanes(T value) : lanes(value - Register{}) {}
  SW_INLINE static Avx2Lanes from(Register lanes) {
    Avx2Lanes made;
    made.lanes = lanes;
    return made;
  }
  template <class Make>
  SW_INLINE static Avx2Lanes of(const Make& make) {
    T values[width];
    for (int lane = 0; lane < width; ++lane) values[lane] = make(lane);
    return load(values);
  }
  SW_INLINE T operator[](int lane) const { return lanes[lane]; }

  SW_INLINE static Avx2Lanes load(const T* values) {
    Register lanes;
    memcpy(&lanes, values, sizeof lanes);
    return from(lanes);
  }
  SW_INLINE static Avx2Lanes load_unaligned(const T* values) { return load(values); }
  SW_INLINE void store(T* to, Mask mask) const {
    if (any(!mask)) {
      _mm256_maskstore_ps(reinterpret_cast<float*>(to), reinterpret_cast<__m256i>(mask.bits),
                          reinterpret_cast<__m256>(lanes));
    } else {
      memcpy(to, &lanes, sizeof lanes);
    }
  }
  SW_INLINE Avx2Lanes after(Avx2Lanes before) const {
    const auto own = reinterpret_cast<__m256i>(lanes);
    const __m256i straddling = _mm256_permute2x128_si256(reinterpret_cast<__m256i>(before.lanes), own, 0x21);
    return from(reinterpret_cast<Register>(_mm256_alignr_epi8(own, straddling, 16 - sizeof(T))));
  }

  SW_INLINE friend Avx2Lanes operator+(Avx2Lanes a, Avx2Lanes b) { return from(a.lanes + b.lanes); }
  SW_INLINE friend Avx2Lanes operator-(Avx2Lanes a, Avx2Lanes b) { return from(a.lanes - b.lanes); }
  SW_INLINE friend Avx2Lanes operator*(Avx2Lanes a, Avx2Lanes b) { return from(a.lanes * b.lanes); }
  SW_INLINE friend Avx2Lanes operator-(Avx2Lanes a) { return from(-a.lanes); }
  SW_INLINE friend Mask operator<(Avx2Lanes a, Avx2Lanes b) { return {a.lanes < b.lanes}; }
  SW_INLINE friend Mask operator<=(Avx2Lanes a, Avx2Lanes b) { return {a.lanes <= b.lanes}; }
  SW_INLINE friend Avx2Lanes select(Mask mask, Avx2Lanes a, Avx2Lanes b) {
    return from_bits((mask.bits & a.bits()) | (~mask.bits & b.bits()));
  }
  SW_INLINE friend Avx2Lanes magnitude(Avx2Lanes a) { return from_bits(a.bits() & ~sign_bit()); }
  SW_INLINE friend Avx2Lanes with_sign(Avx2Lanes a, Avx2Lanes sign) {
    return from_bits((a.bits() & ~sign_bit()) | (sign.bits() & sign_bit()));
  }
  SW_INLINE friend Avx2Lanes fused(Avx2Lanes a, Avx2Lanes b, Avx2Lanes c) {
    if constexpr (is_single)
      return from(_mm256_fmadd_ps(a.lanes, b.lanes, c.lanes));
    else
      return from(_mm256_fmadd_pd(a.lanes, b.lanes, c.lanes));
  }
  SW_INLINE friend Avx2Lanes larger(Avx2Lanes a, Avx2Lanes b) {
    if constexpr (is_single)
      return from(_mm256_max_ps(a.lanes, b.lanes));
    else
      return from(_mm256_max_pd(a.lanes, b.lanes));
  }
  SW_INLINE friend Avx2Lanes smaller(Avx2Lanes a, Avx2Lanes b) {
    if constexpr (is_single)
      return from(_mm256_min_ps(a.lanes, b.lanes));
    else
      return from(_mm256_min_pd(a.lanes, b.lanes));
  }
  SW_INLINE friend Avx2Lanes reciprocal(Avx2Lanes a) { return from(1 / larger(a, least_divisor<T>).lanes); }
  SW_INLINE friend Avx2Lanes root(Avx2Lanes a) {
    if constexpr (is_single)
      return from(_mm256_sqrt_ps(larger(a, least_square<T>).lanes));
    else
      return from(_mm256_sqrt_pd(larger(a, least_square<T>).lanes));
  }

  SW_INLINE Bits bits() const { return reinterpret_cast<Bits>(lanes); }
  SW_INLINE static Avx2Lanes from_bits(Bits bits) { return from(reinterpret_cast<Register>(bits)); }
  SW_INLINE static Bits sign_bit() { return Avx2Lanes(T{-0.0}).bits(); }
};

}  // namespace shardwork::flow
