// A packed R-tree over a block of rows of a few columns: its leaves are runs of a Hilbert curve, and node n
// has the children 2n and 2n + 1. It finds what exact search does, so using it changes no result.
#pragma once

#include "knn/kernels/kernels.hpp"
#include "knn/spatial/curve_order.hpp"

namespace shardwork::knn {

class SpatialTree {
 public:
  /// It serves the shapes for which with_point_type gives the same type.
  SpatialTree(Device& device, Shape shape, const CodedRows& block);

  i64 size() const { return size_; }
  u32 first_leaf() const { return first_leaf_; }
  template <class Point>
  const Point* points() const {
    return reinterpret_cast<const Point*>(points_.data());
  }
  template <class Point>
  const typename Point::Bounds* boxes() const {
    return reinterpret_cast<const typename Point::Bounds*>(boxes_.data());
  }

 private:
  i64 size_;
  u32 first_leaf_;
  Buffer<std::byte> points_;
  Buffer<std::byte> boxes_;
};

}  // namespace shardwork::knn
