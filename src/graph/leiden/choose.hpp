// Lets each vertex that is due choose among the groups of its neighbours. It adds up its edges' weights for
// each group in a hash table, and takes the group that rates best. A rule has:
//   is_due(vertex)
//   group_of(vertex, neighbor)    or no_group, to pass over the edge
//   rate(vertex, group, weight)   a Candidate
//   decide(vertex, best)          the group to move to, or no_group
//   wanted, and woken or null     where a move is noted, and where its vertex's neighbours are
#pragma once

#include <array>
#include <cmath>

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "graph/leiden/level.hpp"

#ifdef __CUDACC__
#include "device/cuda/warp.cuh"
#endif

namespace shardwork::graph {

inline constexpr u32 no_group = ~u32{0};

struct Candidate {
  double gain = -INFINITY;
  u64 tie_break = no_group;  ///< its low half is the group, so no two candidates are equal

  SW_HD u32 group() const { return static_cast<u32>(tie_break); }
  SW_HD void offer(const Candidate& other) {
    if (gain < other.gain || (gain == other.gain && tie_break < other.tie_break)) *this = other;
  }
};

/// A longer row has a table of its own in the device's memory.
inline constexpr int longest_light_row = 256;
inline constexpr int light_table_slots = 2 * longest_light_row;

struct GroupTable {
  u32* groups;  ///< the group plus one, or 0
  u64* weights;
  u32 slots;

  SW_HD u32 home(u32 group) const { return static_cast<u32>(u64{group * 0x9e3779b1U} * slots >> 32); }
  SW_HD u32 after(u32 slot) const { return slot + 1 == slots ? 0 : slot + 1; }
};

struct RowsToChoose {
  Adjacency graph;
  const u64* weights;  ///< null for ones
  const i64* heavy_rows;
  const i64* table_starts;
  u32* table_groups;
  u64* table_weights;

