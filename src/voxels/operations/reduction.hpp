// What the operations share that turn the values of a voxel's points into one.
#pragma once

#include <functional>

#include "voxels/operations/lookup.hpp"

namespace shardwork::voxels {

/// One NaN on every processor.
SW_HD inline double no_value() { return bits_as<double>(u64{0x7ff8} << 48); }

/// Words that ascend as the numbers do, with one for both zeros. No number has the least or the greatest.
SW_HD inline u64 sort_key_of(double value) {
  const u64 bits = value == 0 ? 0 : bits_as<u64>(value);
  return value < 0 ? ~bits : bits | u64{1} << 63;
}

SW_HD inline double value_of_sort_key(u64 key) {
  return bits_as<double>(key >> 63 != 0 ? key << 1 >> 1 : ~key);
}

/// The points of one round that have reached a shard.
struct Arrivals {
  Range window;  ///< of global voxels
  i64 count;
  i64 columns;
  const i64* voxels;
  const double* values;
  const i64* rows;  ///< global; null unless they were asked for

  /// Counted from the window's first, or -1 for a point outside it.
  SW_HD i64 voxel_of(i64 point) const {
    return window.contains(voxels[point]) ? voxels[point] - window.begin : -1;
  }
  /// The place of a value's voxel and column among those of the window, or -1.
  SW_HD i64 entry_of(i64 value) const {
    const i64 voxel = voxel_of(value / columns);
    return voxel < 0 ? -1 : (voxel * columns) + (value % columns);
  }
};

/// Passes over points and their values. All calls are collective.
class ValuePasses {
 public:
  struct Needs {
    i64 bytes_per_value = 0;
    bool rows = false;
  };
  ValuePasses(Communicator& team, const GridPart& part, const Source& points, const Source& values,
              const Source& batch, Needs needs);

  Device& device() const { return team_.device(); }
  i64 columns() const { return columns_; }
  Range owned() const { return part_.voxels; }
  /// If so, a shard may run as many passes as it likes after the first.
  bool has_one_round() const { return lookup_.rounds() == 1; }

  void run(Range window, const std::function<void(const Arrivals&)>& take);

  /// A result of `columns` for each owned voxel. fill(window, out) writes as many as fit the budget at a
  /// time.
  template <class T, class Fill>
  Slice fill_by_windows(i64 columns, i64 bytes_per_voxel, const Fill& fill) {
    auto result = Buffer<T>::result(device(), owned().size() * columns);
    for (const Range window : windows(bytes_per_voxel))
      fill(window, result.data() + ((window.begin - owned().begin) * columns));
    return to_slice(std::move(result), 0, columns);
  }

 private:
  void deliver(i64 round);
  std::vector<Range> windows(i64 bytes_per_voxel);

  Communicator& team_;
  const GridPart& part_;
  bool needs_rows_;
  PointInput points_;
  i64 columns_;
  ShardInput values_;
  Lookup lookup_;

  i64 held_round_ = -1;
  Buffer<i64> voxels_;
  Buffer<i64> rows_;
  Buffer<double> sent_values_;
  const double* held_values_ = nullptr;
};

constexpr i64 bytes_to_add(i64 columns) { return 8 + (20 * columns); }
/// A row for each voxel of the window.
void write_means(ValuePasses& passes, Range window, double* means);

Slice find_means(ValuePasses& passes);
Slice find_sums(ValuePasses& passes);
Slice find_directions(ValuePasses& passes);
Slice find_extremes(ValuePasses& passes, bool greatest);
Slice find_modes(ValuePasses& passes);
/// The pairs that a mode counts, and room to sort them.
inline constexpr i64 mode_bytes_per_value = 64;

}  // namespace shardwork::voxels
