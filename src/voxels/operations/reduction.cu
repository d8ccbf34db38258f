#include "voxels/operations/reduction.hpp"

#include "device/message.hpp"

namespace shardwork::voxels {
namespace {

i64 columns_of(Communicator& team, const Source& points, const Source& values) {
  if (values.rows() != points.rows())
    throw InputError(message("there are ", points.rows(), " points but ", values.rows(), " rows of values"));
  return greater<i64>(1, agree_on_format(team, values).columns);
}

}  // namespace

ValuePasses::ValuePasses(Communicator& team, const GridPart& part, const Source& points, const Source& values,
                         const Source& batch, Needs needs)
    : team_(team),
      part_(part),
      needs_rows_(needs.rows),
      points_(part.input_of(team, points, batch)),
      columns_(columns_of(team, points, values)),
      values_(team, values, share_of(team, points), Dtype::float64, columns_),
      lookup_(team, part, points_,
              (columns_ * (i64{sizeof(double)} + needs.bytes_per_value)) + (needs.rows ? 12 : 4)) {
  if (device().has_explicit_budget()) device().leave_for_scratch(device().budget() / 2);
}

void ValuePasses::deliver(i64 round) {
  if (round == held_round_) return;
  held_round_ = round;
  voxels_ = {};
  rows_ = {};
  sent_values_ = {};
  Delivery delivery = lookup_.deliver(round);
  voxels_ = std::move(delivery.voxels);
  held_values_ = static_cast<const double*>(values_.read(delivery.sent));
  if (needs_rows_)
    rows_ = sequence<i64>(device(), delivery.sent.size(), points_.first_global_row() + delivery.sent.begin);
  if (!delivery.route) return;
  sent_values_ = delivery.route->send(held_values_, columns_);
  held_values_ = sent_values_.data();
  if (needs_rows_) rows_ = delivery.route->send(rows_.data());
}

void ValuePasses::run(Range window, const std::function<void(const Arrivals&)>& take) {
  for (i64 round = 0; round < lookup_.rounds(); ++round) {
    deliver(round);
    take({window, voxels_.size(), columns_, voxels_.data(), held_values_, rows_.data()});
  }
}

std::vector<Range> ValuePasses::windows(i64 bytes_per_voxel) {
  const bool fits =
      !device().has_explicit_budget() && device().budget_allows(4 * owned().size() * bytes_per_voxel);
  const i64 length = fits ? owned().size() : device().spare_bytes() / 2 / bytes_per_voxel;
  std::vector<Range> windows = pieces_of(owned(), greater<i64>(1, length));
  windows.resize(team_.max(windows.size()), {owned().end, owned().end});
  return windows;
}

}  // namespace shardwork::voxels

namespace shardwork {

ShardedArray reduce_voxels(const VoxelGrid& grid, const Source& points, const Source& values, Reduction rule,
                           const Source& batch) {
  using namespace voxels;
  return grid.state().collect_slices([&](Communicator& team, const GridPart& part) {
    if (!team.all_equal(rule)) throw InputError("the ranks were given different reductions");
    ValuePasses passes(team, part, points, values, batch,
                       {rule == Reduction::mode ? mode_bytes_per_value : 0});
    switch (rule) {
      case Reduction::mean:
        return find_means(passes);
      case Reduction::direction:
        return find_directions(passes);
      case Reduction::mode:
        return find_modes(passes);
      case Reduction::min:
      case Reduction::max:
        return find_extremes(passes, rule == Reduction::max);
      case Reduction::sum:
        return find_sums(passes);
    }
    throw InputError("unknown reduction");
  });
}

ShardedArray voxel_means(const VoxelGrid& grid, const Source& points, const Source& values) {
  return reduce_voxels(grid, points, values, Reduction::mean);
}

ShardedArray voxel_directions(const VoxelGrid& grid, const Source& points, const Source& values) {
  return reduce_voxels(grid, points, values, Reduction::direction);
}

ShardedArray voxel_modes(const VoxelGrid& grid, const Source& points, const Source& values) {
  return reduce_voxels(grid, points, values, Reduction::mode);
}

}  // namespace shardwork
