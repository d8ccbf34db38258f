// Tiles of int8 dot products on tensor cores. A warp takes 32 entries, one a lane.
#pragma once

#include "device/cuda/warp.cuh"
#include "knn/kernels/kernels.hpp"

namespace shardwork::knn {

// The product of 16 x 32 by 32 x 8 codes. A lane holds four columns of each half of the 32.
__device__ inline void multiply_add(i32 (&sums)[4], i32 top0, i32 bottom0, i32 top1, i32 bottom1, i32 other0,
                                    i32 other1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(top0), "r"(bottom0), "r"(top1), "r"(bottom1), "r"(other0), "r"(other1));
#else
  const auto quarter = [](i32& left, i32& right, i32 own, i32 other) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+r"(left), "+r"(right)
        : "r"(own), "r"(other));
  };
  quarter(sums[0], sums[1], top0, other0);
  quarter(sums[0], sums[1], top1, other1);
  quarter(sums[2], sums[3], bottom0, other0);
  quarter(sums[2], sums[3], bottom1, other1);
#endif
}

/// A lane has a bit for two of every eight rows of a tile. These are the bits of its first `rows` rows.
template <int TileRows>
__device__ u32 present_bits(u32 rows) {
  const int left = greater(static_cast<int>(lesser<u32>(rows, TileRows)) - (2 * (lane_number() % 4)), 0);
  return static_cast<u32>((u64{1} << ((2 * (left / 8)) + lesser(left % 8, 2))) - 1);
}

/// Four adjacent lanes share their four queries, and each sees two of every eight rows of a tile. Any order
/// of the columns gives the same dot product, so a lane simply loads 16 adjacent codes. Queries' codes are
/// held in registers if they are `Held` times 64 long; with 0 they may have any length.
template <int Eighths, int Held>
class Tile {
 public:
  static constexpr int rows = 8 * Eighths;
  static constexpr int lane_bits = 2 * Eighths;

  __device__ Tile(const Pairing& pairing, u32 query) : pairing_(pairing) {
#pragma unroll
    for (int mate = 0; mate < 4; ++mate) {
      queries_[mate] = from_lane(query, lane_of(mate));
#pragma unroll
      for (int span = 0; span < Held; ++span) held_[span][mate] = load_query(mate, span);
    }
  }

  __device__ static int lane_of(int mate) { return (lane_number() & ~3) + mate; }
  /// The row of a bit of `passing`.
  __device__ static int row_of_bit(int bit) {
    return (8 * (bit % lane_bits / 2)) + (2 * (bit / lane_bits)) + (bit % 2);
  }

  __device__ void share(Filter own) {
#pragma unroll
    for (int mate = 0; mate < 4; ++mate) {
      const int lane = lane_of(mate);
      filters_[mate] = {from_lane(own.per_bias, lane), from_lane(own.per_error, lane),
                        from_lane(own.constant, lane)};
    }
  }

  /// Calls take(mate, bit, margin) for this lane's rows, the highest bit first.
  template <class Take>
  __device__ void for_margins(u32 first, const Take& take) const {
    const int lane = lane_number();
    const int4* others = reinterpret_cast<const int4*>(pairing_.block.codes) +
                         (i64{first + (lane / 4)} * pieces()) + (lane % 4);
    const auto* summaries =
        reinterpret_cast<const float4*>(pairing_.block.summaries) + first + (2 * (lane % 4));
    i32 dots[Eighths][2][4] = {};
    if constexpr (Held == 0) {
#pragma unroll 2
      for (int span = 0; span < pieces() / 4; ++span) {
        const int4 own[4] = {load_query(0, span), load_query(1, span), load_query(2, span),
                             load_query(3, span)};
#pragma unroll
        for (int eighth = 0; eighth < Eighths; ++eighth)
          add_span(dots[eighth], own, __ldg(others + (8 * eighth * pieces()) + (4 * span)));
      }
    }
#pragma unroll
    for (int eighth = Eighths - 1; eighth >= 0; --eighth) {
#pragma unroll
      for (int span = 0; span < Held; ++span)
        add_span(dots[eighth], held_[span], __ldg(others + (8 * eighth * pieces()) + (4 * span)));
#pragma unroll
      for (int odd = 1; odd >= 0; --odd) {
        const auto other = bits_as<Summary>(__ldg(summaries + (8 * eighth) + odd));
#pragma unroll
        for (int mate = 0; mate < 4; ++mate)
          take(mate, (2 * eighth) + odd,
               filters_[mate].margin(dots[eighth][mate / 2][(2 * (mate % 2)) + odd], other));
      }
    }
  }

