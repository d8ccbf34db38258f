#include "shardwork/array.hpp"

#include <array>

#include "device/algorithms/pack.hpp"
#include "device/buffer.hpp"

namespace shardwork {

i64 size_of(Dtype dtype) {
  return with_type(dtype, [](auto value) -> i64 { return sizeof value; });
}

std::string name_of(Dtype dtype) {
  constexpr std::array names = {"int8",  "uint8",  "int16",   "uint16",  "int32",   "uint32",
                                "int64", "uint64", "float32", "float64", "float16", "bfloat16"};
  return names.at(static_cast<std::size_t>(dtype));
}

Slice ShardedArray::joined(Location location) const {
  if (slices.empty()) return {};
  if (slices.size() == 1 && slices.front().location == location) return slices.front();
  Slice all = slices.front();
  all.rows = 0;
  for (const Slice& slice : slices) all.rows += slice.rows;

  const auto device = Device::open(location);
  const GpuScope scope(location);
  const Slice storage = to_slice(Buffer<u8>::result(*device, all.bytes()), 0);
  auto* next = static_cast<u8*>(storage.data);
  for (const Slice& slice : slices) {
    device->copy_in(next, slice.data, slice.location, slice.bytes());
    next += slice.bytes();
  }
  device->synchronize();
  all.data = storage.data;
  all.owner = storage.owner;
  all.location = location;
  return all;
}

Slice copy_to_host(const ArrayView& array, Dtype dtype) {
  if (array.rows < 0 || array.columns < 0) throw InputError("an array's shape must not be negative");
  if (dtype != array.dtype && dtype != Dtype::int64 && dtype != Dtype::float32 && dtype != Dtype::float64)
    throw InputError("an array cannot be converted to " + name_of(dtype));
  const auto host = Device::open(Location::host());
  const Slice bytes = to_slice(Buffer<u8>::result(*host, array.rows * array.columns * size_of(dtype)), 0);
  if (array.location.is_cuda()) wait_for_producer(*host, array);
  if (bytes.rows > 0) pack_rows(*host, array, dtype, bytes.data);
  return {bytes.data, dtype, 0, array.rows, array.columns, Location::host(), bytes.owner};
}

}  // namespace shardwork
