// Loops and sums over a box of cells, for the work around the steps.
#pragma once

#include "device/algorithms/atomics.hpp"
#include "device/launch.hpp"
#include "flow/grid/subdomain.hpp"

namespace shardwork::flow {

template <class Rule>
struct AtCell {
  Box box;
  Rule rule;

  SW_HD void operator()(i64 index) const {
    const i64 row = index / box.columns.size();
    rule(box.columns.begin + index - (row * box.columns.size()), box.rows.begin + row);
  }
};

/// Calls rule(column, row).
template <class Rule>
void for_cells(Device& device, Box box, const Rule& rule) {
  for_each(device, box.size(), AtCell<Rule>{box, rule});
}

SW_HD inline void add_to_tally(Tally* tally, const Tally& found) {
  atomic_max(&tally->rate_bits, found.rate_bits);
  if (found.entered != 0) atomic_add(&tally->entered, found.entered);
  if (found.left != 0) atomic_add(&tally->left, found.left);
  if (found.rain != 0) atomic_add(&tally->rain, found.rain);
  if (found.lost != 0) atomic_add(&tally->lost, found.lost);
}

/// A maximum, sums and a minimum: all exact, so the split does not show in them.
struct Survey {
  static constexpr i64 nowhere = std::numeric_limits<i64>::max();
  double most;
  i64 sums[3];
  i64 first;

  SW_HD static Survey identity() { return {-INFINITY, {}, nowhere}; }
  SW_HD void merge(const Survey& other) {
    most = greater(most, other.most);
    for (int sum = 0; sum < 3; ++sum) sums[sum] += other.sums[sum];
    first = lesser(first, other.first);
  }
};

template <class Look>
struct SurveyRow {
  using Value = Survey;
  Box box;
  Look look;
  Survey* rows;

  SW_HD Range items(i64 row) const { return {row << 32, (row << 32) + box.columns.size()}; }
  SW_HD Survey load(i64 item) const {
    return look(box.columns.begin + (item & 0xffffffff), box.rows.begin + (item >> 32));
  }
  SW_HD void store(i64 row, const Survey& survey) const { rows[row] = survey; }
};

/// Collective. Merges look(local column, local row) over these cells of the whole grid.
template <class Look>
Survey survey(Communicator& team, const Subdomain& subdomain, Box cells, const Look& look) {
  const Box mine = subdomain.to_local(overlap(cells, subdomain.box));
  const Buffer<Survey> rows(team.device(), mine.rows.size());
  reduce_segments(team.device(), rows.size(), SurveyRow<Look>{mine, look, rows.data()});
  const auto merged = [](const std::vector<Survey>& parts) {
    Survey all = Survey::identity();
    for (const Survey& part : parts) all.merge(part);
    return all;
  };
  return merged(team.gather(merged(rows.to_vector())));
}

template <class Rule>
struct TallySegment {
  using Value = Tally;
  static constexpr i64 cells = 256;
  Box box;
  Rule rule;
  const Clock* clock;
  Tally* tally;

  SW_HD Range items(i64 segment) const {
    const bool is_due = clock == nullptr || clock->is_stepping;
    return is_due ? overlap(Range{segment * cells, (segment + 1) * cells}, {0, box.size()}) : Range{};
  }
  SW_HD Tally load(i64 index) const {
    const i64 row = index / box.columns.size();
    return rule(box.columns.begin + index - (row * box.columns.size()), box.rows.begin + row);
  }
  SW_HD void store(i64 /*segment*/, const Tally& found) const { add_to_tally(tally, found); }
};

/// Adds rule(column, row) over some local cells to the shard's tally. Given the clock, it does so only in a
/// step.
template <class Rule>
void tally_cells(const Subdomain& subdomain, Box box, const Clock* clock, const Rule& rule) {
  reduce_segments(subdomain.device(), divide_up(box.size(), TallySegment<Rule>::cells),
                  TallySegment<Rule>{box, rule, clock, subdomain.tally.data()});
}

/// Consecutive planes.
template <class T>
struct Planes {
  T* first;
  i64 pitch;
  i64 plane_size;

  Planes(const Subdomain& subdomain, int first_plane)
      : first(subdomain.plane<T>(first_plane)), pitch(subdomain.pitch), plane_size(subdomain.plane_size) {}
  Planes(const Subdomain& subdomain, const Field& field) : Planes(subdomain, subdomain.plane_of(field)) {}

  SW_HD T& operator()(i64 column, i64 row, int plane = 0) const {
    return first[(plane * plane_size) + (row * pitch) + column];
  }

  template <int Size>
  SW_HD Vec<Lanes<T>, Size> state(i64 column, i64 row) const {
    return Vec<Lanes<T>, Size>::of([&](int plane) { return (*this)(column, row, plane); });
  }
};

template <class T>
Planes<T> state_of(const Subdomain& subdomain) {
  return {subdomain, subdomain.state_plane(subdomain.current)};
}

}  // namespace shardwork::flow
