#include "voxels/point_input.hpp"

#include <cmath>

#include "device/message.hpp"

namespace shardwork::voxels {
namespace {

Dtype point_type(Communicator& team, const Source& source) {
  const SourceFormat format = agree_on_format(team, source);
  if (format.columns != 0 && format.columns != 3) {
    throw InputError(message("points need 3 columns (x, y, z), not ", format.columns));
  }
  if (format.holds_only(Dtype::int32)) return Dtype::int32;
  if (format.is_narrow_float()) return Dtype::float32;
  for (u32 rest = format.dtypes; rest != 0; rest &= rest - 1) {
    const auto dtype = static_cast<Dtype>(lowest_bit(rest));
    if (dtype == Dtype::int32) throw InputError("int32 voxel coordinates cannot be mixed with other points");
    if (dtype != Dtype::float16 && dtype != Dtype::bfloat16 && dtype != Dtype::float32 &&
        dtype != Dtype::float64) {
      throw InputError("points must be float32 or float64 positions, or int32 voxel coordinates, not " +
                       name_of(dtype));
    }
  }
  return Dtype::float64;
}

}  // namespace

Quantizer make_quantizer(const std::array<double, 3>& voxel_size, const std::array<double, 3>& origin) {
  for (const double size : voxel_size) {
    if (!(size > 0) || !std::isfinite(size) || !std::isfinite(1 / size)) {
      throw InputError(message("the voxel size must be positive and finite, not ", size));
    }
  }
  for (const double value : origin) {
    if (!std::isfinite(value)) throw InputError(message("the origin must be finite, not ", value));
  }
  return {{origin[0], origin[1], origin[2]}, {1 / voxel_size[0], 1 / voxel_size[1], 1 / voxel_size[2]}};
}

bool has_integers(Communicator& team, const Source& source, const char* name, i64 columns) {
  const SourceFormat format = agree_on_format(team, source);
  if (format.columns == 0) return false;
  if (format.columns != columns)
    throw InputError(message(name, " must have ", columns, columns == 1 ? " column" : " columns", ", not ",
                             format.columns));
  for (const Dtype dtype : {Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
    if (format.holds(dtype)) throw InputError(message(name, " must hold integers, not ", name_of(dtype)));
  }
  return true;
}

PointInput::PointInput(Communicator& team, const Source& source, const Quantizer& quantizer,
                       const Source& clouds)
    : ShardInput(team, source, share_of(team, source), point_type(team, source), 3),
      device_(team.device()),
      quantizer_(quantizer),
      lies_in_place_(is_resident()),
      is_one_array_(source.chunks().size() == 1 || std::ssize(source.chunks()) == team.in_process().size) {
  if (!has_integers(team, clouds, "the batch", 1)) return;
  if (clouds.rows() != source.rows())
    throw InputError(message("there are ", source.rows(), " points but ", clouds.rows(), " batch numbers"));
  clouds_.emplace(team, clouds, share_of(team, source), Dtype::int64, 1);
}

void PointInput::refuse(i64 row) {
  const auto point = batch({row, row + 1}).with_points([&](const auto* on_device) {
    return widened(download_one(device_, on_device));
  });
  const std::string which = message(describe(row, "point"), " (", point.x, ", ", point.y, ", ", point.z, ")");
  if (!is_finite(point))
    throw InputError(which + " is not finite: skip such points with --skip-invalid (skip_invalid)");
  throw InputError(
      message(which,
              " is out of range, over 2^31 voxels from the origin: set an origin near the points, "
              "such as ",
              std::round(point.x), ' ', std::round(point.y), ' ', std::round(point.z),
              ", or use a larger voxel size"));
}

}  // namespace shardwork::voxels
