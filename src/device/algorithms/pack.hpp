// Turns a caller's array, of any type, strides and location, into packed rows on a device.
#pragma once

#include "device/device.hpp"

namespace shardwork {

/// An IEEE float16, which is only ever read.
struct Half {
  u16 bits;

  SW_HD operator float() const {
    const u32 magnitude = (bits & 0x7fffU) << 13;
    const float value = magnitude >= 0x0f800000 ? bits_as<float>(magnitude | 0x7f800000)
                                                : bits_as<float>(magnitude) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -value : value;
  }
};

/// A bfloat16, which is the upper half of a float32. It is only ever read.
struct BrainFloat {
  u16 bits;

  SW_HD operator float() const { return bits_as<float>(u32{bits} << 16); }
};

/// Calls visit(T{}) with the C++ type of a dtype.
template <class Visit>
decltype(auto) with_type(Dtype dtype, const Visit& visit) {
  switch (dtype) {
    case Dtype::int8:
      return visit(std::int8_t{});
    case Dtype::uint8:
      return visit(u8{});
    case Dtype::int16:
      return visit(std::int16_t{});
    case Dtype::uint16:
      return visit(u16{});
    case Dtype::int32:
      return visit(i32{});
    case Dtype::uint32:
      return visit(u32{});
    case Dtype::int64:
      return visit(i64{});
    case Dtype::uint64:
      return visit(u64{});
    case Dtype::float32:
      return visit(float{});
    case Dtype::float64:
      return visit(double{});
    case Dtype::float16:
      return visit(Half{});
    case Dtype::bfloat16:
      return visit(BrainFloat{});
  }
  throw InputError("an array has an unknown element type");
}

ArrayView rows_of(ArrayView array, Range rows);
bool is_packed(const ArrayView& array, Dtype dtype);

/// `dtype` is the array's own, int64, float32 or float64. The array must be ready on the device's stream.
void pack_rows(Device& device, const ArrayView& array, Dtype dtype, void* to);

}  // namespace shardwork