  SW_HD u32 neighbor(i64 edge) const { return static_cast<const u32*>(graph.neighbors)[edge]; }
  void prefetch_edges(i64 row) const {
    const Range edges = graph.csr.edges_of(row);
    graph.prefetch_neighbor(edges.begin);
    graph.prefetch_neighbor(edges.end);
    if (weights != nullptr) prefetch(weights + edges.begin);
  }
  SW_HD GroupTable table_of(i64 heavy) const {
    const i64 start = table_starts[heavy];
    return {table_groups + start, table_weights + start, static_cast<u32>(table_starts[heavy + 1] - start)};
  }
};

#ifdef __CUDACC__
inline constexpr int light_warps = 4;

/// Returns the sum over the lanes that have this lane's group. Only the first of them keeps its `group`.
__device__ inline u64 merge_equal_groups(u32& group, u64 weight, bool has_weights) {
  unsigned peers = __match_any_sync(all_lanes, group);
  if (group == no_group) peers = 0;
  if (first_lane(peers) != lane_number()) group = no_group;
  if (!has_weights) return __popc(peers);
  u64 sum = 0;
  for (unsigned rest = peers; lanes_where(rest != 0) != 0; rest &= rest - 1) {
    const u64 other = from_lane(weight, rest == 0 ? 0 : first_lane(rest));
    if (rest != 0) sum += other;
  }
  return sum;
}

__device__ inline void add_to_table(const GroupTable& table, u32 group, u64 weight) {
  for (u32 slot = table.home(group);; slot = table.after(slot)) {
    const u32 held = claim_if_zero(table.groups + slot, group + 1);
    if (held == 0 || held == group + 1) {
      atomic_add(table.weights + slot, weight);
      return;
    }
  }
}

template <int Threads>
__device__ void wait_for_row() {
  if constexpr (Threads == warp_size) {
    __syncwarp();
  } else {
    __syncthreads();
  }
}

template <int Threads>
__device__ Candidate best_of_threads(Candidate best) {
#pragma unroll
  for (int step = 1; step < warp_size; step *= 2)
    best.offer(
        {__shfl_xor_sync(all_lanes, best.gain, step), __shfl_xor_sync(all_lanes, best.tie_break, step)});
  if constexpr (Threads > warp_size) {
    __shared__ double gains[Threads / warp_size];
    __shared__ u64 tie_breaks[Threads / warp_size];
    if (lane_number() == 0) {
      gains[warp_in_block()] = best.gain;
      tie_breaks[warp_in_block()] = best.tie_break;
    }
    __syncthreads();
    for (int warp = 0; warp < Threads / warp_size; ++warp) best.offer({gains[warp], tie_breaks[warp]});
  }
  return best;
}

/// A warp or a block takes the row. One that fits a warp needs no table.
template <int Threads, class Rule>
__device__ void choose_together(const RowsToChoose& rows, const Rule& rule, i64 row,
                                const GroupTable& table) {
  const u32 thread = threadIdx.x % Threads;
  const auto vertex = static_cast<u32>(rows.graph.first_row + row);
  const Range edges = rows.graph.csr.edges_of(row);
  const bool uses_table = edges.size() > warp_size;
  if (uses_table) {
    for (i64 slot = thread; slot < table.slots; slot += Threads) table.weights[slot] = table.groups[slot] = 0;
    wait_for_row<Threads>();
  }
  Candidate best;
  for (i64 first = edges.begin; first < edges.end; first += Threads) {
    const i64 edge = first + thread;
    u32 group = edge < edges.end ? rule.group_of(vertex, rows.neighbor(edge)) : no_group;
    const bool has_weights = rows.weights != nullptr;
    const u64 weight =
        merge_equal_groups(group, has_weights && edge < edges.end ? rows.weights[edge] : 0, has_weights);
    if (group != no_group && uses_table) add_to_table(table, group, weight);
    if (group != no_group && !uses_table) best = rule.rate(vertex, group, weight);
  }
  if (uses_table) {
    wait_for_row<Threads>();
    for (i64 slot = thread; slot < table.slots; slot += Threads) {
      const u32 held = atomic_load(table.groups + slot);
      if (held != 0) best.offer(rule.rate(vertex, held - 1, atomic_load(table.weights + slot)));
    }
    wait_for_row<Threads>();
  }
  const u32 target = rule.decide(vertex, best_of_threads<Threads>(best));
  if (target == no_group) return;
  if (thread == 0) rule.wanted[vertex] = target;
  if (rule.woken == nullptr) return;
  for (i64 edge = edges.begin + thread; edge < edges.end; edge += Threads)
    rule.woken[rows.neighbor(edge)] = 1;
}

template <class Rule>
__global__ void __launch_bounds__(light_warps* warp_size)
    choose_light_kernel(const RowsToChoose rows, const Rule rule, int rows_per_warp) {
  __shared__ u32 groups[light_warps][light_table_slots];
  __shared__ u64 weights[light_warps][light_table_slots];
  const CsrView csr = rows.graph.csr;
  const i64 first_row = warp_in_grid() * rows_per_warp;
  const i64 own_row = first_row + lane_number();
  const bool is_due = lane_number() < rows_per_warp && own_row < csr.rows &&
                      rule.is_due(static_cast<u32>(rows.graph.first_row + own_row));
  const i64 degree = is_due ? csr.edges_of(own_row).size() : 0;
  for (unsigned rest = lanes_where(is_due && degree <= longest_light_row); rest != 0; rest &= rest - 1) {
    const auto slots = static_cast<u32>(2 * from_lane(degree, first_lane(rest)));
    choose_together<warp_size>(rows, rule, first_row + first_lane(rest),
                               {groups[warp_in_block()], weights[warp_in_block()], slots});
  }
}

template <class Rule>
__global__ void __launch_bounds__(block_threads)
    choose_heavy_kernel(const RowsToChoose rows, const Rule rule) {
  const i64 row = rows.heavy_rows[blockIdx.x];
  if (rule.is_due(static_cast<u32>(rows.graph.first_row + row)))
    choose_together<block_threads>(rows, rule, row, rows.table_of(blockIdx.x));
}
#endif

/// The table comes empty, and is left so. `used` has room for a slot for each group of the row.
template <class Rule>
void choose_alone(const RowsToChoose& rows, const Rule& rule, i64 row, const GroupTable& table, u32* used) {
  const auto vertex = static_cast<u32>(rows.graph.first_row + row);
  const Range edges = rows.graph.csr.edges_of(row);
  i64 groups = 0;
  // The groups are fetched in a loop of their own, so that their cache misses overlap.
  std::array<u32, longest_light_row> fetched;
  for (i64 first = edges.begin; first < edges.end; first += longest_light_row) {
    const i64 count = lesser<i64>(edges.end - first, longest_light_row);
    for (i64 item = 0; item < count; ++item)
      fetched[item] = rule.group_of(vertex, rows.neighbor(first + item));
    for (i64 item = 0; item < count; ++item) {
      const u32 group = fetched[item];
      if (group == no_group) continue;
      u32 slot = table.home(group);
      while (table.groups[slot] != 0 && table.groups[slot] != group + 1) slot = table.after(slot);
      used[groups] = slot;
      groups += std::exchange(table.groups[slot], group + 1) == 0 ? 1 : 0;
      table.weights[slot] += rows.weights == nullptr ? 1 : rows.weights[first + item];
    }
  }
  Candidate best;
  for (const u32 slot : std::span(used, groups))
    best.offer(
        rule.rate(vertex, std::exchange(table.groups[slot], 0) - 1, std::exchange(table.weights[slot], 0)));
  const u32 target = rule.decide(vertex, best);
  if (target == no_group) return;
  rule.wanted[vertex] = target;
  if (rule.woken == nullptr) return;
  for (i64 edge = edges.begin; edge < edges.end; ++edge) atomic_store(rule.woken + rows.neighbor(edge), 1);
}

/// It holds up to 29 bytes for each edge of the heavy rows.
class Chooser {
 public:
  Chooser(Device& device, const Level& level);

