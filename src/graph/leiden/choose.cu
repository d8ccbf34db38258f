#include "graph/leiden/choose.hpp"

namespace shardwork::graph {
namespace {

struct IsHeavy {
  CsrView csr;

  SW_HD bool operator()(i64 row) const { return csr.edges_of(row).size() > longest_light_row; }
};

// Twice as many as the row can meet groups, and one to spare.
struct CountSlots {
  Adjacency graph;
  const i64* heavy_rows;
  i64* slots;

  SW_HD void operator()(i64 heavy) const {
    const i64 row = heavy_rows[heavy];
    const i64 groups = row < graph.csr.rows ? lesser(graph.csr.edges_of(row).size(), graph.vertices) : 0;
    slots[heavy] = 2 * lesser<i64>(groups + 1, INT32_MAX);
  }
};

}  // namespace

Chooser::Chooser(Device& device, const Level& level)
    : device_(device),
      heavy_rows_(select_indices(device, level.rows.graph.csr.rows, IsHeavy{level.rows.graph.csr})) {
  if (heavy_rows_.size() > 1) {
    table_starts_ = {device, heavy_rows_.size()};
    for_each(device, table_starts_.size(),
             CountSlots{level.rows.graph, heavy_rows_.data(), table_starts_.data()});
    exclusive_scan(device, table_starts_.data(), table_starts_.size());
    const i64 slots = table_starts_.read(table_starts_.size() - 1);
    table_groups_ = Buffer<u32>::zeroed(device, slots);
    table_weights_ = Buffer<u64>::zeroed(device, slots);
    used_slots_ = {device, device.is_cuda() ? 0 : slots / 2};
  }
  rows_ = {level.rows.graph,     level.rows.weights.data(), heavy_rows_.data(),
           table_starts_.data(), table_groups_.data(),      table_weights_.data()};
}

}  // namespace shardwork::graph
