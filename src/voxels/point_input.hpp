// A shard's points, checked, with the rule that turns them into voxels.
#pragma once

#include <array>
#include <optional>

#include "shardwork/voxels.hpp"
#include "team/shard_input.hpp"
#include "voxels/sites.hpp"

namespace shardwork::voxels {

template <class T>
SW_HD Triple<double> widened(Triple<T> point) {
  return {static_cast<double>(point.x), static_cast<double>(point.y), static_cast<double>(point.z)};
}

/// Packed points on the device.
struct PointBatch {
  const void* data;
  Dtype dtype;
  Range rows;  ///< of the shard
  Quantizer quantizer;
  const i64* clouds;  ///< null unless the points come as several clouds

  SW_HD Triple<double> position(i64 index) const {
    if (dtype == Dtype::float64) return static_cast<const Triple<double>*>(data)[index];
    if (dtype == Dtype::float32) return widened(static_cast<const Triple<float>*>(data)[index]);
    return widened(static_cast<const Coord*>(data)[index]);
  }
  SW_HD i64 cloud(i64 index) const { return clouds == nullptr ? 0 : clouds[index]; }
  /// False for a point that has no voxel.
  SW_HD bool voxel_of(i64 index, Coord& voxel) const {
    if (dtype != Dtype::int32) return quantizer.voxel_of(position(index), voxel);
    voxel = static_cast<const Coord*>(data)[index];
    return true;
  }
  SW_HD Site site(i64 index) const {
    Coord voxel{};
    if (!voxel_of(index, voxel) || cloud(index) < 0 || cloud(index) >= max_clouds) return Site::nowhere();
    return {voxel, static_cast<i32>(cloud(index))};
  }

  /// Calls visit(const Triple<T>*).
  template <class Visit>
  decltype(auto) with_points(const Visit& visit) const {
    if (dtype == Dtype::float32) return visit(static_cast<const Triple<float>*>(data));
    if (dtype == Dtype::float64) return visit(static_cast<const Triple<double>*>(data));
    return visit(static_cast<const Coord*>(data));
  }
};

/// Refuses sizes that are not positive, and anything not finite.
Quantizer make_quantizer(const std::array<double, 3>& voxel_size, const std::array<double, 3>& origin);

/// Collective. Whether any shard has chunks of it. Refuses other numbers than integers, and other columns.
bool has_integers(Communicator& team, const Source& source, const char* name, i64 columns);

class PointInput : public ShardInput {
 public:
  /// Collective.
  PointInput(Communicator& team, const Source& source, const Quantizer& quantizer, const Source& clouds = {});

  PointBatch batch(Range rows) {
    return {read(rows), dtype(), rows, quantizer_,
            clouds_ ? static_cast<const i64*>(clouds_->read(rows)) : nullptr};
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it adds the clouds' share
  std::vector<Range> batches(i64 scratch_per_row = 0) const {
    return ShardInput::batches(scratch_per_row + (clouds_ ? i64{sizeof(i64)} : 0));
  }
  bool has_clouds() const { return clouds_.has_value(); }
  void set_quantizer(const Quantizer& quantizer) { quantizer_ = quantizer; }

  i64 point_bytes() const { return 3 * size_of(dtype()); }
  /// Of the copy that the device keeps of all these points, if it does.
  i64 kept_bytes() const { return is_resident() && !lies_in_place_ ? rows() * point_bytes() : 0; }
  /// Of the copy that one batch of all these points needs.
  i64 bytes_to_read_at_once() const { return lies_in_place_ && is_one_array_ ? 0 : rows() * point_bytes(); }

  /// Throws the reason why this point has no voxel.
  [[noreturn]] void refuse(i64 row);

 private:
  Device& device_;
  Quantizer quantizer_;
  bool lies_in_place_;
  bool is_one_array_;
  std::optional<ShardInput> clouds_;
};

}  // namespace shardwork::voxels
