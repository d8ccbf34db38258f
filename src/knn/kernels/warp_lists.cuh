// A warp measures up to 32 candidates exactly and merges them into one list.
#pragma once

#include "device/cuda/warp.cuh"
#include "knn/kernels/kernels.hpp"

namespace shardwork::knn {

/// Lane c gets the sum for rows[c]. Eight lanes share a pair, each with four of the 32 sums.
template <Term Kind>
__device__ float sums_of_warp(const float* query, const float* block, int stride, int pitch, const u32* rows,
                              int count) {
  constexpr int in_flight = 2;
  const int lane = lane_number();
  const int quads = stride / 4;
  const auto* own = reinterpret_cast<const float4*>(query);
  float mine = 0;
  for (int first = 0; first < count; first += 4 * in_flight) {
    const float4* others[in_flight];
    float4 sums[in_flight];
#pragma unroll
    for (int pair = 0; pair < in_flight; ++pair) {
      const u32 row = rows[lesser(first + (4 * pair) + (lane / 8), count - 1)];
      others[pair] = reinterpret_cast<const float4*>(block) + (i64{row} * (pitch / 4));
      sums[pair] = {0, 0, 0, 0};
    }
#pragma unroll 4
    for (int quad = lane % 8; quad < quads; quad += 8) {
      const float4 a = __ldg(own + quad);
#pragma unroll
      for (int pair = 0; pair < in_flight; ++pair) {
        const float4 b = __ldg(others[pair] + quad);
        float4& sum = sums[pair];
        sum = {add_term<Kind>(sum.x, a.x, b.x), add_term<Kind>(sum.y, a.y, b.y),
               add_term<Kind>(sum.z, a.z, b.z), add_term<Kind>(sum.w, a.w, b.w)};
      }
    }
#pragma unroll
    for (int pair = 0; pair < in_flight; ++pair) {
      const float total = sum_of_lanes<8>((sums[pair].x + sums[pair].y) + (sums[pair].z + sums[pair].w));
      const float delivered = from_lane(total, 8 * (lane % 4));
      if (lane / 4 == (first / 4) + pair) mine = delivered;
    }
  }
  return mine;
}

/// Each lane brings a distinct key, or no_key. Entries move up in place, the last 32 first.
__device__ inline void merge_keys(Key* list, int width, Key key) {
  const int lane = lane_number();
  int place = place_in(list, width, key);
  bool enters = key != no_key && place < width && !same_entry(list[place], key);
  unsigned entering = lanes_where(enters);
  for (unsigned rest = entering; rest != 0; rest &= rest - 1) {
    place += from_lane(key, first_lane(rest)) < key ? 1 : 0;
  }
  enters = enters && place < width;
  for (int first = (width - 1) & -warp_size; entering != 0; first -= warp_size) {
    const unsigned taken =
        or_of_lanes(enters && place / warp_size == first / warp_size ? 1U << (place - first) : 0);
    entering = lanes_where(enters && place < first);
    const int shift = __popc(entering) + rank_among(taken);
    const bool moves = first + lane < width && shift > 0 && (taken >> lane & 1) == 0;
    const Key moved = moves ? list[first + lane - shift] : no_key;
    __syncwarp();
    if (moves) list[first + lane] = moved;
  }
  if (enters) list[place] = key;
  __syncwarp();
}

/// Out of line, so that the kernels keep their registers.
__device__ __noinline__ inline float checked_distance_on_gpu(Shape shape, float sum, const float* a,
                                                             const float* b) {
  return checked_distance(shape, sum, a, b);
}

__device__ __noinline__ inline float linear_sums_of_warp(Shape shape, const float* query, const float* block,
                                                         const u32* rows, int count) {
  return shape.metric == Metric::manhattan
             ? sums_of_warp<Term::magnitude>(query, block, shape.stride(), shape.pitch(), rows, count)
             : sums_of_warp<Term::mismatch>(query, block, shape.stride(), shape.pitch(), rows, count);
}

/// Lane c gets the key of rows[c], which counts from the block's first; or no_key, if no list may take it.
/// `Checks` is the shape's needs_checks, so that the kernels of other jobs do not pay for them.
template <bool Checks>
__device__ Key measure_rows(const Pairing& pairing, i64 query, const u32* rows, int count) {
  const int lane = lane_number();
  const int stride = pairing.shape.stride();
  const int pitch = Checks ? pairing.shape.pitch() : stride;
  const float* own = pairing.queries.values + (query * pitch);
  const float* block = pairing.block.values;
  const float sum =
      Checks && pairing.shape.is_linear() ? linear_sums_of_warp(pairing.shape, own, block, rows, count)
      : pairing.shape.is_dot() ? sums_of_warp<Term::product>(own, block, stride, pitch, rows, count)
                               : sums_of_warp<Term::square>(own, block, stride, pitch, rows, count);
  const u32 place = rows[lesser(lane, count - 1)];
  const u32 row =
      Checks ? pairing.block.number_of(place) : static_cast<u32>(pairing.block.rows.begin) + place;
  float distance = distance_from_sum(pairing.shape.metric, sum);
  if (Checks && lane < count)
    distance = checked_distance_on_gpu(pairing.shape, sum, own, block + (i64{place} * pitch));
  return lane < count && row != pairing.self_of(query) ? key_of(distance, row) : no_key;
}

/// `rows` are distinct. Returns the list's last key.
template <bool Checks>
__device__ Key measure_and_merge(const Pairing& pairing, i64 query, Key* list, const u32* rows, int count) {
  // This also brings the list near, while the vectors are on their way.
  const Key worst = from_lane(list[greater(pairing.width - 1 - (4 * lane_number()), 0)], 0);
  const Key key = measure_rows<Checks>(pairing, query, rows, count);
  if (lanes_where(key < worst) == 0) return worst;
  merge_keys(list, pairing.width, key < worst ? key : no_key);
  return list[pairing.width - 1];
}

}  // namespace shardwork::knn
