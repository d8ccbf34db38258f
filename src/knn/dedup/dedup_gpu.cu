// A warp takes a row, 32 positions at a time. A hash set keeps each id's first position, and a ballot then
// gives the lanes that hold a first position their places.
#include "device/algorithms/atomics.hpp"
#include "device/cuda/check.hpp"
#include "device/cuda/warp.cuh"
#include "knn/dedup/dedup.hpp"

namespace shardwork::knn {
namespace {

constexpr int block_warps = 4;
constexpr u32 vacant = ~u32{0};

template <class Id>
__global__ void __launch_bounds__(block_warps* warp_size) dedup_kernel(const Dedup<Id> dedup) {
  extern __shared__ u32 sets[];
  const i64 row = warp_in_grid();
  if (row >= dedup.rows.size()) return;
  const u32 slots = 1U << dedup.set_bits();
  u32* first_positions = sets + (warp_in_block() * slots);
  for (u32 slot = lane_number(); slot < slots; slot += warp_size) first_positions[slot] = vacant;

  int kept = 0;
  int filled = 0;
  for (u32 position = lane_number(); kept < dedup.k; position += warp_size) {
    const Id id = dedup.id_at(row, position);
    const bool is_valid = dedup.is_valid(row, id);
    u32 slot = dedup.slot_of(id);
    __syncwarp();
    while (is_valid) {
      const u32 holder = atomicCAS(first_positions + slot, vacant, position);
      if (holder == vacant) break;
      if (dedup.id_at(row, holder) == id) {
        atomicMin(first_positions + slot, position);
        break;
      }
      slot = (slot + 1) & (slots - 1);
    }
    __syncwarp();
    const bool is_first = is_valid && first_positions[slot] == position;
    const unsigned firsts = lanes_where(is_first);
    const int place = kept + rank_among(firsts);
    if (is_first && place < dedup.k) dedup.keep(row, position, id, place);
    filled += __popc(lanes_where(is_first && place < dedup.k && position >= dedup.columns));
    kept += __popc(firsts);
  }
  if (filled > 0 && lane_number() == 0) atomic_add(dedup.filled + (row % fill_counters), filled);
}

}  // namespace

template <class Id>
void run_on_gpu(Device& device, const Dedup<Id>& dedup) {
  const auto blocks = static_cast<unsigned>(divide_up(dedup.rows.size(), block_warps));
  const std::size_t bytes = (block_warps * sizeof(u32)) << dedup.set_bits();
  dedup_kernel<<<blocks, block_warps * warp_size, bytes, stream_of(device)>>>(dedup);
  check_launch();
}

template void run_on_gpu(Device&, const Dedup<u32>&);
template void run_on_gpu(Device&, const Dedup<u64>&);

}  // namespace shardwork::knn
