// A first pass over the records finds the distinct leaves, and a second sets their voxels. So only the sites
// of the leaves are sorted, and the records pass through in batches.
#include "device/algorithms/selection.hpp"
#include "voxels/build/compact.hpp"
#include "voxels/build/distinct_leaves.hpp"
#include "voxels/build/offsets.hpp"
#include "voxels/build/plan.hpp"
#include "voxels/leaf_finder.hpp"

namespace shardwork::voxels {
namespace {

// The sites take up to half of the budget, and a batch of records a quarter.
constexpr i64 budget_per_site = 2 * bytes_to_sort_leaf;

struct HasVoxels {
  const LeafRecord* records;

  SW_HD bool operator()(i64 index) const { return !records[index].mask.is_empty(); }
};

struct KeepSite {
  SelectionView chosen;
  const LeafRecord* records;
  Site* sites;

  SW_HD void operator()(i64 index) const {
    if (chosen.has(index)) sites[chosen.rank(index)] = records[index].leaf;
  }
};

struct StartLeaf {
  const Site* sites;
  LeavesView leaves;
  i32* clouds;

  SW_HD void operator()(i64 leaf) const {
    leaves[leaf] = {{sites[leaf].voxel, {}, 0}, {}, {}};
    if (clouds != nullptr) clouds[leaf] = sites[leaf].cloud;
  }
};

struct SiteOfRecord {
  const LeafRecord* records;

  SW_HD Site operator()(i64 index) const {
    return records[index].mask.is_empty() ? Site::nowhere() : records[index].leaf;
  }
};

struct MergeRecord {
  FinderView finder;
  const LeafRecord* records;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = finder.leaf_of(SiteOfRecord{records}(index));
    for (int word = 0; leaf >= 0 && word < LeafMask::size; ++word) {
      u64* held = &finder.leaves[leaf].mask.words[word];
      const u64 bits = records[index].mask.words[word];
      if (bits != 0 && (bits & ~peek(held)) != 0) atomic_or(held, bits);
    }
  }
};

struct CountLeafVoxels {
  LeavesView leaves;

  SW_HD u32 operator()(i64 leaf) const { return leaves[leaf].mask.count(); }
};

struct FinishLeaf {
  LeavesView leaves;
  i64 first_voxel;

  SW_HD void operator()(i64 leaf) const {
    nanovdb::Leaf& own = leaves[leaf];
    own = nanovdb::index_leaf(own.box.low, own.mask, first_voxel + leaves.voxel_starts[leaf]);
  }
};

class Collector {
 public:
  Collector(Communicator& team, const LeafSource& source, GridPart& part)
      : team_(team),
        device_(team.device()),
        source_(source),
        part_(part),
        packing_(source.bounds, part.info.clouds.value_or(1)),
        enough_(bytes_to_collect(greater(team.sum(source.items), source.later_items))) {
    if (device_.has_explicit_budget()) {
      if (device_.budget() < least_spare_bytes) require_budget(enough_, device_.budget());
      device_.leave_for_scratch(device_.budget() / 4 * 3);
    }
    batches_ = cut_batches();
  }

  void run() {
    start_leaves(deal_leaves(team_, find_own_leaves(), packing_, [&](i64 sites) { require_room(sites); }));
    set_voxels();
    const LeavesView leaves = part_.all_leaves();
    extend_offsets(part_.voxel_starts, 0, part_.leaves.size(), CountLeafVoxels{leaves});
    part_.number_voxels(team_, part_.voxel_starts.read(part_.leaves.size()));
    for_each(device_, part_.leaves.size(), FinishLeaf{leaves, part_.voxels.begin});
    count_nodes(team_, part_);
  }

 private:
  // A record is made, grouped and sent, and one shard may be sent those of all.
  std::vector<Range> cut_batches() {
    const i64 item_bytes = ((3 + team_.size()) * i64{sizeof(LeafRecord)}) + source_.bytes_to_make;
    i64 length = lesser<i64>(team_.max(source_.items), device_.is_cuda() ? 1 << 25 : 1 << 19);
    if (!team_.all_budgets_allow(4 * length * item_bytes)) length = team_.least_budget() / 4 / item_bytes;
    std::vector<Range> batches = pieces_of({0, source_.items}, greater<i64>(length, 1));
    batches.resize(team_.max(batches.size()));
    return batches;
  }

  void require_room(i64 sites) const {
    if (!device_.budget_allows(sites * budget_per_site)) require_budget(enough_, device_.budget());
  }

  Buffer<LeafRecord> make(std::size_t round, double pass) {
    team_.report(source_.stage,
                 (pass + (static_cast<double>(round) / static_cast<double>(batches_.size()))) / 2);
    return only_batch_.size() > 0 ? std::move(only_batch_) : source_.make(batches_[round]);
  }

  Buffer<Site> sites_of(const Buffer<LeafRecord>& records) const {
    const Selection chosen = Selection::of(device_, records.size(), HasVoxels{records.data()});
    Buffer<Site> sites(device_, chosen.size());
    for_each(device_, records.size(), KeepSite{chosen.view(), records.data(), sites.data()});
    return sites;
  }

  // The lists are merged whenever they have doubled, or before they would outgrow the budget.
  Buffer<Site> find_own_leaves() {
    std::vector<Buffer<Site>> lists;
    lists.emplace_back(device_, 0);
    i64 held = 0;
    const auto merge = [&] {
      if (lists.size() == 1) return;
      Buffer<Site> merged = distinct_leaves(std::exchange(lists, {}), packing_);
      held = merged.size();
      lists.push_back(std::move(merged));
    };
    for (std::size_t round = 0; round < batches_.size(); ++round) {
      const i64 coming = batches_[round].size();
      if (held >= 2 * lists.front().size() || !device_.budget_allows((held + coming) * budget_per_site))
        merge();
      Buffer<LeafRecord> records = make(round, 0);
      lists.push_back(sites_of(records));
      held += lists.back().size();
      require_room(held);
      if (batches_.size() == 1 && team_.size() == 1) only_batch_ = std::move(records);
    }
    merge();
    return std::move(lists.front());
  }

  void start_leaves(const Buffer<Site>& sites) {
    part_.take_leaves(team_, team_.sum(sites.size()));
    part_.allocate_compact();
    for_each(device_, sites.size(), StartLeaf{sites.data(), part_.all_leaves(), part_.clouds.data()});
    part_.find_splitters(team_);
  }

  void set_voxels() {
    const LeafFinder finder(device_, part_, source_.items);
    for (std::size_t round = 0; round < batches_.size(); ++round) {
      Buffer<LeafRecord> records = make(round, 1);
      if (team_.size() > 1)
        records =
            route_to_owners(team_, part_, records.size(), SiteOfRecord{records.data()}).send(records.data());
      for_each(device_, records.size(), MergeRecord{finder.view(), records.data()});
    }
  }

  Communicator& team_;
  Device& device_;
  const LeafSource& source_;
  GridPart& part_;
  KeyPacking packing_;
  i64 enough_;
  std::vector<Range> batches_;
  Buffer<LeafRecord> only_batch_;  // kept for the second pass
};

}  // namespace

i64 bytes_to_collect(i64 items) {
  return least_spare_bytes + (lesser(items, i64{1} << 50) * budget_per_site);
}

void collect_leaves(Communicator& team, const LeafSource& source, GridPart& part) {
  Collector(team, source, part).run();
}

}  // namespace shardwork::voxels
