// Few points, scattered points and batches are sorted by voxel. One shard with room for all their keys writes
// its leaves straight from those.
#include "device/algorithms/reduce_all.hpp"
#include "device/message.hpp"
#include "voxels/build/key_packing.hpp"
#include "voxels/build/make_records.hpp"
#include "voxels/build/plan.hpp"

namespace shardwork::voxels {
namespace {

constexpr const char* stage = "finding voxels";

struct SurveyPoint {
  using Value = Survey;
  PointBatch points;
  bool skip_invalid;

  SW_HD Survey operator()(i64 index) const {
    Survey survey = Survey::identity();
    survey.least_cloud = survey.greatest_cloud = points.cloud(index);
    if (Coord voxel{}; points.voxel_of(index, voxel)) {
      survey.bounds = {{voxel, voxel}};
    } else if (skip_invalid && !is_finite(points.position(index))) {
      survey.skipped = 1;
    } else {
      survey.first_bad_row = points.rows.begin + index;
    }
    return survey;
  }
};

struct PointAsRecord {
  PointBatch points;

  SW_HD LeafRecord operator()(i64 row) const {
    const Site site = points.site(row - points.rows.begin);
    LeafRecord record{site.leaf(), {}};
    if (!site.is_nowhere()) record.mask.set(offset_in_leaf(site.voxel));
    return record;
  }
};

struct PackPoint {
  PointBatch points;
  KeyPacking packing;
  u64* keys;

  SW_HD void operator()(i64 index) const {
    const Site site = points.site(index);
    keys[points.rows.begin + index] = site.is_nowhere() ? ~u64{0} : packing.pack(site);
  }
};

// One scan numbers the leaves, in the high half of a count, and the voxels.
struct SortedKeys {
  const u64* keys;
  i64 count;

  SW_HD bool starts_voxel(i64 index) const { return index == 0 || keys[index] != keys[index - 1]; }
  SW_HD bool starts_leaf(i64 index) const {
    return index == 0 || (keys[index] ^ keys[index - 1]) >= leaf_voxels;
  }
  SW_HD static i64 leaves_in(i64 counts) { return counts >> 32; }
  SW_HD static i64 voxels_in(i64 counts) { return counts & 0xffffffff; }
};

struct CountStarts {
  SortedKeys sorted;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    const bool is_new = index < sorted.count && sorted.starts_voxel(index);
    counts[index] = is_new ? 1 + (sorted.starts_leaf(index) ? i64{1} << 32 : 0) : 0;
  }
};

struct KeepFirstOfVoxel {
  SortedKeys sorted;
  const i64* counts_before;
  u64* voxel_keys;
  i64* voxel_starts;

  SW_HD void operator()(i64 index) const {
    const bool is_end = index == sorted.count;
    if (!is_end && !sorted.starts_voxel(index)) return;
    const i64 voxel = SortedKeys::voxels_in(counts_before[index]);
    if (!is_end) voxel_keys[voxel] = sorted.keys[index];
    if (is_end || sorted.starts_leaf(index))
      voxel_starts[SortedKeys::leaves_in(counts_before[index])] = voxel;
  }
};

struct WriteLeafOfKeys {
  const u64* voxel_keys;
  KeyPacking packing;
  LeavesView leaves;
  i32* clouds;

