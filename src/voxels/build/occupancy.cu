#include "voxels/build/occupancy.hpp"

#include <bitset>
#include <optional>

#include "device/algorithms/algorithms.hpp"
#include "device/launch.hpp"
#include "team/exchange/collectives.hpp"
#include "team/exchange/splitters.hpp"
#include "voxels/build/point_passes.hpp"
#include "voxels/nanovdb/format.hpp"

namespace shardwork::voxels {
namespace {

constexpr i64 sampled_points = 2048;
constexpr i64 least_hash_room = 256;
// A window cell takes 1 KiB, so the window stays within twice the lower nodes that are known to exist.
constexpr i64 cells_per_seen_node = 64;
// A warp probes until its last lane is done, so a table that all points use is kept nearly empty.
constexpr i64 hash_room_per_seen_node = 8;

struct Sample {
  Coord voxel;
  i32 is_valid;
};

template <class T>
struct SamplePoints {
  const Triple<T>* points;
  i64 count;
  i64 sample_count;
  Quantizer quantizer;
  Sample* samples;

  SW_HD void operator()(i64 index) const {
    // Jittered, since a regular step can lock on to one column of a scan.
    const Range stretch = even_share(count, index, sample_count);
    Sample sample{};
    sample.is_valid =
        quantizer.voxel_of(points[stretch.begin + (mix_bits(index) % stretch.size())], sample.voxel) ? 1 : 0;
    samples[index] = sample;
  }
};

struct MergeMasks {
  const u32* leaves;
  const LeafMask* arrived;
  i64 first_leaf;
  LeafMask* owned;

  SW_HD void operator()(i64 index) const {
    const i64 record = index / LeafMask::size;
    const i64 word = index % LeafMask::size;
    const u64 bits = arrived[record].words[word];
    if (bits != 0) atomic_or(&owned[leaves[record] - first_leaf].words[word], bits);
  }
};

struct CountVoxels {
  const LeafMask* masks;
  i64 leaves;
  i64* counts;

  SW_HD void operator()(i64 leaf) const { counts[leaf] = leaf < leaves ? masks[leaf].count() : 0; }
};

std::vector<Coord> sample_voxels(Device& device, PointInput& input) {
  std::vector<Range> batches = input.batches();
  if (!input.is_resident()) batches.resize(1);
  std::vector<Coord> voxels;
  for (const Range rows : batches) {
    const PointBatch batch = input.batch(rows);
    const Buffer<Sample> samples(device, lesser(rows.size(), divide_up(sampled_points, std::ssize(batches))));
    batch.with_points([&]<class T>(const Triple<T>* points) {
      for_each(device, samples.size(),
               SamplePoints<T>{points, rows.size(), samples.size(), batch.quantizer, samples.data()});
    });
    for (const Sample& sample : samples.to_vector()) {
      if (sample.is_valid != 0) voxels.push_back(sample.voxel);
    }
  }
  return voxels;
}

struct TablePlan {
  Window window;
  i64 hash_room;
};

// The plan changes the speed alone, never the result.
TablePlan plan_table(Device& device, PointInput& input) {
  const std::vector<Coord> voxels = sample_voxels(device, input);
  std::bitset<16 * sampled_points> seen;
  for (const Coord voxel : voxels) {
    const WordPair key = lower_key(voxel);
    seen.set((mix_bits(key.first) + key.second) % seen.size());
  }
  const auto nodes = static_cast<i64>(seen.count());
  i64 affordable = 8 + (input.rows() / 64);
  if (device.has_explicit_budget())
    affordable = lesser<i64>(affordable, device.budget() / 8 / (lower_words * sizeof(u64)));
  const Window window = Window::around(voxels, lesser(cells_per_seen_node * nodes, affordable));
  const i64 hash_room = window.cells() > 0 ? 0 : lesser(hash_room_per_seen_node * nodes, affordable / 4);
  return {window, greater(hash_room, least_hash_room)};
}

template <class Action>
void pass_over_all(Communicator& team, const char* stage, PointInput& input, const LeafTable& table,
                   const Action& action) {
  for (const Range rows : input.batches()) {
    team.report(stage, static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    pass_over(team.device(), input.batch(rows), table, action);
  }
}

i64 branch_bytes(const Topology& topology) {
  return ((topology.find_upper_nodes().size() - 1) * nanovdb::upper_bytes) +
         (topology.lowers() * nanovdb::lower_bytes);
}

// Starts again with a larger table whenever it fills up, so that memory follows the nodes in use.
// The nodes found so far show early when the grid cannot fit.
LeafTable mark_leaves(Communicator& team, PointInput& input, bool skip_invalid, i64& skipped) {
  const TablePlan plan = plan_table(team.device(), input);
  for (i64 room = plan.hash_room;; room *= 4) {
    LeafTable table(team.device(), plan.window, room);
    pass_over_all(team, "finding leaves", input, table, MarkLeaves{table.view().status, skip_invalid});
    const TableStatus status = table.status();
    if (table.view().is_overfull(status.hashed)) {
      team.device().check_result_fits(branch_bytes(table.number_leaves()) / team.size());
      continue;
    }
    if (status.inverted_bad != 0) input.refuse(static_cast<i64>(~status.inverted_bad));
    skipped = static_cast<i64>(status.skipped);
    return table;
  }
}

}  // namespace

TouchedLeaves find_leaves(Communicator& team, PointInput& input, bool skip_invalid) {
  i64 skipped = 0;
  LeafTable table = mark_leaves(team, input, skip_invalid, skipped);
  Topology topology = table.number_leaves();
  return {std::move(table), std::move(topology), skipped};
}

Occupancy find_voxels(Communicator& team, PointInput& input, TouchedLeaves touched) {
  Device& device = team.device();
  auto masks = Buffer<LeafMask>::zeroed(device, touched.topology.leaves);
  const auto mark_voxels = [&] {
    pass_over_all(team, "finding voxels", input, touched.table,
                  MarkVoxels{reinterpret_cast<u32*>(masks.data())});
  };
  // The shards agree on the topology in many short steps, which hide behind the pass if it needs no uploads.
  std::optional<Background> marking;
  if (team.size() > 1 && input.is_resident()) {
    marking.emplace(device, mark_voxels);
  } else {
    mark_voxels();
  }
  if (team.size() == 1) return {std::move(touched.topology), std::move(masks)};

  Topology whole = unite(team, touched.topology);
  const Buffer<u32> numbers = touched.topology.numbers_in(whole);
  const AllToAll to_owners(team, find_boundaries(device, numbers.data(), numbers.size(),
                                                 even_splitters(whole.leaves, team.size())));
  const Buffer<u32> arrived_numbers = to_owners.send(numbers.data());
  const Range owned = owned_leaves(team, whole.leaves);
  auto merged = Buffer<LeafMask>::zeroed(device, owned.size());
  marking.reset();

  const Buffer<LeafMask> arrived = to_owners.send(masks.data());
  for_each(device, arrived.size() * LeafMask::size,
           MergeMasks{arrived_numbers.data(), arrived.data(), owned.begin, merged.data()});
  return {std::move(whole), std::move(merged)};
}

Buffer<i64> count_voxels(const Buffer<LeafMask>& masks) {
  Buffer<i64> starts(masks.device(), masks.size() + 1);
  for_each(masks.device(), starts.size(), CountVoxels{masks.data(), masks.size(), starts.data()});
  exclusive_scan(masks.device(), starts.data(), starts.size());
  return starts;
}

}  // namespace shardwork::voxels
