// The CUDA loop over points. It is bound by random reads in L2, so each thread keeps several in flight, and
// the points stream past without evicting the tables.
#include "device/cuda/check.hpp"
#include "voxels/occupancy/point_passes.hpp"

namespace shardwork::voxels {
namespace {

constexpr int threads = 256;
constexpr int points_per_thread = 4;
constexpr int tile_points = threads * points_per_thread;

template <class T>
__device__ Triple<T> load_streaming(const Triple<T>* point) {
  return {__ldcs(&point->x), __ldcs(&point->y), __ldcs(&point->z)};
}

template <class T, class Action>
__global__ void __launch_bounds__(threads)
    pass_kernel(const Triple<T>* points, Range rows, const Quantizer quantizer, const LeafTableView table,
                const Action action) {
  const i64 first = (i64{blockIdx.x} * tile_points) + threadIdx.x;
  const auto index_of = [&](int item) { return first + (i64{item} * threads); };

  Triple<T> loaded[points_per_thread];
#pragma unroll
  for (int item = 0; item < points_per_thread; ++item) {
    loaded[item] = load_streaming(points + lesser(index_of(item), rows.size() - 1));
  }

  if (Action::inserts && table.seems_overfull()) return;

  Hit hits[points_per_thread] = {};
#pragma unroll
  for (int item = 0; item < points_per_thread; ++item) {
    if (index_of(item) >= rows.size()) continue;
    Coord voxel;
    if (!quantizer.voxel_of(loaded[item], voxel)) {
      action.reject(is_finite(loaded[item]), rows.begin + index_of(item));
      continue;
    }
    const i32 slot = table.slot_of<Action::inserts>(voxel);
    const u32 child = offset_in_lower(voxel);
    if (slot != no_slot)
      hits[item] = {table.word_at(slot, child), 0, 1U << (child % 32), offset_in_leaf(voxel)};
  }
#pragma unroll
  for (Hit& hit : hits) {
    if (hit.address != nullptr) hit.word = peek(hit.address);
  }

  typename Action::Pending pending[points_per_thread];
#pragma unroll
  for (int item = 0; item < points_per_thread; ++item) pending[item] = action.begin(hits[item]);
#pragma unroll
  for (int item = 0; item < points_per_thread; ++item) {
    if (index_of(item) < rows.size()) action.finish(pending[item], rows.begin + index_of(item));
  }
}

}  // namespace

template <class Action>
void run_on_gpu(Device& device, const Pass<Action>& pass) {
  const PointBatch& points = pass.points;
  // 2^31 tiles are 24 TiB of points, which no GPU holds.
  const auto tiles = static_cast<unsigned>(divide_up(points.rows.size(), tile_points));
  points.with_points([&](const auto* data) {
    pass_kernel<<<tiles, threads, 0, stream_of(device)>>>(data, points.rows, points.quantizer, pass.table,
                                                          pass.action);
  });
  check_launch();
}

#define INSTANTIATE(Action) template void run_on_gpu(Device&, const Pass<Action>&);
SHARDWORK_FOR_POINT_ACTIONS(INSTANTIATE)

}  // namespace shardwork::voxels
