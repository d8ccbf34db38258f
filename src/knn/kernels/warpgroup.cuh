// Hopper's asynchronous matrix product, which four warps issue together, and the copies that feed it.
#pragma once

#include "device/portable.hpp"

namespace shardwork::knn {

inline constexpr int warpgroup_threads = 128;

/// 128 codes of each of 128 rows, in shared memory. The 16-byte pieces of a row are swizzled as the tensor
/// cores expect, which keeps them off each other's banks.
struct alignas(1024) Panel {
  static constexpr int rows = 128;
  static constexpr int row_bytes = 128;
  static constexpr int pieces_per_row = row_bytes / 16;

  int4 pieces[rows][pieces_per_row];

  __device__ int4* piece(int row, int number) { return &pieces[row][number ^ (row % 8)]; }

  /// How the product names the part that starts at this row and byte.
  __device__ u64 descriptor(int row, int byte) const {
    constexpr u64 swizzles_128_bytes = u64{1} << 62;
    constexpr u64 strides = (u64{8 * row_bytes / 16} << 32) | (u64{1} << 16);
    const auto address = static_cast<u32>(__cvta_generic_to_shared(pieces[row])) + byte;
    return swizzles_128_bytes | strides | ((address & 0x3ffff) / 16);
  }
};

/// Starts to copy 16 bytes to shared memory; or zeros, without a look at `from`.
__device__ inline void start_copy(void* to, const void* from, bool is_present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(static_cast<u32>(__cvta_generic_to_shared(to))), "l"(from), "r"(is_present ? 16 : 0)
               : "memory");
}

__device__ inline void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all but the latest groups. After a barrier the tensor cores see what they copied.
template <int Latest>
__device__ void await_copy_groups() {
  asm volatile("cp.async.wait_group %0;" : : "n"(Latest) : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// The dot products of 64 queries with the 128 rows of a panel. Warp w has the queries from 16 w. Of those a
/// lane has lane / 4 and the eighth after it, with the rows 2 (lane % 4) and the next of every eight.
struct Dots {
  i32 values[Panel::rows / 8][2][2];  ///< by eight, query and row

  /// Starts to add the products of 32 columns, or to replace the values by them.
  __device__ void start_product(u64 queries, u64 rows, bool adds) {
#define SHARDWORK_EIGHT(n) \
  "+r"(values[n][0][0]), "+r"(values[n][0][1]), "+r"(values[n][1][0]), "+r"(values[n][1][1])
#define SHARDWORK_FOUR_EIGHTS(n) \
  SHARDWORK_EIGHT(n), SHARDWORK_EIGHT((n) + 1), SHARDWORK_EIGHT((n) + 2), SHARDWORK_EIGHT((n) + 3)
    asm volatile(
        "{ .reg .pred adds; setp.ne.b32 adds, %66, 0;\n"
        "wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 {"
        "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
        "%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,"
        "%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
        "}, %64, %65, adds; }"
        : SHARDWORK_FOUR_EIGHTS(0), SHARDWORK_FOUR_EIGHTS(4), SHARDWORK_FOUR_EIGHTS(8),
          SHARDWORK_FOUR_EIGHTS(12)
        : "l"(queries), "l"(rows), "r"(adds ? 1 : 0)
        : "memory");
#undef SHARDWORK_FOUR_EIGHTS
#undef SHARDWORK_EIGHT
  }

  /// Keeps the compiler from moving a use of the values past this point.
  __device__ void pin() {
#pragma unroll
    for (int index = 0; index < Panel::rows / 2; ++index)
      asm volatile("" : "+r"(values[index / 4][index / 2 % 2][index % 2])::"memory");
  }
};

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
__device__ inline void await_products() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

}  // namespace shardwork::knn
