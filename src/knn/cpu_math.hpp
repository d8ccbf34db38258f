// The CPU's inner loops: with AVX-512 VNNI, with AVX2, and plain for any other processor. All give the
// distances of rules.hpp.
#pragma once

#include <algorithm>
#include <cstring>

#include "device/cpu_threads.hpp"
#include "knn/kernels.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace shardwork::knn {

inline constexpr int tile_queries = 16;
inline constexpr int tile_rows = 4;

/// The next few codes of each query, in the form that a Math multiplies.
struct alignas(64) CodeWords {
  u32 words[tile_queries];
};

struct alignas(32) TileFilters {
  float per_bias[tile_queries];
  float per_error[tile_queries];
  float constant[tile_queries];

  void set(int query, Filter filter) {
    per_bias[query] = filter.per_bias;
    per_error[query] = filter.per_error;
    constant[query] = filter.constant;
  }
};

/// tile_rows rows, as a Math has prepared them.
struct TileRows {
  const u8* words;
  int row_bytes;
  int steps;  ///< words in use, of each row
  const Summary* summaries;
  i32 first_sums[tile_rows];

  i32 word(int row, int step) const {
    i32 codes = 0;
    std::memcpy(&codes, words + (row * row_bytes) + (4 * step), sizeof codes);
    return codes;
  }
};

/// Codes widened to 16 bits.
struct PairsOfCodes {
  static constexpr int codes_per_word = 2;

  static void prepare_query(const i8* codes, int stride, std::int16_t* words) {
    std::copy_n(codes, stride, words);
  }

  static TileRows prepare_rows(Shape shape, const i8* codes, const Summary* summaries,
                               std::int16_t* scratch) {
    std::copy_n(codes, tile_rows * shape.code_stride(), scratch);
    return {
        reinterpret_cast<const u8*>(scratch), 2 * shape.code_stride(), (shape.length + 1) / 2, summaries, {}};
  }
};

struct PlainMath : PairsOfCodes {
  static float distance(Shape shape, const float* a, const float* b) { return distance_between(shape, a, b); }

  static i32 code_dot(const i8* a, const i8* b, int length) {
    i32 dot = 0;
    for (int column = 0; column < length; ++column) dot += a[column] * b[column];
    return dot;
  }

  /// Bit tile_queries * row + query says that the pair passes.
  static u64 passing(const CodeWords* queries, const TileFilters& filters, const TileRows& rows) {
    u64 passed = 0;
    for (int row = 0; row < tile_rows; ++row) {
      i32 dots[tile_queries] = {};
      for (int pair = 0; pair < rows.steps; ++pair) {
        const i32 other = rows.word(row, pair);
        for (int query = 0; query < tile_queries; ++query) {
          const auto own = static_cast<i32>(queries[pair].words[query]);
          dots[query] += (static_cast<std::int16_t>(own) * static_cast<std::int16_t>(other)) +
                         ((own >> 16) * (other >> 16));
        }
      }
      for (int query = 0; query < tile_queries; ++query) {
        const Filter filter{filters.per_bias[query], filters.per_error[query], filters.constant[query]};
        if (filter.margin(dots[query], rows.summaries[row]) >= 0)
          passed |= u64{1} << ((tile_queries * row) + query);
      }
    }
    return passed;
  }
};

#ifdef __x86_64__
#define SW_AVX2 __attribute__((target("avx2,fma")))

struct Avx2Math : PairsOfCodes {
  template <bool IsDot>
  SW_AVX2 static __m256 add_terms(__m256 sum, const float* a, const float* b) {
    const __m256 left = _mm256_loadu_ps(a);
    const __m256 right = _mm256_loadu_ps(b);
    const __m256 difference = _mm256_sub_ps(left, right);
    return IsDot ? _mm256_fmadd_ps(left, right, sum) : _mm256_fmadd_ps(difference, difference, sum);
  }

  template <bool IsDot>
  SW_AVX2 static float sum(const float* a, const float* b, int stride) {
    __m256 sums[4] = {};
    int first = 0;
    for (; first + sum_lanes <= stride; first += sum_lanes) {
      for (int part = 0; part < 4; ++part)
        sums[part] = add_terms<IsDot>(sums[part], a + first + (8 * part), b + first + (8 * part));
    }
    for (int part = 0; part < 3; ++part) {
      const int at = first + (8 * part);
      if (at < stride) sums[part] = add_terms<IsDot>(sums[part], a + at, b + at);
    }
    const __m256 fours = _mm256_hadd_ps(_mm256_hadd_ps(sums[0], sums[1]), _mm256_hadd_ps(sums[2], sums[3]));
    const __m128 eights = _mm_add_ps(_mm256_castps256_ps128(fours), _mm256_extractf128_ps(fours, 1));
    const __m128 sixteens = _mm_hadd_ps(eights, eights);
    return _mm_cvtss_f32(_mm_hadd_ps(sixteens, sixteens));
  }

