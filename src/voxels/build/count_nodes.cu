// What the NanoVDB buffer of a compact grid would hold.
#include "device/algorithms/reduce_all.hpp"
#include "voxels/build/compact.hpp"
#include "voxels/nanovdb/nodes.hpp"

namespace shardwork::voxels {
namespace {

struct CountNewNodes {
  using Value = NodeCount;
  LeavesView leaves;
  Site before_first;

  SW_HD NodeCount operator()(i64 leaf) const {
    const Site site = leaves.site_of(leaf);
    const Site before = leaf == 0 ? before_first : leaves.site_of(leaf - 1);
    return {Bounds::of(leaves[leaf].box), site.shares_node(before, lower_shift) ? 0 : 1,
            site.shares_node(before, upper_shift) ? 0 : 1};
  }
};

Site last_leaf_of_earlier_shards(Communicator& team, const GridPart& part) {
  const bool is_asked = part.leaves.size() > 0 && part.leaves.end < part.info.leaves;
  const std::vector<Site> lasts =
      team.gather(is_asked ? part.read_site(part.leaves.size() - 1) : Site::nowhere());
  return team.rank() == 0 ? Site::nowhere() : lasts[team.rank() - 1];
}

}  // namespace

void count_nodes(Communicator& team, GridPart& part) {
  const CountNewNodes count{part.all_leaves(), last_leaf_of_earlier_shards(team, part)};
  NodeCount all = NodeCount::identity();
  for (const NodeCount& each : team.gather(reduce_all(team.device(), part.leaves.size(), count)))
    all.merge(each);
  describe_nodes(part, all);
}

void describe_nodes(GridPart& part, const NodeCount& all) {
  part.info.lower_nodes = all.lowers;
  part.info.upper_nodes = all.uppers;
  part.layout = nanovdb::Layout::of(part.info, 0);
  part.info.bytes = part.info.clouds ? 0 : part.layout.bytes;
  describe_front(part, {all.bounds.box, static_cast<u32>(all.uppers), 0, {}});
}

}  // namespace shardwork::voxels
