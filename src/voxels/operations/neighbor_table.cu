// The rows of the voxels around each voxel. A shard looks among its own leaves, and then asks the others for
// what lies outside its stretch of the grid.
#include "device/message.hpp"
#include "voxels/leaf_finder.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct WriteVoxelSite {
  LeavesView leaves;
  i64 leaf_count;
  i64 first_voxel;
  Site* sites;

  SW_HD void operator()(i64 index) const {
    const i64 voxel = first_voxel + index;
    const i64 leaf = lower_bound(leaves.voxel_starts, {0, leaf_count}, voxel + 1) - 1;
    const u64* words = leaves[leaf].mask.words;
    i64 before = voxel - leaves.voxel_starts[leaf];
    u32 word = 0;
    for (; before >= count_bits(words[word]); ++word) before -= count_bits(words[word]);
    u64 rest = words[word];
    for (; before > 0; --before) rest &= rest - 1;
    const Site site = leaves.site_of(leaf);
    sites[index] = {child_origin<3, 0>(site.voxel, (word * 64) + lowest_bit(rest)), site.cloud};
  }
};

/// A column is the `size` entries that differ in z alone. A window has at most 2^32 entries, since a
/// GPU divides narrow numbers much faster.
struct Entries {
  const Site* centres;
  u32 size;
  i64* rows;

  SW_HD Site site_of(u32 column, u32 step) const {
    const Site centre = centres[column / (size * size)];
    const u32 place = column % (size * size);
    const i64 radius = size / 2;
    const Triple<i64> wide{centre.voxel.x - radius + (place / size), centre.voxel.y - radius + (place % size),
                           centre.voxel.z - radius + step};
    const Coord voxel{static_cast<i32>(wide.x), static_cast<i32>(wide.y), static_cast<i32>(wide.z)};
    return voxel.x == wide.x && voxel.y == wide.y && voxel.z == wide.z ? Site{voxel, centre.cloud}
                                                                       : Site::nowhere();
  }
  SW_HD Site site_of(i64 entry) const { return site_of(entry / size, entry % size); }
};

struct FindColumn {
  Entries entries;
  FinderView finder;

  SW_HD void operator()(i64 column) const {
    Site last = Site::nowhere();
    i64 leaf = -1;
    for (u32 step = 0; step < entries.size; ++step) {
      const Site site = entries.site_of(column, step);
      if (!site.shares_node(last, leaf_shift)) leaf = finder.leaf_of(site);
      last = site;
      entries.rows[(column * entries.size) + step] = finder.voxel_in(leaf, site.voxel);
    }
  }
};

struct LiesElsewhere {
  Entries entries;
  WordPair first_key;
  WordPair end_key;

  SW_HD bool operator()(i64 entry) const {
    if (entries.rows[entry] >= 0) return false;
    const WordPair key = entries.site_of(entry).key();
    return key < first_key || !(key < end_key);
  }
};

struct WriteEntrySite {
  Entries entries;
  const i64* chosen;
  Site* sites;

  SW_HD void operator()(i64 index) const { sites[index] = entries.site_of(chosen[index]); }
};

void ask_other_shards(Communicator& team, const GridPart& part, const LeafFinder& finder,
                      const Entries& entries, i64 count) {
  Device& device = team.device();
  const WordPair first_key = team.rank() == 0 ? WordPair{} : part.splitters[team.rank() - 1];
  const Buffer<i64> chosen =
      select_indices(device, count, LiesElsewhere{entries, first_key, part.splitters[team.rank()]});
  const Buffer<Site> sites(device, chosen.size() - 1);
  for_each(device, sites.size(), WriteEntrySite{entries, chosen.data(), sites.data()});
  const Route route = route_to_owners(team, part, sites.size(), SiteInList{sites.data()});
  const Buffer<i64> rows(device, sites.size());
  route.reply<i64>(finder.voxels_of(route.send(sites.data())).data(), -1, rows.data());
  scatter(rows, chosen.data(), entries.rows);
}

// At worst every entry of every shard asks the same one.
std::vector<Range> cut_windows(Communicator& team, const GridPart& part, i64 columns) {
  const Device& device = team.device();
  const i64 voxel_bytes = i64{sizeof(Site)} + (team.size() == 1 ? 0 : columns * (80 + (24 * team.size())));
  i64 length = (device.is_cuda() ? i64{1} << 32 : i64{1} << 24) / columns;
  const i64 wanted_bytes = 8 * voxel_bytes * lesser(length, part.voxels.size());
  if (device.has_explicit_budget()) require_budget(4 * voxel_bytes, device.budget());
  if (!team.all_budgets_allow(wanted_bytes))
    length = std::clamp<i64>(team.least_budget() / 8 / voxel_bytes, 1, length);
  std::vector<Range> windows = pieces_of({0, part.voxels.size()}, length);
  windows.resize(team.max(windows.size()));
  return windows;
}

}  // namespace

ShardedArray neighbor_table(const VoxelGrid& grid, i64 size) {
  return grid.state().collect_slices([&](Communicator& team, const GridPart& part) {
    if (size < 1 || size > max_kernel_size || size % 2 == 0)
      throw InputError(message("the kernel's size must be odd, from 1 to ", max_kernel_size, ", not ", size));
    if (!team.all_equal(size)) throw InputError("the ranks were given different kernel sizes");
    Device& device = team.device();
    if (device.has_explicit_budget()) device.leave_for_scratch(device.budget() / 2);
    const i64 columns = size * size * size;
    const std::vector<Range> windows = cut_windows(team, part, columns);
    auto table = Buffer<i64>::result(device, part.voxels.size() * columns);
    const LeafFinder finder(device, part, table.size());
    for (const Range window : windows) {
      team.report("finding neighbours",
                  static_cast<double>(window.begin) / static_cast<double>(part.voxels.size() + 1));
      const Buffer<Site> centres(device, window.size());
      for_each(device, window.size(),
               WriteVoxelSite{part.all_leaves(), part.leaves.size(), window.begin, centres.data()});
      const Entries entries{centres.data(), static_cast<u32>(size), table.data() + (window.begin * columns)};
      for_each(device, window.size() * size * size, FindColumn{entries, finder.view()});
      if (team.size() > 1) ask_other_shards(team, part, finder, entries, window.size() * columns);
    }
    return to_slice(std::move(table), 0, columns);
  });
}

}  // namespace shardwork
