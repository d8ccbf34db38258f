// The CPU's inner loops: with AVX-512 VNNI, with AVX2, and plain for any other processor. All give the
// sums of distance.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "device/cpu/threads.hpp"
#include "knn/kernels/kernels.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace shardwork::knn {

inline constexpr int tile_queries = 4;
inline constexpr int tile_rows = 16;
/// A step multiplies four codes, and a span is 64 codes.
inline constexpr int span_steps = 16;

/// A word for each row of a tile.
struct alignas(64) Line {
  u32 words[tile_rows];
};

/// A tile's rows are a line each of scales, biases and errors; then for each span a line of first sums, and
/// one of codes for each step.
inline constexpr int summary_lines = 3;

struct TileQueries {
  const u8* codes;  ///< plus the Math's offset
  int stride;
  int steps;
  std::array<Filter, tile_queries> filters;

  i32 word(int query, int step) const {
    i32 four = 0;
    std::memcpy(&four, codes + (query * stride) + (4 * step), sizeof four);
    return four;
  }
};

struct alignas(64) Margins {
  float of[tile_queries][tile_rows];
};

/// The instructions take one side unsigned, so queries have `offset` added, and a span's sums start that much
/// lower. `passing` returns bit tile_rows * query + row for each pair that passes.
struct PlainMath : PlainSums {
  static constexpr int offset = 128;

  static i32 code_dot(const i8* a, const i8* b, int length) {
    i32 dot = 0;
    for (int column = 0; column < length; ++column) dot += a[column] * b[column];
    return dot;
  }

  /// From the sums of a row's codes in the low and the high halves of a span's words.
  static u32 first_sum(i32 low, i32 high) { return static_cast<u32>(-offset * (low + high)); }

  static u64 passing(const TileQueries& queries, const Line* lines, Margins& margins) {
    u64 passed = 0;
    for (int query = 0; query < tile_queries; ++query) {
      i32 dots[tile_rows] = {};
      const Line* line = lines + summary_lines;
      for (int step = 0; step < queries.steps; ++step, ++line) {
        if (step % span_steps == 0) {
          for (int row = 0; row < tile_rows; ++row) dots[row] += static_cast<i32>(line->words[row]);
          ++line;
        }
        for (int code = 0; code < 4; ++code) {
          const i32 own = queries.codes[(query * queries.stride) + (4 * step) + code];
          for (int row = 0; row < tile_rows; ++row)
            dots[row] += own * static_cast<i8>(line->words[row] >> (8 * code));
        }
      }
      for (int row = 0; row < tile_rows; ++row) {
        const auto figure = [&](int number) { return bits_as<float>(lines[number].words[row]); };
        margins.of[query][row] =
            queries.filters[query].margin(dots[row], {figure(0), figure(1), figure(2), 0});
        if (margins.of[query][row] >= 0) passed |= u64{1} << ((tile_rows * query) + row);
      }
    }
    return passed;
  }
};

/// AVX2 adds up half a span in 16 bits, which is twice as fast as widening each product. That is exact for
/// codes within 90, whose halves of a span are no longer than 181: by Cauchy-Schwarz, as 181^2 < 2^15.
/// Rounding lengthens one by less than 3.
inline constexpr int largest_narrow_code = 90;
inline constexpr float longest_half_span = 178;

#ifdef __x86_64__
#define SW_AVX2 __attribute__((target("avx2,fma")))

struct Avx2Math {
  static constexpr int offset = largest_narrow_code;

  template <Term Kind>
  SW_AVX2 static __m256 add_terms(__m256 sum, const float* a, const float* b) {
    const __m256 left = _mm256_loadu_ps(a);
    const __m256 right = _mm256_loadu_ps(b);
    const __m256 difference = _mm256_sub_ps(left, right);
    if constexpr (Kind == Term::magnitude)
      return _mm256_add_ps(sum, _mm256_andnot_ps(_mm256_set1_ps(-0.0F), difference));
    if constexpr (Kind == Term::mismatch)
      return _mm256_add_ps(sum, _mm256_and_ps(_mm256_cmp_ps(left, right, _CMP_NEQ_OQ), _mm256_set1_ps(1)));
    return Kind == Term::product ? _mm256_fmadd_ps(left, right, sum)
                                 : _mm256_fmadd_ps(difference, difference, sum);
  }

