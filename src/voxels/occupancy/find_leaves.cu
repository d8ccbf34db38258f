#include "voxels/occupancy/find_leaves.hpp"

#include <bitset>
#include <cmath>

#include "device/launch.hpp"
#include "voxels/build/plan.hpp"
#include "voxels/nanovdb/format.hpp"
#include "voxels/occupancy/point_passes.hpp"
#include "voxels/occupancy/running_masks.hpp"

namespace shardwork::voxels {
namespace {

constexpr i64 sampled_points = 2048;
// For so few points a dense box gains less than the wait for a sample costs.
constexpr i64 most_unsampled_points = 8 * sampled_points;
constexpr i64 usual_least_hashed = 256;
// A slot takes 1 KiB, so the box stays within twice the lower nodes that are known to exist.
constexpr i64 box_slots_per_seen_node = 64;
// A warp probes until its last lane is done, so a table that all points use is kept nearly empty.
constexpr i64 hashed_per_seen_node = 8;
// Numbering a table's leaves takes twice its size again, and the points up to three eighths of the budget.
constexpr i64 budget_per_table_byte = 5;
// With fewer, a lower node's words cost more than sorting its points.
constexpr i64 least_points_per_lower = 128;

SW_HD u64 hash_of_lower(Coord voxel) {
  const WordPair key = lower_key(voxel);
  return mix_bits(mix_bits(key.first) + key.second);
}

struct SampledVoxel {
  Coord voxel;
  i32 is_valid;
};

template <class T>
struct SamplePoints {
  const Triple<T>* points;
  i64 count;
  i64 sample_count;
  Quantizer quantizer;
  SampledVoxel* samples;

  SW_HD void operator()(i64 index) const {
    // Jittered, since a regular step can lock on to one column of a scan.
    const Range stretch = even_share(count, index, sample_count);
    SampledVoxel sample{};
    sample.is_valid =
        quantizer.voxel_of(points[stretch.begin + (mix_bits(index) % stretch.size())], sample.voxel) ? 1 : 0;
    samples[index] = sample;
  }
};

constexpr int register_bits = 12;

// HyperLogLog: a register keeps the longest run of zeros among the hashes that fall to it.
template <class T>
struct SketchNodes {
  const Triple<T>* points;
  Quantizer quantizer;
  u32* registers;

