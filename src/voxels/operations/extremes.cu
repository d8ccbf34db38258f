// Each voxel's least or greatest value.
#include "voxels/operations/reduction.hpp"

namespace shardwork::voxels {
namespace {

/// The best value has the greatest key, and 0 stands for none.
struct BestKeys {
  u64 flipped_bits;
  u64* keys;
};

struct OfferValue {
  Arrivals from;
  BestKeys best;

  SW_HD void operator()(i64 index) const {
    const i64 entry = from.entry_of(index);
    const double value = from.values[index];
    if (entry >= 0 && value == value) atomic_max(best.keys + entry, sort_key_of(value) ^ best.flipped_bits);
  }
};

struct WriteBest {
  BestKeys best;
  double* values;

  SW_HD void operator()(i64 entry) const {
    values[entry] =
        best.keys[entry] == 0 ? no_value() : value_of_sort_key(best.keys[entry] ^ best.flipped_bits);
  }
};

}  // namespace

Slice find_extremes(ValuePasses& passes, bool greatest) {
  Device& device = passes.device();
  const i64 columns = passes.columns();
  return passes.fill_by_windows<double>(
      columns, columns * i64{sizeof(u64)}, [&](Range window, double* values) {
        const auto keys = Buffer<u64>::zeroed(device, window.size() * columns);
        const BestKeys best{greatest ? 0 : ~u64{0}, keys.data()};
        passes.run(window, [&](const Arrivals& from) {
          for_each(device, from.count * columns, OfferValue{from, best});
        });
        for_each(device, keys.size(), WriteBest{best, values});
      });
}

}  // namespace shardwork::voxels
