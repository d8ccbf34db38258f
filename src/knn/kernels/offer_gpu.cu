// The kernels that give a warp to each row: encoding it, and offering it candidates.
#include "device/cuda/check.hpp"
#include "device/launch.hpp"
#include "knn/kernels/warp_lists.cuh"

namespace shardwork::knn {
namespace {

constexpr int encode_warps = 8;
constexpr int offer_warps = 2;
constexpr int queue_size = 2 * warp_size;
constexpr int rows_measured_at_once = 8;

// Each warp has a hash set, and then its queues.
extern __shared__ u32 warp_memory[];

__global__ void __launch_bounds__(encode_warps* warp_size) encode_kernel(const Encoding encoding) {
  const i64 row = warp_in_grid();
  if (row >= encoding.rows.rows.size()) return;
  const Shape shape = encoding.shape;
  const float* values = encoding.rows.values + (row * shape.pitch());
  const bool is_zero = shape.is_zero_vector(values);
  const auto centred = [&](int quad) {
    if (4 * quad >= shape.stride()) return float4{0, 0, 0, 0};
    const float4 value = is_zero ? float4{0, 0, 0, 0} : reinterpret_cast<const float4*>(values)[quad];
    const auto centred_at = [&](int column, float own) {
      return centred_value(shape, own, shape.residual(values, column), __ldg(encoding.centre + column));
    };
    const int first = 4 * quad;
    return float4{centred_at(first, value.x), centred_at(first + 1, value.y), centred_at(first + 2, value.z),
                  centred_at(first + 3, value.w)};
  };
  const int quads = shape.code_stride() / 4;
  float largest = 0;
  for (int quad = lane_number(); quad < quads; quad += warp_size) {
    const float4 y = centred(quad);
    largest = fmaxf(largest, fmaxf(fmaxf(fabsf(y.x), fabsf(y.y)), fmaxf(fabsf(y.z), fabsf(y.w))));
  }
  largest = merge_lanes(largest, [](float a, float b) { return fmaxf(a, b); });

  Quantiser quantiser(largest);
  auto* codes = reinterpret_cast<char4*>(encoding.rows.codes + (row * shape.code_stride()));
  for (int quad = lane_number(); quad < quads; quad += warp_size) {
    const float4 y = centred(quad);
    codes[quad] = {quantiser.code_of(y.x), quantiser.code_of(y.y), quantiser.code_of(y.z),
                   quantiser.code_of(y.w)};
  }
  const Summary summary = summarize(shape, largest, sum_of_lanes(quantiser.code_squares),
                                    sum_of_lanes(quantiser.residue_squares));
  if (lane_number() == 0) encoding.rows.summaries[row] = summary;
}

/// Of a hash set for this many rows.
__host__ __device__ int set_bits(int rows) { return highest_bit((rows * 5 / 4) | 64) + 1; }

/// Whether the row was not in the set yet.
__device__ bool add_to_set(u32* set, int bits, u32 row) {
  for (u32 slot = first_slot(row, bits);; slot = (slot + 1) & ((1U << bits) - 1)) {
    const u32 before = atomicCAS(set + slot, no_row, row);
    if (before == no_row || before == row) return before == no_row;
  }
}

__device__ bool is_in_set(const u32* set, int bits, u32 row) {
  for (u32 slot = first_slot(row, bits);; slot = (slot + 1) & ((1U << bits) - 1)) {
    if (set[slot] == no_row || set[slot] == row) return set[slot] == row;
  }
}

/// Makes the set hold the list's rows that lie in the block.
__device__ void start_set(u32* set, int bits, const Pairing& pairing, const Key* list) {
  for (int slot = 4 * lane_number(); slot < 1 << bits; slot += 4 * warp_size)
    *reinterpret_cast<uint4*>(set + slot) = {no_row, no_row, no_row, no_row};
  __syncwarp();
  for (int place = lane_number(); place < pairing.width; place += warp_size) {
    const u32 row = row_of(list[place]);
    if (pairing.block.rows.contains(row)) add_to_set(set, bits, row);
  }
  __syncwarp();
}

/// The dot product of the query's code with that of this lane's row. Four lanes read each code.
__device__ i32 code_dot(const Pairing& pairing, i64 query, u32 row) {
  const int lane = lane_number();
  const int pieces = pairing.shape.code_stride() / 16;
  const int4* own = reinterpret_cast<const int4*>(pairing.queries.codes) + (query * pieces);
  const int4* others[4];
  i32 dots[4] = {};
#pragma unroll
  for (int mate = 0; mate < 4; ++mate) {
    others[mate] = reinterpret_cast<const int4*>(pairing.block.codes) +
                   (i64{from_lane(row, (lane & ~3) + mate)} * pieces);
  }
#pragma unroll 2
  for (int piece = lane % 4; piece < pieces; piece += 4) {
    const int4 a = __ldg(own + piece);
#pragma unroll
    for (int mate = 0; mate < 4; ++mate) {
      const int4 b = __ldg(others[mate] + piece);
      dots[mate] = __dp4a(a.x, b.x, __dp4a(a.y, b.y, __dp4a(a.z, b.z, __dp4a(a.w, b.w, dots[mate]))));
    }
  }
  i32 mine = 0;
#pragma unroll
  for (int mate = 0; mate < 4; ++mate) {
    const i32 total = sum_of_lanes<4>(dots[mate]);
    if (lane % 4 == mate) mine = total;
  }
  return mine;
}

/// Gathers rows from the lanes until there is one for each.
struct Queue {
  u32* rows;
  int size = 0;

