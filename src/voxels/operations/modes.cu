// Each voxel's commonest value. A sorted table counts the distinct (output, value) pairs, where an output is
// one column of one voxel. It takes in a batch at a time, so its size follows the pairs and not the points.
#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "voxels/operations/reduction.hpp"

namespace shardwork::voxels {
namespace {

struct PairCounts {
  Buffer<WordPair> pairs;
  Buffer<u64> counts;
};

// A NaN, or the value of a point that has no voxel, goes to the output after the last.
struct WriteOutputAndValue {
  Arrivals from;
  WordPair* pairs;

  SW_HD void operator()(i64 index) const {
    const i64 output = from.entry_of(index);
    const double value = from.values[index];
    if (output >= 0 && value == value) {
      pairs[index] = {static_cast<u64>(output), sort_key_of(value)};
    } else {
      pairs[index] = {static_cast<u64>(from.window.size() * from.columns), 0};
    }
  }
};

// In a sorted list of old and new pairs, a run's length counts its new pairs and at most one old one.
struct CountRun {
  const i64* starts;
  const WordPair* pairs;
  const WordPair* old_pairs;
  const u64* old_counts;
  i64 old_size;
  u64* counts;

  SW_HD void operator()(i64 run) const {
    const i64 place = lower_bound(old_pairs, {0, old_size}, pairs[run]);
    const bool is_old = place < old_size && old_pairs[place] == pairs[run];
    counts[run] = starts[run + 1] - starts[run] + (is_old ? old_counts[place] - 1 : 0);
  }
};

// `pairs` holds the new ones, and room for the old after them.
PairCounts merged_counts(Device& device, const PairCounts& old, const Buffer<WordPair>& pairs) {
  const i64 old_size = old.pairs.size();
  if (old_size > 0)
    device.copy_in(pairs.data() + pairs.size() - old_size, old.pairs.data(), device.location(),
                   old.pairs.bytes());
  sort_wide_keys(device, pairs.data(), pairs.size());
  const Buffer<i64> starts = select_indices(device, pairs.size(), StartsRun<WordPair>{pairs.data()});
  const i64 runs = starts.size() - 1;
  PairCounts tally{gather_rows(device, pairs.data(), starts.data(), runs), Buffer<u64>(device, runs)};
  for_each(device, runs,
           CountRun{starts.data(), tally.pairs.data(), old.pairs.data(), old.counts.data(), old_size,
                    tally.counts.data()});
  return tally;
}

struct Ballot {
  const WordPair* pairs;
  const u64* counts;
  u64* highest_counts;
  u64* winners;
};

struct FindHighestCount {
  Ballot ballot;

  SW_HD void operator()(i64 entry) const {
    atomic_max(ballot.highest_counts + ballot.pairs[entry].first, ballot.counts[entry]);
  }
};

struct FindSmallestWinner {
  Ballot ballot;

  SW_HD void operator()(i64 entry) const {
    const WordPair pair = ballot.pairs[entry];
    if (ballot.counts[entry] == ballot.highest_counts[pair.first])
      atomic_min(ballot.winners + pair.first, pair.second);
  }
};

struct WriteMode {
  Ballot ballot;
  double* modes;

  SW_HD void operator()(i64 output) const {
    modes[output] =
        ballot.highest_counts[output] == 0 ? no_value() : value_of_sort_key(ballot.winners[output]);
  }
};

void write_modes(ValuePasses& passes, Range window, double* modes) {
  Device& device = passes.device();
  PairCounts tally{{device, 0}, {device, 0}};
  passes.run(window, [&](const Arrivals& from) {
    const i64 count = from.count * from.columns;
    const Buffer<WordPair> pairs(device, count + tally.pairs.size());
    for_each(device, count, WriteOutputAndValue{from, pairs.data()});
    tally = merged_counts(device, tally, pairs);
  });

  const i64 outputs = window.size() * passes.columns();
  const auto highest_counts = Buffer<u64>::zeroed(device, outputs + 1);
  const Buffer<u64> winners = filled(device, outputs + 1, ~u64{0});
  const Ballot ballot{tally.pairs.data(), tally.counts.data(), highest_counts.data(), winners.data()};
  for_each(device, tally.pairs.size(), FindHighestCount{ballot});
  for_each(device, tally.pairs.size(), FindSmallestWinner{ballot});
  for_each(device, outputs, WriteMode{ballot, modes});
}

}  // namespace

// The windows allow for three distinct values in a voxel.
Slice find_modes(ValuePasses& passes) {
  return passes.fill_by_windows<double>(
      passes.columns(), 4 * mode_bytes_per_value * passes.columns(),
      [&](Range window, double* modes) { write_modes(passes, window, modes); });
}

}  // namespace shardwork::voxels
