// Reduces each run of equal keys to one item, on any device. A thread folds one piece of a run from the left,
// pieces count from the run's start, and a longer run takes further rounds over its pieces' results. So no
// run is a cliff, and the bits of a float sum depend on the run alone.
#pragma once

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"

namespace shardwork {

inline constexpr i64 reduce_piece_items = 1024;

struct StartsPiece {
  const u64* keys;
  u32* has_full_piece;

  SW_HD bool operator()(i64 index) const {
    constexpr i64 others = reduce_piece_items - 1;
    if (StartsRun<u64>{keys}(index)) return true;
    if (index < others || keys[index - others] != keys[index]) return false;
    atomic_max(has_full_piece, 1);
    return (index - lower_bound(keys, {0, index}, keys[index])) % reduce_piece_items == 0;
  }
};

template <class Value, class Reduce>
struct FoldPiece {
  const i64* starts;
  const Value* values;
  Reduce reduce;
  Value* folded;

  SW_HD void operator()(i64 piece) const {
    Value value = values[starts[piece]];
    for (i64 index = starts[piece] + 1; index < starts[piece + 1]; ++index)
      value = reduce(value, values[index]);
    folded[piece] = value;
  }
};

/// One round of reduce_by_key. Returns whether another may be needed. Items that come in chunks give the same
/// bits, if a run is cut only after whole pieces and each round takes all chunks.
template <class Value, class Reduce>
bool reduce_pieces_by_key(Buffer<u64>& keys, Buffer<Value>& values, const Reduce& reduce) {
  if (keys.size() == 0) return false;
  Device& device = keys.device();
  const bool may_fill_piece = keys.size() >= reduce_piece_items;
  const auto has_full_piece = Buffer<u32>::zeroed(device, 1);
  const Selection firsts =
      Selection::of(device, keys.size(), StartsPiece{keys.data(), has_full_piece.data()});
  keys = firsts.keep(keys.data());
  if (values.size() > 0) {
    const Buffer<i64> starts = firsts.indices();
    Buffer<Value> folded(device, keys.size());
    for_each(device, keys.size(),
             FoldPiece<Value, Reduce>{starts.data(), values.data(), reduce, folded.data()});
    values = std::move(folded);
  }
  return may_fill_piece && has_full_piece.read(0) != 0;
}

/// Leaves each of the sorted keys once, with reduce(earlier, later) over its values, if there are values.
/// It holds 9 bytes and a value more for each item.
template <class Value, class Reduce>
void reduce_by_key(Buffer<u64>& keys, Buffer<Value>& values, const Reduce& reduce) {
  while (reduce_pieces_by_key(keys, values, reduce)) {
  }
}

}  // namespace shardwork
