// The GPU's kernels that go through tiles of dot products. The warps of a block mostly read the same rows,
// and so share them in L1.
#include <array>

#include "device/cuda/check.hpp"
#include "knn/kernels/tile.cuh"
#include "knn/kernels/warp_lists.cuh"

namespace shardwork::knn {
namespace {

constexpr int scan_warps = 4;
constexpr int pick_warps = 4;
constexpr int prefilter_warps = 8;
constexpr int measure_from = 16;

// Rows that pass a list's filter wait in its queue until there are enough to measure together.
template <int Eighths, int Held, int LeastBlocks, bool Checks>
__global__ void __launch_bounds__(scan_warps* warp_size, LeastBlocks)
    scan_kernel(const __grid_constant__ Entries entries) {
  __shared__ u32 all_queues[scan_warps][warp_size][warp_size + 1];
  auto& queues = all_queues[warp_in_block()];
  const Pairing& pairing = entries.pairing;
  const int lane = lane_number();
  const LaneEntry entry(entries);
  const u32 query = entry.list % static_cast<u32>(pairing.queries.rows.size());
  const auto list_at = [&](u32 number) { return pairing.lists + (i64{number} * pairing.width); };
  Tile<Eighths, Held> tile(pairing, query);

  entry.for_ranges([&](u32 range, bool takes_part) {
    const Range rows = entries.rows_of(range);
    const auto end = static_cast<u32>(rows.end - pairing.block.rows.begin);
    auto first = static_cast<u32>(rows.begin - pairing.block.rows.begin);
    Key worst = list_at(entry.list)[pairing.width - 1];
    int queued = 0;

    for (bool is_stale = true; first < end; first += tile.rows) {
      if (is_stale) {
        const Filter filter = takes_part ? filter_for<Checks>(pairing.shape, pairing.queries.summaries[query],
                                                              worst, pairing.block.rows.begin + first)
                                         : Filter::closed();
        if (lanes_where(!filter.is_closed() || queued > 0) == 0) break;
        tile.share(filter);
        is_stale = false;
      }
      const bool is_last = first + tile.rows >= end;
      if (Held > 0 && !is_last) tile.fetch_ahead(first + tile.rows);
      u64 passed = tile.passing(first, end);
      while (lanes_where(passed != 0 || (is_last && queued > 0)) != 0) {
        for (; passed != 0 && queued < warp_size; passed &= passed - 1)
          queues[lane][queued++] = first + tile.row_of_bit(lowest_bit(passed));
        __syncwarp();
        for (unsigned due = lanes_where(queued >= (is_last ? 1 : measure_from)); due != 0; due &= due - 1) {
          const int owner = first_lane(due);
          const Key last = measure_and_merge<Checks>(pairing, from_lane(query, owner),
                                                     list_at(from_lane(entry.list, owner)), queues[owner],
                                                     from_lane(queued, owner));
          if (lane == owner) {
            worst = last;
            queued = 0;
          }
          is_stale = true;
        }
        __syncwarp();
      }
    }
  });
}

template <int Held>
__global__ void __launch_bounds__(pick_warps* warp_size, Held > 0 ? 4 : 3)
    pick_kernel(const __grid_constant__ Pick pick) {
  using PickTile = Tile<4, Held>;
  const Pairing& pairing = pick.entries.pairing;
  const LaneEntry entry(pick.entries);
  PickTile tile(pairing, entry.list);
  tile.share(ranking_for(pairing.shape, pairing.queries.summaries[entry.list]));
  const u32 lane_row = 2 * (lane_number() % 4);

  entry.for_ranges([&](u32 range, bool takes_part) {
    const Range rows = pick.rows_of(range);
    const u32 mask = Pick::place_mask(rows);
    const auto size = static_cast<u32>(rows.size());
    const auto first = static_cast<u32>(rows.begin - pairing.block.rows.begin);
    const unsigned taking_part = lanes_where(takes_part);
    for (u32 group = 0; group < static_cast<u32>(pick.groups); group += tile.rows) {
      float best[4][PickTile::lane_bits];
#pragma unroll
      for (int index = 0; index < 4 * tile.lane_bits; ++index) best[index % 4][index / 4] = -INFINITY;
      for (u32 place = group; place < size; place += pick.groups) {
        tile.for_margins(first + place, [&](int mate, int bit, float margin) {
          const u32 own = place + lane_row + tile.row_of_bit(bit);
          if (own < size) best[mate][bit] = fmaxf(best[mate][bit], Pick::pack(margin, mask, own));
        });
      }
#pragma unroll
      for (int mate = 0; mate < 4; ++mate) {
        if ((taking_part >> tile.lane_of(mate) & 1) == 0) continue;
        float* picks = pick.picks + (((entry.number & ~i64{3}) + mate) * pick.groups) + group + lane_row;
#pragma unroll
        for (int bit = 0; bit < tile.lane_bits; bit += 2)
          *reinterpret_cast<float2*>(picks + tile.row_of_bit(bit)) = {best[mate][bit], best[mate][bit + 1]};
      }
    }
  });
}

// A warp finds its entry's least wanted pick bit by bit.
__global__ void __launch_bounds__(pick_warps* warp_size)
    choose_picks_kernel(const __grid_constant__ ChoosePicks choice) {
  const Pick& pick = choice.pick;
  const i64 entry = warp_in_grid();
  if (entry >= pick.entries.count) return;
  const i64 query = pick.entries.lists[entry];
  const Range rows = pick.rows_of(pick.entries.ranges[entry]);
  const float* picks = pick.picks + (entry * pick.groups);
  const auto present = static_cast<int>(lesser<i64>(pick.groups, rows.size()));
  const auto reaches = [&](int group, u32 bound) {
    return group < present && static_cast<u32>(key_of(picks[group], 0) >> 32) >= bound;
  };

  u32 least = 0;
  for (int bit = 31, reaching = present; bit >= 0 && reaching > choice.wanted; --bit) {
    int count = 0;
    for (int first = 0; first < present; first += warp_size)
      count += __popc(lanes_where(reaches(first + lane_number(), least | (1U << bit))));
    if (count < choice.wanted) continue;
    least |= 1U << bit;
    reaching = count;
  }

  int count = 0;
  for (int first = 0; first < present; first += warp_size) {
    const bool is_chosen = reaches(first + lane_number(), least);
    const unsigned chosen = lanes_where(is_chosen);
    if (const int place = count + rank_among(chosen); is_chosen && place < choice.wanted)
      choice.shortlists.rows[(query * choice.shortlists.capacity) + place] =
          choice.row_of(picks[first + lane_number()], rows);
    count += __popc(chosen);
  }
  if (lane_number() == 0) choice.shortlists.counts[query] = lesser(count, choice.wanted);
}

template <int Held>
__global__ void __launch_bounds__(prefilter_warps* warp_size, 2)
    prefilter_kernel(const __grid_constant__ Prefilter prefilter) {
  const Pairing& pairing = prefilter.entries.pairing;
  const Shortlists& shortlists = prefilter.shortlists;
  const LaneEntry entry(prefilter.entries);
  if (lanes_where(entry.has_work) == 0) return;
  Tile<8, Held> tile(pairing, entry.list);

  entry.for_ranges([&](u32 range, bool takes_part) {
    const Filter filter = takes_part ? prefilter.filters[entry.list] : Filter::closed();
    bool is_open = !filter.is_closed();
    tile.share(filter);
    const Range rows = part_of_range(prefilter.entries, range, tile.rows);
    const auto end = static_cast<u32>(rows.end);
    for (auto first = static_cast<u32>(rows.begin); first < end && lanes_where(is_open) != 0;
         first += tile.rows) {
      u64 passed = tile.passing(first, end);
      if (passed == 0 || !is_open) continue;
      const u32 before = atomicAdd(shortlists.counts + entry.list, count_bits(passed));
      is_open = before + count_bits(passed) <= static_cast<u32>(shortlists.capacity);
      if (!is_open) continue;
      u32* next = shortlists.rows + (i64{entry.list} * shortlists.capacity) + before;
      for (; passed != 0; passed &= passed - 1) *next++ = first + tile.row_of_bit(lowest_bit(passed));
    }
  });
}

template <class Arguments>
void launch(Device& device, void (*kernel)(Arguments), const Arguments& arguments, i64 entries, int warps) {
  if (entries == 0) return;
  const int threads = warps * warp_size;
  kernel<<<static_cast<unsigned>(divide_up(entries, threads)), threads, 0, stream_of(device)>>>(arguments);
  check_launch();
}

// The Held of the tiles for these codes.
int spans_held(const Entries& entries) {
  const int spans = entries.pairing.shape.code_stride() / 64;
  return spans <= 2 ? spans : 0;
}

template <bool Checks>
void launch_scan(Device& device, const Scan& scan) {
  // Long ranges are bound by the tiles, and short ones by waiting for the rows that they measure.
  const std::array for_long{scan_kernel<8, 0, 3, Checks>, scan_kernel<8, 1, 3, Checks>,
                            scan_kernel<8, 2, 3, Checks>};
  launch(device, scan.has_long_ranges ? for_long[spans_held(scan.entries)] : scan_kernel<4, 0, 5, Checks>,
         scan.entries, scan.entries.count, scan_warps);
}

}  // namespace

void run_on_gpu(Device& device, const Scan& scan) {
  if (scan.entries.pairing.shape.needs_checks()) {
    launch_scan<true>(device, scan);
  } else {
    launch_scan<false>(device, scan);
  }
}

void run_on_gpu(Device& device, const Pick& pick) {
  const std::array kernels{pick_kernel<0>, pick_kernel<1>, pick_kernel<2>};
  launch(device, kernels[spans_held(pick.entries)], pick, pick.entries.count, pick_warps);
}

void run_on_gpu(Device& device, const ChoosePicks& choice) {
  launch(device, choose_picks_kernel, choice, choice.pick.entries.count * warp_size, pick_warps);
}

void run_on_gpu(Device& device, const Prefilter& prefilter) {
  if (prefilter.entries.count == 0) return;
  // Panels need enough entries for each range, and enough work in it to pay for filling their pipeline.
  const i64 range_bytes = prefilter.rows / prefilter.ranges * prefilter.entries.pairing.shape.code_stride();
  const bool suits_panels = prefilter.entries.count / prefilter.ranges >= 64 && range_bytes >= 48 << 10;
  if (suits_panels && prefilter_by_panels(device, prefilter)) return;
  constexpr int threads = prefilter_warps * warp_size;
  const std::array kernels{prefilter_kernel<0>, prefilter_kernel<1>, prefilter_kernel<2>};
  kernels[spans_held(
      prefilter.entries)]<<<prefilter_grid(prefilter, threads), threads, 0, stream_of(device)>>>(prefilter);
  check_launch();
}

}  // namespace shardwork::knn