  /// For long ranges, where all warps that share a tile would wait for the first one's misses.
  __device__ void fetch_ahead(u32 first) const {
#pragma unroll
    for (int byte = 0; byte < rows * 64 * Held; byte += 128 * warp_size)
      prefetch(pairing_.block.codes + (i64{first} * 64 * Held) + byte + (128 * lane_number()));
    prefetch(pairing_.block.summaries + first + (lane_number() * rows / warp_size));
  }

  /// A bit for each row from `first`, and before `end`, that passes this lane's filter.
  __device__ u64 passing(u32 first, u32 end) const {
    u32 signs[4] = {};
    for_margins(first, [&](int mate, int /*bit*/, float margin) {
      signs[mate] = __funnelshift_l(bits_as<u32>(margin), signs[mate], 1);
    });
    constexpr u32 all_out = (1U << lane_bits) - 1;
    const int lane = lane_number();
    const u32 absent = all_out & ~present_bits<rows>(end - first);
#pragma unroll
    for (u32& sign : signs) sign |= absent;
    if (lanes_where((signs[0] & signs[1] & signs[2] & signs[3]) != all_out) == 0) return 0;

    u64 passed = 0;
#pragma unroll
    for (int mate = 0; mate < 4; ++mate) {
      const u32 low = from_lane(signs[0] | (signs[1] << 16), lane_of(mate));
      const u32 high = from_lane(signs[2] | (signs[3] << 16), lane_of(mate));
      passed |= u64{~((lane % 4 < 2 ? low : high) >> (16 * (lane % 2))) & all_out} << (lane_bits * mate);
    }
    return passed;
  }

 private:
  __device__ int pieces() const { return Held > 0 ? 4 * Held : pairing_.shape.code_stride() / 16; }

  __device__ int4 load_query(int mate, int span) const {
    return __ldg(reinterpret_cast<const int4*>(pairing_.queries.codes) + (i64{queries_[mate]} * pieces()) +
                 (4 * span) + (lane_number() % 4));
  }

  __device__ static void add_span(i32 (&dots)[2][4], const int4 (&own)[4], int4 other) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int4 top = own[2 * half];
      const int4 bottom = own[(2 * half) + 1];
      multiply_add(dots[half], top.x, bottom.x, top.y, bottom.y, other.x, other.y);
      multiply_add(dots[half], top.z, bottom.z, top.w, bottom.w, other.z, other.w);
    }
  }

  const Pairing& pairing_;
  u32 queries_[4];
  int4 held_[Held > 0 ? Held : 1][4];
  Filter filters_[4];
};

/// A lane's entry. Those past the last copy it, and have no work.
struct LaneEntry {
  i64 number;
  u32 list;
  u32 range;
  bool has_work;

  __device__ explicit LaneEntry(const Entries& entries)
      : number((warp_in_grid() * warp_size) + lane_number()),
        list(entries.lists[lesser(number, entries.count - 1)]),
        range(entries.ranges[lesser(number, entries.count - 1)]),
        has_work(number < entries.count && entries.rows_of(range).size() > 0) {}

  /// Calls visit(range, whether it is this lane's) on all lanes, for each range of the warp.
  template <class Visit>
  __device__ void for_ranges(const Visit& visit) const {
    for (unsigned waiting = lanes_where(has_work); waiting != 0;) {
      const u32 current = from_lane(range, first_lane(waiting));
      const bool takes_part = has_work && range == current;
      waiting &= ~lanes_where(takes_part);
      visit(current, takes_part);
    }
  }
};

/// Too few entries to fill a GPU go again in each row of the grid, with another part of their ranges.
inline dim3 prefilter_grid(const Prefilter& prefilter, int entries_per_block) {
  constexpr i64 wanted_blocks = 1024;
  constexpr i64 least_part_rows = 256;
  const i64 blocks = divide_up(prefilter.entries.count, entries_per_block);
  const i64 parts = lesser(wanted_blocks / blocks, prefilter.rows / prefilter.ranges / least_part_rows);
  return {static_cast<unsigned>(blocks), static_cast<unsigned>(greater<i64>(parts, 1))};
}

/// This block's part of a range in such a grid, in whole tiles, and counted from the first row of the
/// pairing.
__device__ inline Range part_of_range(const Entries& entries, u32 range, u32 tile_rows) {
  const Range all = entries.rows_of(range);
  const auto size = static_cast<u32>(all.size());
  const u32 length = ((size / tile_rows / gridDim.y) + 1) * tile_rows;
  const i64 first = all.begin - entries.pairing.block.rows.begin;
  return overlap({first + (i64{blockIdx.y} * length), first + (i64{blockIdx.y + 1} * length)},
                 {first, first + size});
}

/// Returns false, and does nothing, on any GPU but Hopper.
bool prefilter_by_panels(Device& device, const Prefilter& prefilter);

}  // namespace shardwork::knn
