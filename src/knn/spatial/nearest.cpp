#include "knn/spatial/nearest.hpp"

#include "knn/spatial/tree_offer.hpp"

namespace shardwork::knn {
const u32* SpatialQueries::order_for(Device& device, const Pairing& pairing) {
  const Range rows = pairing.queries.rows;
  if (pairing.skips_self && rows.begin == pairing.block.rows.begin && rows.end == pairing.block.rows.end)
    return nullptr;
  if (order_.size() == 0) order_ = curve_order(device, pairing.shape, pairing.queries.values, rows.size());
  return order_.data();
}

void offer_tree(Device& device, const Pairing& pairing, const SpatialTree& tree, SpatialQueries& queries,
                bool starts_lists) {
  run_kernel(device, TreeOffer{pairing, tree, queries.order_for(device, pairing), starts_lists});
}

RowTable<Key> search_spatially(const Job& job, const RowTable<float>& vectors, const RowTable<float>& queries,
                               int width) {
  RowTable<Key> lists(job.team, queries.starts(), width, job.plan.resident);
  if (width == 0) return lists;
  const Range own = lists.own();
  for (const Range rows : lists.batches(job.plan.resident ? max_vectors : job.plan.block_rows)) {
    const Window<float> asking = queries.read(rows);
    const Window<Key> window = lists.blank(rows);
    SpatialQueries batch;
    bool starts_lists = true;
    vectors.visit(job.plan.block_rows, rows.begin, [&](const Window<float>& block) {
      job.team.report("exact search",
                      static_cast<double>(rows.begin - own.begin) / static_cast<double>(own.size() + 1));
      if (rows.size() == 0) return;
      const Pairing pairing{job.shape,   uncoded(asking), uncoded(block),
                            window.data, width,           &vectors == &queries};
      offer_tree(job.device(), pairing, SpatialTree(job.device(), job.shape, pairing.block), batch,
                 std::exchange(starts_lists, false));
    });
    lists.write(window);
  }
  return lists;
}

}  // namespace shardwork::knn