  SW_AVX2 static float distance(Shape shape, const float* a, const float* b) {
    return distance_from_sum(
        shape.metric, shape.is_dot() ? sum<true>(a, b, shape.stride()) : sum<false>(a, b, shape.stride()));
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

  SW_AVX2 static u64 passing(const CodeWords* queries, const TileFilters& filters, const TileRows& rows) {
    using Lanes = i32 __attribute__((vector_size(32)));  // GCC keeps these in registers, and __m256i sums not
    Lanes dots[tile_rows][2] = {};
    for (int pair = 0; pair < rows.steps; ++pair) {
      const auto* own = reinterpret_cast<const __m256i*>(queries + pair);
#pragma GCC unroll 4
      for (int row = 0; row < tile_rows; ++row) {
        const __m256i other = _mm256_set1_epi32(rows.word(row, pair));
        dots[row][0] += reinterpret_cast<Lanes>(_mm256_madd_epi16(own[0], other));
        dots[row][1] += reinterpret_cast<Lanes>(_mm256_madd_epi16(own[1], other));
      }
    }
    u64 failed = 0;
#pragma GCC unroll 8
    for (int part = 0; part < 2 * tile_rows; ++part) {
      const Summary& other = rows.summaries[part / 2];
      const int first = 8 * (part % 2);
      __m256 margin = _mm256_load_ps(filters.constant + first);
      margin =
          _mm256_fmadd_ps(_mm256_set1_ps(other.error), _mm256_load_ps(filters.per_error + first), margin);
      margin = _mm256_fmadd_ps(_mm256_set1_ps(other.bias), _mm256_load_ps(filters.per_bias + first), margin);
      margin = _mm256_fmadd_ps(_mm256_cvtepi32_ps(reinterpret_cast<__m256i>(dots[part / 2][part % 2])),
                               _mm256_set1_ps(other.scale), margin);
      failed |= static_cast<u64>(_mm256_movemask_ps(margin)) << (8 * part);
    }
    return ~failed;
  }
};

#define SW_VNNI __attribute__((target("avx2,fma,avx512f,avx512dq,avx512vnni")))

/// The instruction takes one side unsigned, so queries have 128 added, and a row's sums start that much
/// lower.
struct VnniMath : Avx2Math {
  static constexpr int codes_per_word = 4;

  static void prepare_query(const i8* codes, int stride, std::int16_t* words) {
    for (int column = 0; column < stride; ++column)
      reinterpret_cast<u8*>(words)[column] = static_cast<u8>(codes[column] + 128);
  }

  SW_VNNI static TileRows prepare_rows(Shape shape, const i8* codes, const Summary* summaries,
                                       std::int16_t* /*scratch*/) {
    const int stride = shape.code_stride();
    TileRows rows{reinterpret_cast<const u8*>(codes), stride, (shape.length + 7) / 8 * 2, summaries, {}};
    for (int row = 0; row < tile_rows; ++row) {
      __m512i sums = _mm512_setzero_si512();
      for (int column = 0; column < stride; column += 64)
        sums = _mm512_dpbusd_epi32(sums, _mm512_set1_epi8(-128),
                                   _mm512_loadu_si512(codes + (row * stride) + column));
      alignas(64) i32 parts[16];
      _mm512_store_si512(parts, sums);
      for (const i32 part : parts) rows.first_sums[row] -= part;
    }
    return rows;
  }

  SW_VNNI static u64 passing(const CodeWords* queries, const TileFilters& filters, const TileRows& rows) {
    using Lanes = i32 __attribute__((vector_size(64)));
    Lanes dots[2][tile_rows] = {};  // two sets, since a sum is slow to come back
    for (int step = 0; step < rows.steps; step += 2) {
#pragma GCC unroll 8
      for (int part = 0; part < 2 * tile_rows; ++part) {
        const int set = part / tile_rows;
        Lanes& sum = dots[set][part % tile_rows];
        sum = reinterpret_cast<Lanes>(
            _mm512_dpbusd_epi32(reinterpret_cast<__m512i>(sum), _mm512_load_si512(queries + step + set),
                                _mm512_set1_epi32(rows.word(part % tile_rows, step + set))));
      }
    }
    u64 failed = 0;
#pragma GCC unroll 4
    for (int row = 0; row < tile_rows; ++row) {
      const Summary& other = rows.summaries[row];
      __m512 margin = _mm512_loadu_ps(filters.constant);
      margin = _mm512_fmadd_ps(_mm512_set1_ps(other.error), _mm512_loadu_ps(filters.per_error), margin);
      margin = _mm512_fmadd_ps(_mm512_set1_ps(other.bias), _mm512_loadu_ps(filters.per_bias), margin);
      margin =
          _mm512_fmadd_ps(__builtin_convertvector(dots[0][row] + dots[1][row] + rows.first_sums[row], __m512),
                          _mm512_set1_ps(other.scale), margin);
      failed |= u64{_mm512_movepi32_mask(_mm512_castps_si512(margin))} << (tile_queries * row);
    }
    return ~failed;
  }
};

inline bool has_vnni() {
  return has_avx2() && __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512dq");
}
#else
using Avx2Math = PlainMath;
using VnniMath = PlainMath;
inline bool has_vnni() { return false; }
#endif

}  // namespace shardwork::knn
