// One query's way through a tree, nearer boxes first.
#pragma once

#include "knn/spatial/points.hpp"
#include "knn/spatial/tree.hpp"

namespace shardwork::knn {

/// Queries go in the order of a curve, so that neighbouring threads take the same way.
template <class Point>
class Walk {
 public:
  /// `order` is the curve order of the queries, or null if they are the tree's own rows.
  Walk(const Pairing& pairing, const SpatialTree& tree, const u32* order)
      : pairing_(pairing),
        points_(tree.points<Point>()),
        boxes_(tree.boxes<Point>()),
        size_(tree.size()),
        first_leaf_(tree.first_leaf()),
        order_(order) {}

  SW_HD const Pairing& pairing() const { return pairing_; }
  SW_HD Point query_at(i64 place) const {
    return order_ != nullptr ? Point::of(pairing_.shape, pairing_.queries.values, order_[place])
                             : points_[place];
  }

  /// Calls taker.take(key) for all other rows within taker.limit(), and for a few beyond it. `take` returns
  /// false if it would take no greater key.
  template <class Taker>
  SW_HD void run(i64 place, const Point& query, Taker& taker) const {
    const auto least_sum_of = [&](u32 node) { return query.least_sum(pairing_.shape, boxes_[node]); };
    Real most_sum = query.most_sum(pairing_.shape, taker.limit());
    Waiting waiting[most_levels];
    int count = 0;
    // A row of the tree starts in its own leaf, and climbs.
    u32 climbed = order_ != nullptr ? 1 : first_leaf_ + static_cast<u32>(place / leaf_points);
    Waiting next{climbed, 0};
    while (true) {
      if (next.least_sum <= most_sum) {
        const bool is_pile = boxes_[next.node].is_point();
        if (next.node < first_leaf_ && !is_pile) {
          const Waiting left{2 * next.node, least_sum_of(2 * next.node)};
          const Waiting right{left.node + 1, least_sum_of(left.node + 1)};
          const bool goes_left = left.least_sum <= right.least_sum;
          next = goes_left ? left : right;
          waiting[count] = goes_left ? right : left;
          count += waiting[count].least_sum <= most_sum ? 1 : 0;
          continue;
        }
        if (is_pile) {
          scan_pile(query, places_under(next.node), taker);
        } else {
          scan_leaf(query, places_under(next.node), taker, most_sum);
        }
        most_sum = query.most_sum(pairing_.shape, taker.limit());
      }
      if (count > 0) {
        next = waiting[--count];
        continue;
      }
      if (climbed == 1) return;
      next = {climbed ^ 1, least_sum_of(climbed ^ 1)};
      climbed /= 2;
    }
  }

 private:
  using Real = typename Point::Real;
  using Bounds = typename Point::Bounds;
  static constexpr int most_levels = 28;

  struct Waiting {
    u32 node;
    Real least_sum;
  };

  SW_HD Range places_under(u32 node) const {
    const int levels = highest_bit(first_leaf_) - highest_bit(node);
    const i64 first = ((i64{node} << levels) - first_leaf_) * leaf_points;
    return {first, lesser(size_, first + (i64{leaf_points} << levels))};
  }

  template <class Taker>
  SW_HD bool offer(const Point& query, const Point& point, Taker& taker) const {
    const u32 number = pairing_.block.number_of(point.row);
    if (number == pairing_.self_of(query.row)) return true;
    const float distance =
        query.distance_to(pairing_.shape, point, pairing_.queries.values, pairing_.block.values);
    return taker.take(key_of(distance, number));
  }

  // The first loop has no branch to mispredict, and none at which a warp would part.
  template <class Taker>
  SW_HD void scan_leaf(const Point& query, Range places, Taker& taker, Real most_sum) const {
    const Point* leaf = points_ + places.begin;
    u32 passed = 0;
    for (int index = 0; index < places.size(); ++index)
      passed |= static_cast<u32>(query.sum_to(pairing_.shape, leaf[index]) <= most_sum) << index;
    for (; passed != 0; passed &= passed - 1) offer(query, leaf[lowest_bit(passed)], taker);
  }

  // Equal rows ascend, so any number of them cost no more than a list's worth.
  template <class Taker>
  SW_HD void scan_pile(const Point& query, Range places, Taker& taker) const {
    for (i64 place = places.begin; place < places.end; ++place) {
      if (!offer(query, points_[place], taker)) return;
    }
  }

  Pairing pairing_;
  const Point* points_;
  const Bounds* boxes_;
  i64 size_;
  u32 first_leaf_;
  const u32* order_;
};

}  // namespace shardwork::knn
