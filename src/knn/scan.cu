// The scan on tensor cores. A warp takes 32 lists, one a lane, through tiles of int8 dot products. Rows that
// pass a list's filter wait in its queue until there are enough to measure together. Warps never wait for
// each other.
#include "device/cuda_check.hpp"
#include "knn/warp_lists.cuh"

namespace shardwork::knn {
namespace {

constexpr int block_warps = 4;
constexpr int measure_from = 16;

// The product of 16 x 32 by 32 x 8 codes. A lane holds four columns of each half of the 32.
__device__ void multiply_add(i32 (&sums)[4], i32 top0, i32 bottom0, i32 top1, i32 bottom1, i32 other0,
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

// Four adjacent lanes share their four queries, and each sees two of every eight rows of a tile. Any order of
// the columns gives the same dot product, so a lane simply loads 16 adjacent codes.
template <int Eighths>
struct Tile {
  static constexpr int rows = 8 * Eighths;
  static constexpr int lane_bits = 2 * Eighths;

  u32 queries[4];
  Filter filters[4];

  __device__ void share(Filter own) {
#pragma unroll
    for (int mate = 0; mate < 4; ++mate) {
      const int lane = (lane_number() & ~3) + mate;
      filters[mate] = {from_lane(own.per_bias, lane), from_lane(own.per_error, lane),
                       from_lane(own.constant, lane)};
    }
  }

  __device__ static int row_of_bit(int bit) {
    return (8 * (bit % lane_bits / 2)) + (2 * (bit / lane_bits)) + (bit % 2);
  }

  /// A bit for each row from `first` that passes this lane's filter.
  __device__ u64 passing(const Pairing& pairing, u32 first) const {
    const int lane = lane_number();
    const int pieces = pairing.shape.code_stride() / 16;
    const int4* own = reinterpret_cast<const int4*>(pairing.queries.codes) + (lane % 4);
    const int4* others =
        reinterpret_cast<const int4*>(pairing.block.codes) + (i64{first + (lane / 4)} * pieces) + (lane % 4);
    i32 dots[2][Eighths][4] = {};
#pragma unroll 2
    for (int piece = 0; piece < pieces; piece += 4) {
      int4 a[4];
#pragma unroll
      for (int mate = 0; mate < 4; ++mate) a[mate] = __ldg(own + (i64{queries[mate]} * pieces) + piece);
#pragma unroll
      for (int eighth = 0; eighth < Eighths; ++eighth) {
        const int4 b = __ldg(others + (8 * eighth * pieces) + piece);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int4 top = a[2 * half];
          const int4 bottom = a[(2 * half) + 1];
          multiply_add(dots[half][eighth], top.x, bottom.x, top.y, bottom.y, b.x, b.y);
          multiply_add(dots[half][eighth], top.z, bottom.z, top.w, bottom.w, b.z, b.w);
        }
      }
    }

    u32 signs[4] = {};
    const auto* summaries =
        reinterpret_cast<const float4*>(pairing.block.summaries) + first + (2 * (lane % 4));
#pragma unroll
    for (int bit = lane_bits - 1; bit >= 0; --bit) {
      const auto other = bits_as<Summary>(__ldg(summaries + (8 * (bit / 2)) + (bit % 2)));
#pragma unroll
      for (int mate = 0; mate < 4; ++mate) {
        const float margin =
            filters[mate].margin(dots[mate / 2][bit / 2][(2 * (mate % 2)) + (bit % 2)], other);
        signs[mate] = __funnelshift_l(bits_as<u32>(margin), signs[mate], 1);
      }
    }
    constexpr u32 all_out = (1U << lane_bits) - 1;
    if (lanes_where((signs[0] & signs[1] & signs[2] & signs[3]) != all_out) == 0) return 0;

    u64 passed = 0;
#pragma unroll
    for (int mate = 0; mate < 4; ++mate) {
      const u32 low = from_lane(signs[0] | (signs[1] << 16), (lane & ~3) + mate);
      const u32 high = from_lane(signs[2] | (signs[3] << 16), (lane & ~3) + mate);
      passed |= u64{~((lane % 4 < 2 ? low : high) >> (16 * (lane % 2))) & all_out} << (lane_bits * mate);
    }
    return passed;
  }
};

template <int Eighths, int LeastBlocks>
__global__ void __launch_bounds__(block_warps* warp_size, LeastBlocks) scan_kernel(const Scan scan) {
  __shared__ u32 all_queues[block_warps][warp_size][warp_size + 1];
  auto& queues = all_queues[warp_in_block()];
  const Pairing& pairing = scan.pairing;
  const int lane = lane_number();
  const i64 entry = (warp_in_grid() * warp_size) + lane;
  const u32 list = scan.lists[lesser(entry, scan.entries - 1)];
  const u32 range = scan.ranges[lesser(entry, scan.entries - 1)];
  const u32 query = list % static_cast<u32>(pairing.queries.rows.size());
  const auto list_at = [&](u32 number) { return pairing.lists + (i64{number} * pairing.width); };

  Tile<Eighths> tile;
#pragma unroll
  for (int mate = 0; mate < 4; ++mate) tile.queries[mate] = from_lane(query, (lane & ~3) + mate);

  const bool has_work = entry < scan.entries && scan.rows_of(range).size() > 0;
  for (unsigned waiting = lanes_where(has_work); waiting != 0;) {
    const u32 current = from_lane(range, first_lane(waiting));
    const bool takes_part = has_work && range == current;
    waiting &= ~lanes_where(takes_part);
    const Range rows = scan.rows_of(current);
    const auto end = static_cast<u32>(rows.end - pairing.block.rows.begin);
    auto first = static_cast<u32>(rows.begin - pairing.block.rows.begin);
    Key worst = list_at(list)[pairing.width - 1];
    int queued = 0;

    for (bool is_stale = true; first < end; first += tile.rows) {
      if (is_stale) {
        const Filter filter = takes_part ? filter_for(pairing.shape, pairing.queries.summaries[query], worst,
                                                      pairing.block.rows.begin + first)
                                         : Filter::closed();
        if (lanes_where(!filter.is_closed() || queued > 0) == 0) break;
        tile.share(filter);
        is_stale = false;
      }
      u64 passed = tile.passing(pairing, first);
      const bool is_last = first + tile.rows >= end;
      while (lanes_where(passed != 0 || (is_last && queued > 0)) != 0) {
        for (; passed != 0 && queued < warp_size; passed &= passed - 1) {
          const u32 row = first + tile.row_of_bit(lowest_bit(passed));
          if (row < end) queues[lane][queued++] = row;
        }
        __syncwarp();
        for (unsigned due = lanes_where(queued >= (is_last ? 1 : measure_from)); due != 0; due &= due - 1) {
          const int owner = first_lane(due);
          const Key last =
              measure_and_merge(pairing, from_lane(query, owner), list_at(from_lane(list, owner)),
                                queues[owner], from_lane(queued, owner));
          if (lane == owner) {
            worst = last;
            queued = 0;
          }
          is_stale = true;
        }
        __syncwarp();
      }
    }
  }
}

}  // namespace

void run_on_gpu(Device& device, const Scan& scan) {
  if (scan.entries == 0) return;
  constexpr int threads = block_warps * warp_size;
  const auto blocks = static_cast<unsigned>(divide_up(scan.entries, threads));
  // Long ranges are bound by the tiles, and short ones by waiting for the rows that they measure.
  if (scan.has_long_ranges) {
    scan_kernel<8, 3><<<blocks, threads, 0, stream_of(device)>>>(scan);
  } else {
    scan_kernel<4, 5><<<blocks, threads, 0, stream_of(device)>>>(scan);
  }
  check_launch();
}

}  // namespace shardwork::knn
