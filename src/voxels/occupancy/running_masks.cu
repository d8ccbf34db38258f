#include "voxels/occupancy/running_masks.hpp"

#include "device/algorithms/select.hpp"
#include "voxels/occupancy/point_passes.hpp"

namespace shardwork::voxels {

RunningMasks::RunningMasks(Device& device, const LeafTable& table, const PointInput& input)
    : device_(device), table_(table) {
  if (input.is_resident()) return;
  const i64 batches = std::ssize(input.batches());
  if (batches > 1) batch_bytes_ = input.rows() * input.point_bytes() / batches;
  if (!is_worth_moving(2 * table.bytes())) give_up();
}

bool RunningMasks::is_worth_moving(i64 bytes) const {
  return bytes < batch_bytes_ && device_.budget_allows(8 * bytes);
}

void RunningMasks::give_up() {
  batch_bytes_ = 0;
  topology_ = {};
  masks_ = {};
}

void RunningMasks::add(const PointBatch& points) {
  if (batch_bytes_ == 0) return;
  auto [status, lower_keys] = table_.list_nodes();
  if (table_.view().is_overfull(status.hashed)) return give_up();
  Topology grown = table_.number_leaves(std::move(lower_keys));
  if (!is_worth_moving(grown.leaves * i64{sizeof(LeafMask) + sizeof(u32)})) return give_up();
  if (grown.leaves > topology_.leaves) {
    auto moved = Buffer<LeafMask>::zeroed(device_, grown.leaves);
    if (topology_.leaves > 0) scatter(masks_, topology_.numbers_in(grown).data(), moved.data());
    masks_ = std::move(moved);
    topology_ = std::move(grown);
  }
  pass_over(device_, points, table_, MarkVoxels{reinterpret_cast<u32*>(masks_.data())});
}

Buffer<LeafMask> RunningMasks::finish() && {
  topology_ = {};
  return std::move(masks_);
}

}  // namespace shardwork::voxels
