// The memory formula. docs/voxels.md states it.
#include "voxels/build/plan.hpp"

#include "voxels/nanovdb/format.hpp"

namespace shardwork::voxels {
namespace {

constexpr i64 route_bytes_per_row = 36;
constexpr i64 bytes_to_send = 56;
constexpr i64 mask_bytes = sizeof(LeafMask);
// From here on, a window that leaves half the budget to the grid still holds any leaf.
constexpr i64 ample_spare_bytes = 64 << 20;

/// Shards may touch the same nodes, so the sums over them are upper bounds for the grid.
struct Counts {
  i64 uppers = 0;
  i64 lowers = 0;
  i64 leaves = 0;
  i64 skipped = 0;
  i64 shards_without_table = 0;
  i64 shards_without_keys = 0;
};

Counts add_up_counts(Communicator& team, const TouchedLeaves& touched) {
  const Counts mine{touched.topology.uppers, touched.topology.lowers() + touched.estimated_lowers,
                    touched.topology.leaves, touched.skipped,
                    touched.table ? 0 : 1,   touched.estimated_lowers > 0 ? 1 : 0};
  Counts all;
  for (const Counts& each : team.gather(mine)) {
    all.uppers += each.uppers;
    all.lowers += each.lowers;
    all.leaves += each.leaves;
    all.skipped += each.skipped;
    all.shards_without_table += each.shards_without_table;
    all.shards_without_keys += each.shards_without_keys;
  }
  return all;
}

/// A shard's share of the grid, if it gets this many points.
i64 result_bytes(const Job& job, const Counts& all, i64 points) {
  const int shards = job.team.size();
  const i64 branches = (divide_up(all.uppers, shards) * nanovdb::upper_bytes) +
                       (divide_up(all.lowers, shards) * nanovdb::lower_bytes);
  return (job.with_buffer ? branches : 0) +
         (divide_up(all.leaves, shards) * (nanovdb::traits_of(job.grid).leaf_bytes + 16)) +
         (all.lowers * lower_word_bytes) +
         (job.grid == GridKind::points ? points * job.input.point_bytes() : 0);
}

// One shard may own the leaves of all points.
i64 sorting_bytes(const Job& job, const Counts& all) {
  const PointInput& input = job.input;
  const i64 key = all.leaves * leaf_voxels <= UINT32_MAX ? 4 : 8;
  const i64 record = key + input.point_bytes();
  const i64 sorting = (input.rows() * key) + (input.total_rows() * (record + key + 1));
  if (job.team.size() == 1 && all.skipped == 0) return sorting;
  return sorting + (input.rows() * (route_bytes_per_row + record)) + (input.total_rows() * record);
}

i64 resident_scratch_bytes(const Job& job, const TouchedLeaves& touched, const Counts& all) {
  const i64 owned = divide_up(all.leaves, job.team.size());
  const i64 routing_table = job.grid == GridKind::index ? 0 : 8 * all.lowers * lower_word_bytes;
  i64 bytes = least_spare_bytes + (all.lowers * least_bytes_per_lower) + (owned * (mask_bytes + 16)) +
              greater(touched.table ? touched.table->bytes() : 0, routing_table);
  if (job.team.size() > 1) bytes += (all.lowers + touched.topology.lowers()) * lower_word_bytes;
  if (job.grid == GridKind::points)
    return bytes + sorting_bytes(job, all) + job.input.bytes_to_read_at_once();
  if (job.team.size() > 1) bytes += (touched.topology.leaves + all.leaves) * (mask_bytes + 4);
  if (job.grid == GridKind::density) bytes += 8 * lesser(owned * leaf_voxels, job.input.total_rows());
  return bytes + job.input.kept_bytes();
}

bool fits_resident(const Job& job, const TouchedLeaves& touched, const Counts& all) {
  if (all.shards_without_table > 0) return false;
  i64 bytes = resident_scratch_bytes(job, touched, all);
  if (job.device().is_cuda()) bytes += result_bytes(job, all, job.input.total_rows());
  // A batch of points takes an eighth of the budget.
  if (!job.input.is_resident() || job.grid == GridKind::density) bytes += bytes / 7;
  return job.team.all_budgets_allow(bytes);
}

i64 spare_bytes_for_leaf(i64 items, i64 item_bytes) {
  return 3 * ((items * item_bytes) + window_bytes_per_leaf);
}

// The fullest leaf of a Point grid is not known yet, so the budget that is named allows for any.
void refuse(const Job& job, i64 node_bytes, i64 budget) {
  const i64 points =
      job.grid == GridKind::points ? lesser(job.input.total_rows(), nanovdb::most_leaf_points) : 0;
  const i64 spare = spare_bytes_for_leaf(points, window_bytes_per_point(8, job.input.point_bytes()));
  require_budget(greater(node_bytes + greater(least_spare_bytes, spare), budget + 1), budget);
}

Plan plan_windows(const Job& job, const Counts& all) {
  Device& device = job.device();
  const i64 budget = job.team.least_budget();
  const i64 node_bytes = all.lowers * least_bytes_per_lower;
  const i64 spare = budget - node_bytes;
  if (spare < least_spare_bytes || all.shards_without_keys > 0) refuse(job, node_bytes, budget);

  // A GPU keeps a grid that leaves it room to work, and else only the smaller tables.
  const i64 result = result_bytes(job, all, divide_up(job.input.total_rows(), job.team.size()));
  const bool keeps_result = device.is_cuda() && spare >= ample_spare_bytes && result <= spare / 2;
  const i64 scratch = job.team.min(keeps_result ? spare / 2 : spare / 8 * 7);
  device.leave_for_scratch(node_bytes + scratch);
  return {.resident = false,
          .window_bytes = scratch / 2,
          .batch_bytes = scratch / 4,
          .table_bytes = scratch / 8,
          .node_bytes = node_bytes,
          .budget = budget};
}

void for_each_window_to(const Job& job, Range owned, const std::function<i64(i64)>& end_of,
                        const Job::Fill& fill) {
  if (job.plan.resident) return fill(owned);
  Range window{owned.begin, owned.begin};
  do {
    window = {window.end, window.end == owned.end ? owned.end : lesser(end_of(window.end), owned.end)};
    fill(window);
  } while (job.team.max(owned.end - window.end) > 0);
}

}  // namespace

Job::Job(Communicator& shard, PointInput& points, const TouchedLeaves& touched, GridKind kind,
         bool writes_buffer)
    : team(shard), input(points), grid(kind), with_buffer(writes_buffer) {
  const Counts all = add_up_counts(team, touched);
  skipped = all.skipped;
  if (fits_resident(*this, touched, all)) return;
  input.drop_copy();
  plan = plan_windows(*this, all);
}

PointRouter Job::make_router(const Topology& topology) const {
  std::vector<Range> batches{{0, input.rows()}};
  if (!plan.resident) {
    // A row is staged, located, grouped and sent, and one shard may be sent the batches of all.
    const i64 row_bytes = route_bytes_per_row + ((8 + input.point_bytes()) * (2 + team.size()));
    const i64 most_rows = device().is_cuda() ? 1 << 26 : 1 << 22;
    batches = pieces_of(batches.front(), std::clamp<i64>(plan.batch_bytes / row_bytes, 1, most_rows));
  } else if (grid != GridKind::points) {
    batches = input.batches(bytes_to_send + (team.size() * i64{sizeof(u64)}));
  }
  return {team, input, topology, std::move(batches), plan.table_bytes};
}

void Job::for_each_window(Range owned, i64 leaf_bytes, const Fill& fill) const {
  for_each_window_to(*this, owned, [&](i64 first) { return first + (plan.window_bytes / leaf_bytes); }, fill);
}

void Job::for_each_window(Range owned, const Buffer<i64>& item_starts, i64 item_bytes,
                          const Fill& fill) const {
  const auto bytes_before = [&](i64 leaf) {
    return (item_starts.read(leaf - owned.begin) * item_bytes) + (leaf * window_bytes_per_leaf);
  };
  const auto last_end_that_fits = [&](i64 first) {
    const i64 limit = bytes_before(first) + plan.window_bytes;
    i64 low = first + 1;
    for (i64 high = owned.end; low < high;) {
      const i64 middle = high - ((high - low) / 2);
      if (bytes_before(middle) <= limit) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  };
  for_each_window_to(*this, owned, last_end_that_fits, fill);
}

void Job::require_window(i64 items, i64 item_bytes) const {
  const i64 most = team.max(items);
  if ((most * item_bytes) + window_bytes_per_leaf > plan.window_bytes)
    require_budget(plan.node_bytes + spare_bytes_for_leaf(most, item_bytes), plan.budget);
}

}  // namespace shardwork::voxels
