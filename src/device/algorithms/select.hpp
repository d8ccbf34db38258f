// Selecting, gathering, scattering, converting and filling, on any device.
#pragma once

#include <type_traits>

#include "device/algorithms/algorithms.hpp"
#include "device/algorithms/selection.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {

/// The indices in [0, count) that pass the test, ascending, and then `count` itself.
template <class Test>
Buffer<i64> select_indices(Device& device, i64 count, const Test& is_chosen) {
  return Selection::of(device, count, is_chosen).indices();
}

/// A test for select_indices: whether a run of equal keys starts here.
template <class Key>
struct StartsRun {
  const Key* sorted;

  SW_HD bool operator()(i64 index) const { return index == 0 || sorted[index - 1] < sorted[index]; }
};

template <class T, class Index>
struct GatherRows {
  const T* from;
  const Index* indices;
  i64 columns;
  T* to;

  SW_HD void operator()(i64 index) const {
    to[index] =
        columns == 1 ? from[indices[index]] : from[(indices[index / columns] * columns) + (index % columns)];
  }
};

/// Row r of the result is row indices[r] of `from`.
template <class T, class Index>
Buffer<T> gather_rows(Device& device, const T* from, const Index* indices, i64 rows, i64 columns = 1) {
  Buffer<T> to(device, rows * columns);
  for_each(device, to.size(), GatherRows<T, Index>{from, indices, columns, to.data()});
  return to;
}

template <class T, class Index>
struct ScatterRows {
  const T* from;
  const Index* indices;
  i64 columns;
  T* to;

  SW_HD void operator()(i64 index) const {
    to[(indices[index / columns] * columns) + (index % columns)] = from[index];
  }
};

/// Row r of `from` goes to row indices[r] of `to`.
template <class T, class Index>
void scatter_rows(Device& device, const Buffer<T>& from, const Index* indices, i64 columns, T* to) {
  for_each(device, from.size(), ScatterRows<T, Index>{from.data(), indices, columns, to});
}

template <class T, class Index>
struct Scatter {
  const T* from;
  const Index* indices;
  i64 first;
  T* to;

  SW_HD void operator()(i64 index) const { to[indices[index] - first] = from[index]; }
};

/// Value i goes to place indices[i] of an array, of which `to` holds the places from `first`.
template <class T, class Index>
void scatter(const Buffer<T>& from, const Index* indices, T* to, i64 first = 0) {
  for_each(from.device(), from.size(), Scatter<T, Index>{from.data(), indices, first, to});
}

template <class To, class From>
struct Shift {
  const From* from;
  From amount;
  To* to;

  SW_HD void operator()(i64 index) const {
    const From shifted = from[index] + amount;
    to[index] = static_cast<To>(shifted);
  }
};

/// Writes each value plus `amount`, which must fit a To. `to` may be `from`.
template <class To, class From>
void shift(Device& device, const From* from, i64 count, std::type_identity_t<From> amount, To* to) {
  for_each(device, count, Shift<To, From>{from, amount, to});
}

template <class To, class From>
Buffer<To> converted(const Buffer<From>& from, std::type_identity_t<From> amount = 0) {
  Buffer<To> to(from.device(), from.size());
  shift(from.device(), from.data(), from.size(), amount, to.data());
  return to;
}

template <class T>
Buffer<T> copied(const Buffer<T>& from) {
  return converted<T>(from);
}

template <class T>
struct Fill {
  T value;
  T* values;

  SW_HD void operator()(i64 index) const { values[index] = value; }
};

template <class T>
Buffer<T> filled(Device& device, i64 count, T value) {
  Buffer<T> values(device, count);
  for_each(device, count, Fill<T>{value, values.data()});
  return values;
}

template <class T>
struct FillSequence {
  T first;
  T step;
  T* values;

  SW_HD void operator()(i64 index) const { values[index] = first + (static_cast<T>(index) * step); }
};

template <class T>
Buffer<T> sequence(Device& device, i64 count, T first = 0, T step = 1) {
  Buffer<T> values(device, count);
  for_each(device, count, FillSequence<T>{first, step, values.data()});
  return values;
}

}  // namespace shardwork
