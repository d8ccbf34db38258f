// The memory formula. docs/knn.md states it.

#include "knn/job.hpp"
#include "knn/kernels/kernels.hpp"

namespace shardwork::knn {
namespace {

// What every shard holds whatever the budget: the sample, the cells, and each row's place among them.
i64 fixed_bytes(const Sizes& sizes, int shards) {
  const i64 common = (256 << 10) + (6 * tile_padding * sizes.coded_bytes()) +
                     (2 * lesser(sample_rows, sizes.rows) * sizes.coded_bytes());
  if (!sizes.may_approximate) return common;
  return common + (28 * sizes.rows) + (8 * sizes.cell_count() * sizes.coded_bytes()) +
         (8 * sample_rows * (sizes.k + 2) * (shards + 3));
}

i64 resident_bytes(const Sizes& sizes, int shards) {
  const i64 list_bytes = (8 * i64{sizes.list_width()}) + (8 * (i64{sizes.k} + 1));
  const i64 visitor = shards == 1 ? 0 : greater(sizes.coded_bytes(), list_bytes);
  if (!sizes.may_approximate) {
    return (sizes.most_own_rows *
            (sizes.coded_bytes() + visitor + (sizes.most_own_queries > 0 ? 0 : list_bytes))) +
           (sizes.most_own_queries * (sizes.coded_bytes() + list_bytes));
  }
  return sizes.most_own_rows * ((2 * sizes.coded_bytes()) + list_bytes + (6 * links_per_row) + visitor);
}

// The vectors and the links, with two bits for each. A shard's rows are on their way both in and out.
i64 replica_bytes(const Sizes& sizes, int shards) {
  if (shards == 1 || !sizes.may_approximate) return 0;
  return (sizes.rows * (sizes.coded_bytes() + (4 * links_per_row) + 1)) +
         (sizes.most_own_rows * greater<i64>(sizes.coded_bytes(), 4 * links_per_row));
}

}  // namespace

Needs needs_of(const Sizes& sizes, int shards) {
  return {fixed_bytes(sizes, shards), resident_bytes(sizes, shards), replica_bytes(sizes, shards)};
}

Plan make_plan(Communicator& team, const Sizes& sizes, Needs needs) {
  const i64 budget = team.least_budget();
  const auto [fixed, resident, replicas] = needs;
  const i64 block_row_bytes = 2 * (sizes.coded_bytes() + (8 * i64{sizes.list_width()}) + (4 * links_per_row));
  // Fewer than some hundred rows at a time would take for ever.
  const i64 least_batch = 128 * (block_row_bytes + (sizes.may_approximate ? 4 * candidates_per_row : 0));
  const i64 spare = budget - fixed;
  require_budget(fixed + (2 * least_batch), budget);
  const i64 most_held = (spare - least_batch) / 4 * 3;
  if (resident > most_held) return {false, spare / 4 / block_row_bytes, spare / 4 * 3};
  const bool has_replicas = replicas > 0 && resident + replicas <= most_held;
  const i64 left = spare - resident - (has_replicas ? replicas : 0);
  const i64 ample = team.device().is_cuda() ? i64{2} << 30 : i64{512} << 20;
  return {true, greater<i64>(1, sizes.most_own_rows),
          team.min(lesser(left / 8 * 7, team.size() == 1 ? ample : 2 * ample)), has_replicas};
}

}  // namespace shardwork::knn
