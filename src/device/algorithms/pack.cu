#include "device/algorithms/pack.hpp"

#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {
namespace {

template <class From, class To>
struct PackRow {
  const From* from;
  i64 columns;
  i64 row_stride;
  i64 column_stride;
  To* to;

  SW_HD void operator()(i64 row) const {
    for (i64 column = 0; column < columns; ++column) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here
      to[(row * columns) + column] = static_cast<To>(from[(row * row_stride) + (column * column_stride)]);
    }
  }
};

template <class From, class To>
void convert(Device& device, const ArrayView& array, void* to) {
  for_each(device, array.rows,
           PackRow<From, To>{static_cast<const From*>(array.data), array.columns, array.row_stride,
                             array.column_stride, static_cast<To*>(to)});
}

void pack_in_place(Device& device, const ArrayView& array, Dtype dtype, void* to) {
  with_type(array.dtype, [&]<class From>(From /*type*/) {
    if (dtype == array.dtype) {
      convert<From, From>(device, array, to);
    } else if (dtype == Dtype::int64) {
      convert<From, i64>(device, array, to);
    } else if (dtype == Dtype::float32) {
      convert<From, float>(device, array, to);
    } else {
      convert<From, double>(device, array, to);
    }
  });
}

}  // namespace

ArrayView rows_of(ArrayView array, Range rows) {
  array.data =
      static_cast<const std::byte*>(array.data) + (rows.begin * array.row_stride * size_of(array.dtype));
  array.rows = rows.size();
  return array;
}

bool is_packed(const ArrayView& array, Dtype dtype) {
  return array.dtype == dtype && (array.columns == 1 || array.column_stride == 1) &&
         (array.rows <= 1 || array.row_stride == array.columns);
}

void pack_rows(Device& device, const ArrayView& array, Dtype dtype, void* to) {
  const i64 bytes = array.rows * array.columns * size_of(dtype);
  if (is_packed(array, dtype)) {
    device.copy_in(to, array.data, array.location, bytes);
  } else if (array.location == device.location()) {
    pack_in_place(device, array, dtype, to);
  } else {
    const auto holder = Device::open(array.location, {device.threads()});
    Buffer<u8> packed;
    {
      const GpuScope scope(array.location);
      packed = Buffer<u8>(*holder, bytes);
      pack_in_place(*holder, array, dtype, packed.data());
      holder->synchronize();
    }
    device.copy_in(to, packed.data(), array.location, bytes);
    device.synchronize();
  }
}

}  // namespace shardwork
