// Few points, scattered points and batches are sorted by voxel. One shard with room for all their keys writes
// its leaves straight from those.
#include "device/algorithms/reduce_all.hpp"
#include "device/message.hpp"
#include "voxels/build/make_records.hpp"
#include "voxels/build/plan.hpp"

namespace shardwork::voxels {
namespace {

constexpr const char* sorting_stage = "finding voxels";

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
  u64* nodes;

  SW_HD void operator()(i64 index) const {
    if (index == 0) *nodes = 0;  // which spares a launch
    const Site site = points.site(index);
    keys[points.rows.begin + index] = site.is_nowhere() ? ~u64{0} : packing.pack(site);
  }
};

struct SortedKeys {
  const u64* keys;
  i64 count;

  /// The bits in which a key differs from the one before.
  SW_HD u64 change_at(i64 index) const { return index == 0 ? ~u64{0} : keys[index] ^ keys[index - 1]; }
};

// Two counts share a word: leaves and voxels, so that one scan numbers both; and upper and lower nodes.
SW_HD i64 count_pair(bool high, bool low) { return (high ? i64{1} << 32 : 0) + (low ? 1 : 0); }
SW_HD i64 high_count(i64 pair) { return pair >> 32; }
SW_HD i64 low_count(i64 pair) { return pair & 0xffffffff; }

struct CountStarts {
  static constexpr i64 segment_keys = 512;
  using Value = Sum;
  SortedKeys sorted;
  int lower_bits;
  int upper_bits;
  i64* counts;
  u64* nodes;

  SW_HD Range items(i64 segment) const {
    return {segment * segment_keys, lesser(sorted.count + 1, (segment + 1) * segment_keys)};
  }
  SW_HD Sum load(i64 index) const {
    const u64 change = index < sorted.count ? sorted.change_at(index) : 0;
    counts[index] = count_pair(change >= leaf_voxels, change != 0);
    return {static_cast<u64>(count_pair(change >> upper_bits != 0, change >> lower_bits != 0))};
  }
  SW_HD void store(i64 /*segment*/, Sum sum) const {
    if (sum.total != 0) atomic_add(nodes, sum.total);
  }
};

struct KeepFirstOfVoxel {
  SortedKeys sorted;
  const i64* counts_before;
  u64* voxel_keys;
  i64* voxel_starts;

  SW_HD void operator()(i64 index) const {
    const bool is_end = index == sorted.count;
    const u64 change = is_end ? leaf_voxels : sorted.change_at(index);
    if (change == 0) return;
    const i64 voxel = low_count(counts_before[index]);
    if (!is_end) voxel_keys[voxel] = sorted.keys[index];
    if (change >= leaf_voxels) voxel_starts[high_count(counts_before[index])] = voxel;
  }
};

/// Where most voxels have a leaf to themselves, the leaves are twelve times the keys, and `coords` needs
/// none.
bool leaves_can_wait(const Device& device, i64 leaves, i64 voxels) {
  constexpr i64 least_leaves = 1 << 17;
  return !device.has_explicit_budget() && leaves >= least_leaves && 2 * leaves > voxels;
}

bool can_sort_at_once(const Communicator& team, const PointInput& input, const KeyPacking& packing) {
  const Device& device = team.device();
  // The keys, their counts, and their spares or the voxels' keys; the points as they are read; and on a GPU
  // the grid.
  const i64 row_bytes = 26 + 32 + (device.is_cuda() ? i64{sizeof(nanovdb::Leaf)} + 12 : 0);
  return team.size() == 1 && packing.fits() && input.rows() < INT32_MAX &&
         device.budget_allows(least_spare_bytes + (input.rows() * row_bytes));
}

void sort_at_once(Communicator& team, PointInput& input, const Bounds& bounds, const KeyPacking& packing,
                  GridPart& part) {
  Device& device = team.device();
  const i64 count = input.rows() - part.info.skipped;
  Buffer<u64> keys(device, input.rows());
  // The count of nodes follows the scan's total, so that one wait brings both.
  const Buffer<i64> counts(device, count + 2);
  auto* nodes = reinterpret_cast<u64*>(counts.data() + count + 1);
  if (input.rows() == 0) device.zero(nodes, sizeof(u64));
  for (const Range rows : input.batches()) {
    team.report(sorting_stage, static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    for_each(device, rows.size(), PackPoint{input.batch(rows), packing, keys.data(), nodes});
  }
  sort_keys(keys, packing.bits() + (part.info.skipped > 0 ? 1 : 0));

  const SortedKeys sorted{keys.data(), count};
  reduce_segments(device, divide_up(count + 1, CountStarts::segment_keys),
                  CountStarts{sorted, packing.bits_within(lower_shift), packing.bits_within(upper_shift),
                              counts.data(), nodes});
  exclusive_scan(device, counts.data(), count + 1);
  std::array<i64, 2> totals{};
  device.download(totals.data(), counts.data() + count, sizeof totals);
  const i64 leaves = high_count(totals[0]);
  const i64 voxels = low_count(totals[0]);

  const bool can_wait = leaves_can_wait(device, leaves, voxels);
  VoxelKeys voxel_keys{can_wait ? Buffer<u64>::result(device, voxels) : Buffer<u64>(device, voxels), packing};
  part.take_leaves(team, leaves);
  for_each(device, count + 1,
           KeepFirstOfVoxel{sorted, counts.data(), voxel_keys.keys.data(), part.voxel_starts.data()});
  if (can_wait) {
    part.unwritten_leaves = std::move(voxel_keys);
  } else {
    write_leaves_of_keys(part, voxel_keys);
  }
  part.number_voxels(team, voxels);
  part.find_splitters(team);
  describe_nodes(part, {bounds, low_count(totals[1]), high_count(totals[1])});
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
  if (can_sort_at_once(team, input, packing)) return sort_at_once(team, input, all.bounds, packing, part);
  if (team.device().has_explicit_budget()) input.drop_copy();
  const auto make = [&](Range rows) {
    return make_records(team.device(), rows, PointAsRecord{input.batch(rows)});
  };
  collect_leaves(team, {sorting_stage, all.bounds, input.rows(), make}, part);
}

}  // namespace shardwork::voxels
