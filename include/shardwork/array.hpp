// Arrays as jobs take them (views) and give them back (slices).
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "shardwork/errors.hpp"

namespace shardwork {

enum class Dtype : std::uint8_t {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float32,
  float64,
  float16,
  bfloat16
};

std::int64_t size_of(Dtype dtype);
std::string name_of(Dtype dtype);

template <class T>
constexpr Dtype dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Dtype::float32 : Dtype::float64;
  if constexpr (sizeof(T) == 1) return is_signed ? Dtype::int8 : Dtype::uint8;
  if constexpr (sizeof(T) == 2) return is_signed ? Dtype::int16 : Dtype::uint16;
  if constexpr (sizeof(T) == 4) return is_signed ? Dtype::int32 : Dtype::uint32;
  return is_signed ? Dtype::int64 : Dtype::uint64;
}

/// Where memory lies: on the host, or on one CUDA device.
struct Location {
  int gpu = -1;  ///< CUDA device number; negative for the host

  static constexpr Location host() { return {}; }
  static constexpr Location cuda(int number = 0) { return {number}; }
  constexpr bool is_cuda() const { return gpu >= 0; }
  friend constexpr bool operator==(Location, Location) = default;
};

/// A two-dimensional array that the caller owns. Strides count elements, and may be zero or negative.
struct ArrayView {
  const void* data = nullptr;
  Dtype dtype = Dtype::float64;
  std::int64_t rows = 0;
  std::int64_t columns = 1;
  std::int64_t row_stride = 1;
  std::int64_t column_stride = 1;
  Location location;
  void* stream = nullptr;  ///< the cudaStream_t that produces the data; null is the default stream
};

/// Views `rows` x `columns` packed values.
template <class T>
ArrayView view_of(const T* data, std::int64_t rows, std::int64_t columns = 1, Location location = {}) {
  return {data, dtype_of<T>(), rows, columns, columns, 1, location};
}

/// Consecutive, packed rows of a result. The data is complete, and lives as long as any copy of the slice.
struct Slice {
  void* data = nullptr;
  Dtype dtype = Dtype::uint8;
  std::int64_t offset = 0;  ///< the global number of the first row
  std::int64_t rows = 0;
  std::int64_t columns = 1;
  Location location;
  std::shared_ptr<void> owner;

  std::int64_t bytes() const { return rows * columns * size_of(dtype); }
  ArrayView view() const { return {data, dtype, rows, columns, columns, 1, location}; }
};

/// A result as this process holds it: one slice for each of its shards, in order.
struct ShardedArray {
  std::vector<Slice> slices;
  std::int64_t total_rows = 0;  ///< over all processes

  /// This process's rows as one slice. Copies nothing if they already are one, at that location.
  Slice joined(Location location) const;

  /// This process's values, row by row.
  template <class T>
  std::vector<T> to_vector() const {
    const Slice all = joined(Location::host());
    if (all.dtype != dtype_of<T>()) throw InputError("the array holds " + name_of(all.dtype));
    const T* values = static_cast<const T*>(all.data);
    return std::vector<T>(values, values + (all.rows * all.columns));
  }
};

/// A packed copy, once the array's stream has produced it. `dtype` is the array's own, int64, float32 or
/// float64.
Slice copy_to_host(const ArrayView& array, Dtype dtype);

/// Throws InputError unless the memory lies on a GPU.
Location gpu_that_holds(const void* data);
/// Waits for all streams of a GPU, the caller's too.
void wait_until_idle(Location location) noexcept;

}  // namespace shardwork