  template <class Rule>
  void run(const Rule& rule) const {
    const i64 count = rows_.graph.csr.rows;
    const i64 heavy = heavy_rows_.size() - 1;
    if (count == 0) return;
#ifdef __CUDACC__
    if (device_.is_cuda()) {
      // A warp takes its rows in turn, so a small level gives each fewer.
      const auto rows_per_warp = static_cast<int>(std::clamp<i64>(count >> 13, 1, warp_size));
      const auto blocks = static_cast<unsigned>(divide_up(count, i64{rows_per_warp} * light_warps));
      choose_light_kernel<<<blocks, light_warps * warp_size, 0, stream_of(device_)>>>(rows_, rule,
                                                                                      rows_per_warp);
      if (heavy > 0)
        choose_heavy_kernel<<<static_cast<unsigned>(heavy), block_threads, 0, stream_of(device_)>>>(rows_,
                                                                                                    rule);
      check_launch();
      return;
    }
#endif
    parallel_ranges(device_.threads(), count, rows_per_cpu_task,
                    [&](Range some) { choose_light(rows_, rule, some); });
    parallel_ranges(device_.threads(), heavy, 16, [&](Range some) {
      for (i64 index = some.begin; index < some.end; ++index) {
        const i64 row = rows_.heavy_rows[index];
        if (rule.is_due(static_cast<u32>(rows_.graph.first_row + row)))
          choose_alone(rows_, rule, row, rows_.table_of(index),
                       used_slots_.data() + (rows_.table_starts[index] / 2));
      }
    });
  }

 private:
  static constexpr i64 rows_per_cpu_task = 2048;

  template <class Rule>
  static void choose_light(const RowsToChoose rows, const Rule rule, Range some) {
    std::array<u32, light_table_slots> groups{};
    std::array<u64, light_table_slots> weights{};
    std::array<u32, longest_light_row> used{};
    std::array<i64, rows_per_cpu_task> due;
    i64 count = 0;
    for (i64 row = some.begin; row < some.end; ++row) {
      due[count] = row;
      count += rule.is_due(static_cast<u32>(rows.graph.first_row + row)) ? 1 : 0;
    }
    for (i64 index = 0; index < count; ++index) {
      prefetch(rows.graph.csr.offsets + due[lesser(index + 4, count - 1)]);
      rows.prefetch_edges(due[lesser(index + 2, count - 1)]);
      if (rows.graph.csr.edges_of(due[index]).size() <= longest_light_row)
        choose_alone(rows, rule, due[index], {groups.data(), weights.data(), light_table_slots}, used.data());
    }
  }

  Device& device_;
  Buffer<i64> heavy_rows_;
  Buffer<i64> table_starts_;
  Buffer<u32> table_groups_;
  Buffer<u64> table_weights_;
  Buffer<u32> used_slots_;  // on the CPU
  RowsToChoose rows_{};
};

}  // namespace shardwork::graph
