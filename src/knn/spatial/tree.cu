#include "knn/spatial/tree.hpp"

#include <bit>

#include "device/launch.hpp"
#include "knn/spatial/points.hpp"

namespace shardwork::knn {
namespace {

constexpr int levels_per_launch = 4;

template <class Point>
struct GatherPoint {
  Shape shape;
  const float* values;
  const u32* order;
  Point* points;

  SW_HD void operator()(i64 place) const { points[place] = Point::of(shape, values, order[place]); }
};

template <class Point>
struct BoundLeaf {
  const Point* points;
  i64 count;
  typename Point::Bounds* leaves;

  SW_HD void operator()(i64 leaf) const {
    auto box = Point::Bounds::empty();
    for (i64 place = leaf * leaf_points; place < lesser(count, (leaf + 1) * leaf_points); ++place)
      box.merge(points[place].bounds());
    leaves[leaf] = box;
  }
};

/// Fills the top levels below one node, from the level under them.
template <class Bounds>
struct BoundSubtree {
  Bounds* boxes;
  i64 first_root;
  int levels;

  SW_HD void operator()(i64 index) const {
    const i64 root = first_root + index;
    for (int level = levels - 1; level >= 0; --level) {
      for (i64 node = root << level; node < (root + 1) << level; ++node) {
        Bounds box = boxes[2 * node];
        box.merge(boxes[(2 * node) + 1]);
        boxes[node] = box;
      }
    }
  }
};

}  // namespace

SpatialTree::SpatialTree(Device& device, Shape shape, const CodedRows& block)
    : size_(block.rows.size()), first_leaf_(std::bit_ceil(static_cast<u32>(divide_up(size_, leaf_points)))) {
  const Buffer<u32> order = curve_order(device, shape, block.values, size_);
  with_point_type(shape, [&]<class Point>(Point /*type*/) {
    using Bounds = typename Point::Bounds;
    Buffer<Point> points(device, size_);
    Buffer<Bounds> boxes(device, 2 * i64{first_leaf_});
    for_each(device, size_, GatherPoint<Point>{shape, block.values, order.data(), points.data()});
    for_each(device, first_leaf_, BoundLeaf<Point>{points.data(), size_, boxes.data() + first_leaf_});
    for (i64 nodes = first_leaf_; nodes > 1;) {
      const int levels = lesser(levels_per_launch, highest_bit(nodes));
      nodes >>= levels;
      for_each(device, nodes, BoundSubtree<Bounds>{boxes.data(), nodes, levels});
    }
    points_ = std::move(points).template as<std::byte>();
    boxes_ = std::move(boxes).template as<std::byte>();
  });
}

}  // namespace shardwork::knn
