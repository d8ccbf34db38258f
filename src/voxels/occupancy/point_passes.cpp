// The CPU loop over points. A block goes through each step in turn: the arithmetic vectorises, and the random
// reads are prefetched a whole step ahead.
#include "voxels/occupancy/point_passes.hpp"

#include <array>

#include "device/cpu/threads.hpp"

namespace shardwork::voxels {
namespace {

constexpr int block_points = 128;
constexpr i64 task_points = i64{1} << 15;

template <class T>
using PerPoint = std::array<T, block_points>;

template <class T, class Action>
class BlockPass {
 public:
  BlockPass(const Quantizer& quantizer, const LeafTableView& table, const Action& action)
      : quantizer_(quantizer), table_(table), action_(action) {
    origins_.fill(quantizer.origin);
    inverse_sizes_.fill(quantizer.inverse_size);
  }

  void run(const Triple<T>* points, int count, i64 first_row) {
    const bool all_valid = quantize(points, count);
    split_coords(count);
    for (int index = 0; index < count; ++index) {
      if (!all_valid && !quantizer_.voxel_of(points[index], voxels_[index])) {
        action_.reject(is_finite(points[index]), first_row + index);
        slots_[index] = no_slot;
      } else if (slots_[index] == no_slot) {
        slots_[index] = table_.hashed_slot_of<Action::inserts>(voxels_[index]);
      }
      addresses_[index] =
          slots_[index] == no_slot ? nullptr : table_.word_at(slots_[index], children_[index]);
      __builtin_prefetch(addresses_[index]);
    }
    for (int index = 0; index < count; ++index) {
      u64* address = addresses_[index];
      pending_[index] = action_.begin(
          {address, address == nullptr ? 0 : peek(address), 1U << (children_[index] % 32), offsets_[index]});
    }
    for (int index = 0; index < count; ++index) action_.finish(pending_[index], first_row + index);
  }

 private:
  // Runs along x, y, z, x, ... as one flat array, so that the loads need no shuffles.
  bool quantize(const Triple<T>* points, int count) {
    if constexpr (std::is_same_v<T, i32>) {
      std::copy_n(points, count, voxels_.begin());
      return true;
    }
    const auto* values = reinterpret_cast<const T*>(points);
    const auto* origins = reinterpret_cast<const double*>(origins_.data());
    const auto* inverse_sizes = reinterpret_cast<const double*>(inverse_sizes_.data());
    auto* indices = reinterpret_cast<i32*>(voxels_.data());
    i32 invalid = 0;
    for (int at = 0; at < 3 * count; ++at) {
      const double position = index_position(values[at], origins[at], inverse_sizes[at]);
      const bool valid = in_index_range(position);
      invalid |= valid ? 0 : 1;
      indices[at] = round_down(valid ? position : 0);
    }
    return invalid == 0;
  }

  void split_coords(int count) {
    const DenseBox box = table_.box;
    for (int index = 0; index < count; ++index) {
      const Coord voxel{voxels_[index].x, voxels_[index].y, voxels_[index].z};
      slots_[index] = box.slot_of(voxel);
      children_[index] = offset_in_lower(voxel);
      offsets_[index] = offset_in_leaf(voxel);
    }
  }

  Quantizer quantizer_;
  LeafTableView table_;
  Action action_;
  PerPoint<Triple<double>> origins_;
  PerPoint<Triple<double>> inverse_sizes_;
  PerPoint<Coord> voxels_;
  PerPoint<i32> slots_;
  PerPoint<u32> children_;
  PerPoint<u32> offsets_;
  PerPoint<u64*> addresses_;
  PerPoint<typename Action::Pending> pending_;
};

}  // namespace

template <class Action>
void run_on_cpu(Device& device, const Pass<Action>& pass) {
  const PointBatch& points = pass.points;
  points.with_points([&]<class T>(const Triple<T>* data) {
    parallel_ranges(device.threads(), points.rows.size(), task_points, [&](Range task) {
      if (Action::inserts && pass.table.seems_overfull()) return;
      BlockPass<T, Action> blocks(points.quantizer, pass.table, pass.action);
      for (i64 first = task.begin; first < task.end; first += block_points) {
        blocks.run(data + first, static_cast<int>(lesser<i64>(block_points, task.end - first)),
                   points.rows.begin + first);
      }
    });
  });
}

#define INSTANTIATE(Action) template void run_on_cpu(Device&, const Pass<Action>&);
SHARDWORK_FOR_POINT_ACTIONS(INSTANTIATE)

}  // namespace shardwork::voxels