  SW_HD void operator()(i64 index) const {
    Coord voxel{};
    if (!quantizer.voxel_of(points[index], voxel)) return;
    const u64 hash = hash_of_lower(voxel);
    atomic_max(registers + (hash >> (64 - register_bits)), lowest_bit(hash | u64{1} << 40) + 1);
  }
};

std::vector<Coord> sample_voxels(Device& device, PointInput& input) {
  std::vector<Range> batches = input.batches();
  if (!input.is_resident()) batches.resize(1);
  std::vector<Coord> voxels;
  for (const Range rows : batches) {
    const PointBatch batch = input.batch(rows);
    const Buffer<SampledVoxel> samples(device,
                                       lesser(rows.size(), divide_up(sampled_points, std::ssize(batches))));
    batch.with_points([&]<class T>(const Triple<T>* points) {
      for_each(device, samples.size(),
               SamplePoints<T>{points, rows.size(), samples.size(), batch.quantizer, samples.data()});
    });
    for (const SampledVoxel& sample : samples.to_vector()) {
      if (sample.is_valid != 0) voxels.push_back(sample.voxel);
    }
  }
  return voxels;
}

struct TableShape {
  DenseBox box;
  i64 hashed;
};

// The shape changes the speed alone, never the result.
TableShape first_shape(Device& device, PointInput& input) {
  i64 affordable = 8 + (input.rows() / 64);
  i64 least_hashed = std::clamp<i64>(input.rows(), 1, usual_least_hashed);
  if (device.has_explicit_budget()) {
    const i64 slots = device.budget() / 8 / lower_word_bytes;
    affordable = lesser(affordable, slots);
    least_hashed = lesser(least_hashed, slots / 8);
  }
  if (input.rows() <= most_unsampled_points) return {{}, least_hashed};

  const std::vector<Coord> voxels = sample_voxels(device, input);
  std::bitset<16 * sampled_points> seen;
  for (const Coord voxel : voxels) seen.set(hash_of_lower(voxel) % seen.size());
  const auto nodes = static_cast<i64>(seen.count());
  const DenseBox box = DenseBox::around(voxels, lesser(box_slots_per_seen_node * nodes, affordable));
  const i64 hashed = box.slots() > 0 ? 0 : lesser(hashed_per_seen_node * nodes, affordable / 4);
  return {box, greater(hashed, least_hashed)};
}

/// The estimate is off by about 2%, and gets a margin of a quarter.
i64 estimate_lowers(Communicator& team, PointInput& input) {
  const auto registers = Buffer<u32>::zeroed(team.device(), 1 << register_bits);
  for (const Range rows : input.batches()) {
    team.report("counting nodes", static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    const PointBatch batch = input.batch(rows);
    batch.with_points([&]<class T>(const Triple<T>* points) {
      for_each(team.device(), rows.size(), SketchNodes<T>{points, batch.quantizer, registers.data()});
    });
  }
  const auto size = static_cast<double>(registers.size());
  double sum = 0;
  double empty = 0;
  for (const u32 zeros : registers.to_vector()) {
    sum += std::ldexp(1, -static_cast<int>(zeros));
    empty += zeros == 0 ? 1 : 0;
  }
  double estimate = 0.7213 * size * size / sum;
  if (estimate < 2.5 * size && empty > 0) estimate = size * std::log(size / empty);
  return static_cast<i64>(1.25 * estimate);
}

/// The nodes found so far show early when the grid cannot fit.
void check_branches_fit(const Communicator& team, LeafSearch search, i64 uppers, i64 lowers) {
  Device& device = team.device();
  const i64 branch_bytes = (uppers * nanovdb::upper_bytes) + (lowers * nanovdb::lower_bytes);
  const i64 bytes = search.with_buffer ? branch_bytes / team.size() : lowers * lower_word_bytes;
  if (device.is_cuda() && device.budget_allows(bytes)) return;
  device.leave_for_scratch(device.budget());  // since the grid must lie on the host
  device.check_result_fits(bytes);
}

struct Marked {
  Buffer<WordPair> lower_keys;
  i64 skipped;
  bool is_complete;  ///< or else the table filled up
};

Marked mark_leaves(Communicator& team, PointInput& input, const LeafTable& table, bool skip_invalid,
                   RunningMasks* masks = nullptr) {
  for (const Range rows : input.batches()) {
    team.report("finding leaves", static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    const PointBatch points = input.batch(rows);
    pass_over(team.device(), points, table, MarkLeaves{table.view().status, skip_invalid});
    if (masks != nullptr) masks->add(points);
  }
  auto [status, lower_keys] = table.list_nodes();
  const bool is_complete = !table.view().is_overfull(status.hashed);
  if (is_complete && status.inverted_bad != 0) input.refuse(static_cast<i64>(~status.inverted_bad));
  return {std::move(lower_keys), static_cast<i64>(status.skipped), is_complete};
}

TouchedLeaves scattered() {
  TouchedLeaves touched;
  touched.are_scattered = true;
  return touched;
}

TouchedLeaves find_lower_nodes(Communicator& team, PointInput& input, LeafSearch search) {
  Device& device = team.device();
  const i64 hashed =
      std::min({input.rows(), device.budget() / least_bytes_per_lower, LeafTable::most_hashed});
  Marked marked = mark_leaves(team, input, LeafTable::for_keys(device, hashed), search.skip_invalid);
  check_branches_fit(team, search, 0, marked.lower_keys.size());
  TouchedLeaves touched;
  touched.skipped = marked.skipped;
  if (marked.is_complete) {
    touched.topology.lower_keys = std::move(marked.lower_keys);
  } else {
    if (hashed == LeafTable::most_hashed) refuse_node_count();
    touched.estimated_lowers = estimate_lowers(team, input);
    check_branches_fit(team, search, 0, touched.estimated_lowers / 4 * 3);
  }
  return touched;
}

}  // namespace

// The pass starts again with a larger table whenever that fills up, so that memory follows the nodes in use.
TouchedLeaves find_leaves(Communicator& team, PointInput& input, LeafSearch search) {
  Device& device = team.device();
  // Even a budget that is too small must learn how much would do.
  const Device::Overdraft overdraft(device, least_spare_bytes + device.held_by_others());
  auto [box, hashed] = first_shape(device, input);
  for (; device.budget_allows(budget_per_table_byte * LeafTable::bytes_for(box, hashed)); hashed *= 4) {
    LeafTable table(device, box, hashed);
    RunningMasks running(device, table, input);
    Marked marked =
        mark_leaves(team, input, table, search.skip_invalid, search.wants_masks ? &running : nullptr);
    Buffer<LeafMask> masks = std::move(running).finish();
    if (!marked.is_complete && search.may_give_up && hashed * least_points_per_lower >= input.rows())
      return scattered();
    Topology topology = table.number_leaves(std::move(marked.lower_keys));
    if (marked.is_complete) return {std::move(table), std::move(topology), marked.skipped, std::move(masks)};
    check_branches_fit(team, search, topology.uppers, topology.lowers());
  }
  return search.may_give_up ? scattered() : find_lower_nodes(team, input, search);
}

}  // namespace shardwork::voxels