  SW_HD void operator()(i64 leaf) const {
    const Range voxels = leaves.voxels_of(leaf);
    LeafMask mask{};
    for (i64 voxel = voxels.begin; voxel < voxels.end; ++voxel) {
      // Constant indices keep the mask in a GPU's registers.
      const u64 offset = voxel_keys[voxel] % leaf_voxels;
      for (u64 word = 0; word < LeafMask::size; ++word)
        mask.words[word] |= word == offset / 64 ? u64{1} << (offset % 64) : 0;
    }
    const Site site = packing.unpack(voxel_keys[voxels.begin]).leaf();
    leaves[leaf] = nanovdb::index_leaf(site.voxel, mask, voxels.begin);
    if (clouds != nullptr) clouds[leaf] = site.cloud;
  }
};

bool can_sort_at_once(const Communicator& team, const PointInput& input, const KeyPacking& packing) {
  const Device& device = team.device();
  // The keys, their counts and the voxels' keys; the points as they are read; and on a GPU the grid.
  const i64 row_bytes = 26 + 32 + (device.is_cuda() ? i64{sizeof(nanovdb::Leaf)} + 12 : 0);
  return team.size() == 1 && packing.fits() && input.rows() < INT32_MAX &&
         device.budget_allows(least_spare_bytes + (input.rows() * row_bytes));
}

void sort_at_once(Communicator& team, PointInput& input, const KeyPacking& packing, GridPart& part) {
  Device& device = team.device();
  Buffer<u64> keys(device, input.rows());
  for (const Range rows : input.batches()) {
    team.report(stage, static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    for_each(device, rows.size(), PackPoint{input.batch(rows), packing, keys.data()});
  }
  sort_keys(keys, packing.bits() + (part.info.skipped > 0 ? 1 : 0));

  const SortedKeys sorted{keys.data(), input.rows() - part.info.skipped};
  const Buffer<i64> counts(device, sorted.count + 1);
  for_each(device, counts.size(), CountStarts{sorted, counts.data()});
  exclusive_scan(device, counts.data(), counts.size());
  const i64 totals = counts.read(sorted.count);
  const Buffer<u64> voxel_keys(device, SortedKeys::voxels_in(totals));
  part.take_leaves(team, SortedKeys::leaves_in(totals));
  for_each(device, counts.size(),
           KeepFirstOfVoxel{sorted, counts.data(), voxel_keys.data(), part.voxel_starts.data()});
  part.allocate_compact();
  for_each(device, part.leaves.size(),
           WriteLeafOfKeys{voxel_keys.data(), packing, part.all_leaves(), part.clouds.data()});
  part.number_voxels(team, voxel_keys.size());
  part.find_splitters(team);
  count_nodes(team, part);
}

}  // namespace

Survey survey_points(Communicator& team, PointInput& input, bool skip_invalid) {
  Device& device = team.device();
  // Even a budget that is too small must learn how much would do.
  const Device::Overdraft overdraft(device, least_spare_bytes + device.held_by_others());
  Survey survey = Survey::identity();
  for (const Range rows : input.batches()) {
    team.report("finding leaves", static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    survey.merge(reduce_all(device, rows.size(), SurveyPoint{input.batch(rows), skip_invalid}));
    if (survey.first_bad_row < rows.end) input.refuse(survey.first_bad_row);
  }
  return survey;
}

void sort_points(Communicator& team, PointInput& input, const Survey& own, GridPart& part) {
  Survey all = Survey::identity();
  for (const Survey& each : team.gather(own)) all.merge(each);
  if (all.least_cloud < 0 || all.greatest_cloud >= max_clouds) {
    throw InputError(message("batch numbers must be from 0 to ", max_clouds - 1, ", not ",
                             all.least_cloud < 0 ? all.least_cloud : all.greatest_cloud));
  }
  if (input.has_clouds()) part.info.clouds = all.greatest_cloud + 1;
  part.info.skipped = all.skipped;
  part.info.points = input.total_rows() - all.skipped;

  const KeyPacking packing(all.bounds, all.greatest_cloud + 1);
  if (can_sort_at_once(team, input, packing)) return sort_at_once(team, input, packing, part);
  if (team.device().has_explicit_budget()) input.drop_copy();
  const auto make = [&](Range rows) {
    return make_records(team.device(), rows, PointAsRecord{input.batch(rows)});
  };
  collect_leaves(team, {stage, all.bounds, input.rows(), make}, part);
}

}  // namespace shardwork::voxels