  template <Term Kind>
  SW_AVX2 static float sum(const float* a, const float* b, int stride) {
    __m256 sums[4] = {};
    int first = 0;
    for (; first + sum_lanes <= stride; first += sum_lanes) {
      for (int part = 0; part < 4; ++part)
        sums[part] = add_terms<Kind>(sums[part], a + first + (8 * part), b + first + (8 * part));
    }
    for (int part = 0; part < 3; ++part) {
      const int at = first + (8 * part);
      if (at < stride) sums[part] = add_terms<Kind>(sums[part], a + at, b + at);
    }
    const __m256 fours = _mm256_hadd_ps(_mm256_hadd_ps(sums[0], sums[1]), _mm256_hadd_ps(sums[2], sums[3]));
    const __m128 eights = _mm_add_ps(_mm256_castps256_ps128(fours), _mm256_extractf128_ps(fours, 1));
    const __m128 sixteens = _mm_hadd_ps(eights, eights);
    return _mm_cvtss_f32(_mm_hadd_ps(sixteens, sixteens));
  }

  SW_AVX2 static i32 code_dot(const i8* a, const i8* b, int length) {
    __m256i dots = _mm256_setzero_si256();
    for (int column = 0; column < length; column += 32) {
      const __m256i left = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(a + column));
      const __m256i right = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(b + column));
      // Codes are within 127, so two products do not saturate.
      const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(left), _mm256_sign_epi8(right, left));
      dots = _mm256_add_epi32(dots, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    }
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(dots), _mm256_extracti128_si256(dots, 1));
    half = _mm_add_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
  }

  static u32 first_sum(i32 low, i32 high) {
    return static_cast<u16>(-offset * low) | (static_cast<u32>(-offset * high) << 16);
  }

  SW_AVX2 static u64 passing(const TileQueries& queries, const Line* lines, Margins& margins) {
    using Halves =
        u16 __attribute__((vector_size(32)));  // GCC keeps these in registers, and __m256i sums not
    constexpr int parts = 2 * tile_queries;
    __m256i dots[parts] = {};
    const auto* line = reinterpret_cast<const __m256i*>(lines + summary_lines);
    for (int step = 0; step < queries.steps;) {
      Halves sums[parts];
#pragma GCC unroll 8
      for (int part = 0; part < parts; ++part) sums[part] = reinterpret_cast<Halves>(line[part % 2]);
      line += 2;
      const int end = lesser(step + span_steps, queries.steps);
#pragma GCC unroll 4
      for (; step < end; ++step, line += 2) {
#pragma GCC unroll 8
        for (int part = 0; part < parts; ++part) {
          sums[part] += reinterpret_cast<Halves>(
              _mm256_maddubs_epi16(_mm256_set1_epi32(queries.word(part / 2, step)), line[part % 2]));
        }
      }
#pragma GCC unroll 8
      for (int part = 0; part < parts; ++part)
        dots[part] = _mm256_add_epi32(
            dots[part], _mm256_madd_epi16(reinterpret_cast<__m256i>(sums[part]), _mm256_set1_epi16(1)));
    }
    u64 failed = 0;
#pragma GCC unroll 8
    for (int part = 0; part < parts; ++part) {
      const Filter& filter = queries.filters[part / 2];
      const auto* figures = reinterpret_cast<const __m256*>(lines) + (part % 2);
      __m256 margin =
          _mm256_fmadd_ps(figures[4], _mm256_set1_ps(filter.per_error), _mm256_set1_ps(filter.constant));
      margin = _mm256_fmadd_ps(figures[2], _mm256_set1_ps(filter.per_bias), margin);
      margin = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots[part]), figures[0], margin);
      _mm256_store_ps(margins.of[part / 2] + (8 * (part % 2)), margin);
      failed |= static_cast<u64>(_mm256_movemask_ps(margin)) << (8 * part);
    }
    return ~failed;
  }
};

#define SW_VNNI __attribute__((target("avx2,fma,avx512f,avx512dq,avx512vnni")))

struct VnniMath : Avx2Math {
  static constexpr int offset = PlainMath::offset;

