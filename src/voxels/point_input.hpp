// A shard's points, checked, with the rule that turns them into voxels.
#pragma once

#include <array>

#include "team/shard_input.hpp"
#include "voxels/rules.hpp"

namespace shardwork::voxels {

/// Packed points on the device.
struct PointBatch {
  const void* data;
  Dtype dtype;
  Range rows;  ///< of the shard
  Quantizer quantizer;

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

class PointInput : public ShardInput {
 public:
  /// Collective.
  PointInput(Communicator& team, const Source& source, const Quantizer& quantizer);

  PointBatch batch(Range rows) { return {read(rows), dtype(), rows, quantizer_}; }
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
};

}  // namespace shardwork::voxels