  __device__ void push(bool has_row, u32 row) {
    const unsigned pushing = lanes_where(has_row);
    if (has_row) rows[size + rank_among(pushing)] = row;
    size += __popc(pushing);
    __syncwarp();
  }

  /// Takes up to 32 from the end: they start at rows + size.
  __device__ int pop() {
    const int count = lesser(size, warp_size);
    size -= count;
    return count;
  }
};

template <bool Checks>
__global__ void __launch_bounds__(offer_warps* warp_size, 12) offer_kernel(const Offer offer) {
  const Pairing& pairing = offer.pairing;
  const i64 query = warp_in_grid();
  if (query >= pairing.queries.rows.size()) return;
  const int lane = lane_number();
  const int bits = set_bits(offer.count + pairing.width);
  u32* set = warp_memory + (warp_in_block() * ((1 << bits) + (2 * queue_size)));
  Queue distinct{set + (1 << bits)};
  Queue passed{distinct.rows + queue_size};
  Key* list = pairing.lists + (query * pairing.width);
  const u32* candidates = offer.candidates + (query * offer.count);
  const auto candidate = [&](int index) { return index < offer.count ? __ldcs(candidates + index) : no_row; };
  u32 next = candidate(lane);

  start_set(set, bits, pairing, list);

  const auto filter_at = [&](Key worst) {
    return filter_for<Checks>(pairing.shape, pairing.queries.summaries[query], worst, 0);
  };
  Filter filter = filter_at(list[pairing.width - 1]);
  for (int first = 0; first < offer.count || distinct.size > 0 || passed.size > 0; first += warp_size) {
    const u32 row = next;
    next = candidate(first + warp_size + lane);
    distinct.push(pairing.block.rows.contains(row) && add_to_set(set, bits, row),
                  row - static_cast<u32>(pairing.block.rows.begin));
    const bool is_last = first + warp_size >= offer.count;
    if (distinct.size >= (is_last ? 1 : warp_size)) {
      const int count = distinct.pop();
      const u32 other = distinct.rows[distinct.size + lesser(lane, count - 1)];
      const Summary summary = pairing.block.summaries[other];
      const float margin = filter.margin(code_dot(pairing, query, other), summary);
      passed.push(lane < count && margin >= 0, other);
    }
    if (passed.size >= (is_last && distinct.size == 0 ? 1 : warp_size)) {
      const int count = passed.pop();
      filter = filter_at(measure_and_merge<Checks>(pairing, query, list, passed.rows + passed.size, count));
      __syncwarp();
    }
  }
}

// Takes every `parts`-th of a query's ranges, from this part on.
template <bool Checks>
__device__ __noinline__ void offer_ranges(const Entries& entries, const Probes& probes, i64 query, int part,
                                          int parts, Queue passed) {
  const Pairing& pairing = entries.pairing;
  Key* list = pairing.lists + (((query * parts) + part) * pairing.width);
  Key worst = list[pairing.width - 1];
  const auto measure = [&] {
    const int count = passed.pop();
    worst = measure_and_merge<Checks>(pairing, query, list, passed.rows + passed.size, count);
    __syncwarp();
  };
  for (i64 rank = probes.ranks.begin + part; rank < probes.ranks.end; rank += parts) {
    const Range rows = entries.rows_of(probes.range_of(query, rank));
    for (i64 first = rows.begin; first < rows.end; first += warp_size) {
      const Filter filter = filter_for<Checks>(pairing.shape, pairing.queries.summaries[query], worst, first);
      if (filter.is_closed()) break;
      const auto other =
          static_cast<u32>(lesser(first + lane_number(), rows.end - 1) - pairing.block.rows.begin);
      const float margin = filter.margin(code_dot(pairing, query, other), pairing.block.summaries[other]);
      passed.push(first + lane_number() < rows.end && margin >= 0, other);
      if (passed.size >= warp_size) measure();
    }
  }
  if (passed.size > 0) measure();
}

template <bool Checks>
__global__ void __launch_bounds__(offer_warps* warp_size, 16)
    rerank_kernel(const __grid_constant__ Rerank rerank) {
  const Pairing& pairing = rerank.entries.pairing;
  const i64 query = warp_in_grid();
  if (query >= pairing.queries.rows.size()) return;
  const u32 count = rerank.shortlists.counts[query];
  if (count == 0) return;
  const int bits = set_bits(2 * pairing.width);
  u32* set = warp_memory + (warp_in_block() * ((1 << bits) + queue_size));
  Queue fresh{set + (1 << bits)};
  Key* list = pairing.lists + (query * pairing.width);
  if (rerank.shortlists.has_overflowed(query))
    return offer_ranges<Checks>(rerank.entries, rerank.probes, query, 0, 1, fresh);

  if (rerank.repeats_lists) start_set(set, bits, pairing, list);
  const u32* rows = rerank.shortlists.rows + (query * rerank.shortlists.capacity);
  for (u32 first = 0; first < count || fresh.size > 0; first += warp_size) {
    const u32 index = first + lane_number();
    const u32 row = index < count ? __ldcs(rows + index) : 0;
    fresh.push(index < count && !(rerank.repeats_lists &&
                                  is_in_set(set, bits, static_cast<u32>(pairing.block.rows.begin) + row)),
               row);
    if (fresh.size >= (first + warp_size >= count ? 1 : warp_size)) {
      const int taken = fresh.pop();
      measure_and_merge<Checks>(pairing, query, list, fresh.rows + fresh.size, taken);
      __syncwarp();
    }
  }
}

template <bool Checks>
__global__ void __launch_bounds__(offer_warps* warp_size)
    scan_probes_kernel(const __grid_constant__ ScanProbes scan) {
  __shared__ u32 queues[offer_warps][queue_size];
  const i64 query = warp_in_grid() / scan.parts;
  if (query >= scan.entries.pairing.queries.rows.size()) return;
  offer_ranges<Checks>(scan.entries, scan.probes, query, static_cast<int>(warp_in_grid() % scan.parts),
                       static_cast<int>(scan.parts), {queues[warp_in_block()]});
}

// A warp takes as many rows as it measures at once. Those of a block share their query.
template <bool Checks>
__global__ void __launch_bounds__(encode_warps* warp_size)
    measure_all_kernel(const __grid_constant__ MeasureAll measuring) {
  __shared__ u32 all_rows[encode_warps][rows_measured_at_once];
  const i64 size = measuring.pairing.block.rows.size();
  const i64 query = blockIdx.x;
  const i64 first = ((i64{blockIdx.y} * encode_warps) + warp_in_block()) * rows_measured_at_once;
  const auto count = static_cast<int>(lesser<i64>(rows_measured_at_once, size - first));
  if (count <= 0) return;
  u32* rows = all_rows[warp_in_block()];
  if (lane_number() < count) rows[lane_number()] = static_cast<u32>(first + lane_number());
  __syncwarp();
  const Key key = measure_rows<Checks>(measuring.pairing, query, rows, count);
  if (lane_number() < count) measuring.keys[(query * size) + first + lane_number()] = key;
}

struct MeasurePair {
  Pairing pairing;
  Pair* pairs;