  static u32 first_sum(i32 low, i32 high) { return PlainMath::first_sum(low, high); }

  SW_VNNI static u64 passing(const TileQueries& queries, const Line* lines, Margins& margins) {
    using Lanes = i32 __attribute__((vector_size(64)));
    Lanes dots[2][tile_queries] = {};  // two sets, since a sum is slow to come back
    Lanes first_sums = {};
    const auto* line = reinterpret_cast<const __m512i*>(lines + summary_lines);
    for (int step = 0; step < queries.steps;) {
      first_sums += reinterpret_cast<Lanes>(*line++);
      for (const int end = lesser(step + span_steps, queries.steps); step < end; step += 2, line += 2) {
#pragma GCC unroll 8
        for (int part = 0; part < 2 * tile_queries; ++part) {
          const int set = part / tile_queries;
          Lanes& sum = dots[set][part % tile_queries];
          sum = reinterpret_cast<Lanes>(_mm512_dpbusd_epi32(
              reinterpret_cast<__m512i>(sum),
              _mm512_set1_epi32(queries.word(part % tile_queries, step + set)), line[set]));
        }
      }
    }
    u64 failed = 0;
    const auto* figures = reinterpret_cast<const __m512*>(lines);
#pragma GCC unroll 4
    for (int query = 0; query < tile_queries; ++query) {
      const Filter& filter = queries.filters[query];
      __m512 margin =
          _mm512_fmadd_ps(figures[2], _mm512_set1_ps(filter.per_error), _mm512_set1_ps(filter.constant));
      margin = _mm512_fmadd_ps(figures[1], _mm512_set1_ps(filter.per_bias), margin);
      margin = _mm512_fmadd_ps(__builtin_convertvector(dots[0][query] + dots[1][query] + first_sums, __m512),
                               figures[0], margin);
      _mm512_store_ps(margins.of[query], margin);
      failed |= u64{_mm512_movepi32_mask(_mm512_castps_si512(margin))} << (tile_rows * query);
    }
    return ~failed;
  }
};

inline bool has_vnni() {
  return has_avx2() && __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512dq");
}
#else
#define SW_AVX2
using Avx2Math = PlainMath;
using VnniMath = PlainMath;
inline bool has_vnni() { return false; }
#endif

inline bool has_narrow_codes() { return has_avx2() && !has_vnni(); }

/// Calls use(Math{}) with the best that this processor has.
template <class Use>
void with_math(const Use& use) {
  if (has_vnni()) return use(VnniMath{});
  has_avx2() ? use(Avx2Math{}) : use(PlainMath{});
}

/// centred_column for each column of the stride.
inline void centre_row(const Shape shape, const float* values, const double* centre, float* centred) {
  const float weight = shape.is_zero_vector(values) ? 0 : 1;
  const auto centre_all = [&](const auto& residual_at) {
#pragma omp simd
    for (int column = 0; column < shape.stride(); ++column)
      centred[column] = centred_value(shape, weight * values[column], residual_at(column), centre[column]);
  };
  // Apart, both loops vectorise.
  if (shape.has_residuals) {
    centre_all([&](int column) { return shape.residuals(values)[column]; });
  } else {
    centre_all([](int /*column*/) { return 0.0; });
  }
}

/// checked_distance, kept out of the hot loops.
float checked_distance_on_cpu(const Shape& shape, float sum, const float* a, const float* b);

/// The row is counted from the block's first.
template <class Math>
float distance_of_pair(const Pairing& pairing, i64 query, i64 row) {
  const Shape& shape = pairing.shape;
  const float* own = pairing.queries.values + (query * shape.pitch());
  const float* other = pairing.block.values + (row * shape.pitch());
  const float sum = sum_for<Math>(shape, own, other);
  return shape.needs_checks() ? checked_distance_on_cpu(shape, sum, own, other)
                              : distance_from_sum(shape.metric, sum);
}

/// The key of such a row; no_key for the query itself, and for a row without a number.
template <class Math>
Key measure(const Pairing& pairing, i64 query, i64 row) {
  const u32 number = pairing.block.number_of(row);
  if (number == pairing.self_of(query)) return no_key;
  return key_of(distance_of_pair<Math>(pairing, query, row), number);
}

}  // namespace shardwork::knn