  SW_HD void operator()(i64 index) const {
    Pair& pair = pairs[index];
    const i64 pitch = pairing.shape.pitch();
    pair.distance = distance_between(pairing.shape, pairing.queries.values + (pair.query * pitch),
                                     pairing.block.values + (pair.row * pitch));
  }
};

}  // namespace

void run_on_gpu(Device& device, const Measure& measuring) {
  for_each(device, measuring.count, MeasurePair{measuring.pairing, measuring.pairs});
}

void run_on_gpu(Device& device, const MeasureAll& measuring) {
  const Pairing& pairing = measuring.pairing;
  const dim3 blocks(pairing.queries.rows.size(),
                    divide_up(pairing.block.rows.size(), encode_warps * rows_measured_at_once));
  const auto kernel = pairing.shape.needs_checks() ? measure_all_kernel<true> : measure_all_kernel<false>;
  kernel<<<blocks, encode_warps * warp_size, 0, stream_of(device)>>>(measuring);
  check_launch();
}

void run_on_gpu(Device& device, const ScanProbes& scan) {
  const Pairing& pairing = scan.entries.pairing;
  const auto blocks = static_cast<unsigned>(divide_up(pairing.queries.rows.size() * scan.parts, offer_warps));
  const auto kernel = pairing.shape.needs_checks() ? scan_probes_kernel<true> : scan_probes_kernel<false>;
  kernel<<<blocks, offer_warps * warp_size, 0, stream_of(device)>>>(scan);
  check_launch();
}

void run_on_gpu(Device& device, const Rerank& rerank) {
  const Pairing& pairing = rerank.entries.pairing;
  const auto blocks = static_cast<unsigned>(divide_up(pairing.queries.rows.size(), offer_warps));
  const std::size_t bytes = offer_warps * sizeof(u32) * ((1 << set_bits(2 * pairing.width)) + queue_size);
  const auto kernel = pairing.shape.needs_checks() ? rerank_kernel<true> : rerank_kernel<false>;
  kernel<<<blocks, offer_warps * warp_size, bytes, stream_of(device)>>>(rerank);
  check_launch();
}

void run_on_gpu(Device& device, const Encoding& encoding) {
  if (encoding.rows.rows.size() == 0) return;
  const auto blocks = static_cast<unsigned>(divide_up(encoding.rows.rows.size(), encode_warps));
  encode_kernel<<<blocks, encode_warps * warp_size, 0, stream_of(device)>>>(encoding);
  check_launch();
}

void run_on_gpu(Device& device, const Offer& offer) {
  if (offer.pairing.queries.rows.size() == 0) return;
  const auto blocks = static_cast<unsigned>(divide_up(offer.pairing.queries.rows.size(), offer_warps));
  const std::size_t bytes =
      offer_warps * sizeof(u32) * ((1 << set_bits(offer.count + offer.pairing.width)) + (2 * queue_size));
  const auto kernel = offer.pairing.shape.needs_checks() ? offer_kernel<true> : offer_kernel<false>;
  kernel<<<blocks, offer_warps * warp_size, bytes, stream_of(device)>>>(offer);
  check_launch();
}

}  // namespace shardwork::knn
