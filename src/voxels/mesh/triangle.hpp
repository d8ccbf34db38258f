// Which voxels a triangle touches, by the separating axis test. Positions are in voxels, and voxel v spans
// [v, v + 1), as for points.
#pragma once

#include <cmath>

#include "voxels/sites.hpp"

namespace shardwork::voxels {

struct Vector {
  double parts[3];

  SW_HD double operator[](int axis) const { return parts[axis]; }
  SW_HD static Vector along(int axis) {
    return {{axis == 0 ? 1.0 : 0, axis == 1 ? 1.0 : 0, axis == 2 ? 1.0 : 0}};
  }
  SW_HD Vector operator-(const Vector& other) const {
    return {{parts[0] - other[0], parts[1] - other[1], parts[2] - other[2]}};
  }
  SW_HD double dot(const Vector& other) const {
    return (parts[0] * other[0]) + (parts[1] * other[1]) + (parts[2] * other[2]);
  }
  SW_HD Vector cross(const Vector& other) const {
    return {{(parts[1] * other[2]) - (parts[2] * other[1]), (parts[2] * other[0]) - (parts[0] * other[2]),
             (parts[0] * other[1]) - (parts[1] * other[0])}};
  }
  SW_HD int longest_axis() const {
    const int of_two = fabs(parts[1]) > fabs(parts[0]) ? 1 : 0;
    return fabs(parts[2]) > fabs(parts[of_two]) ? 2 : of_two;
  }
};

/// Its leaves are tried in columns along the axis that it faces most, so their number follows its area.
class Triangle {
 public:
  SW_HD Triangle(const Vector& first, const Vector& second, const Vector& third)
      : first_(first),
        to_second_(second - first),
        to_third_(third - first),
        normal_(normal_of_plane()),
        depth_axis_(normal_.longest_axis()) {
    for (int axis = 0; axis < 3; ++axis) {
      voxels_[axis] = {round_down(lesser(first[axis], lesser(second[axis], third[axis]))),
                       i64{round_down(greater(first[axis], greater(second[axis], third[axis])))} + 1};
    }
  }

  /// The leaves to try.
  SW_HD i64 candidates() const {
    return leaves_along(across(0)).size() * leaves_along(across(1)).size() * depth();
  }

  SW_HD LeafRecord voxels_of(i64 candidate) const {
    i64 corner[3] = {};
    const i64 column = candidate / depth();
    const Range rows = leaves_along(across(1));
    corner[across(0)] = 8 * (leaves_along(across(0)).begin + (column / rows.size()));
    corner[across(1)] = 8 * (rows.begin + (column % rows.size()));
    corner[depth_axis_] = 8 * (first_leaf_in_column(corner) + (candidate % depth()));
    LeafRecord record{
        {{static_cast<i32>(corner[0]), static_cast<i32>(corner[1]), static_cast<i32>(corner[2])}, 0}, {}};
    const Shadows shadows = cast_shadows();
    if (!shadows.touch(centre_of(corner[0], corner[1], corner[2], 8), 8)) return record;
    Range tried[3];
    for (int axis = 0; axis < 3; ++axis)
      tried[axis] = overlap(voxels_[axis], {corner[axis], corner[axis] + 8});
    for (i64 x = tried[0].begin; x < tried[0].end; ++x) {
      for (i64 y = tried[1].begin; y < tried[1].end; ++y) {
        for (i64 z = tried[2].begin; z < tried[2].end; ++z) {
          if (shadows.touch(centre_of(x, y, z, 1), 1))
            record.mask.set(((x & 7) * 64) + ((y & 7) * 8) + (z & 7));
        }
      }
    }
    return record;
  }

 private:
  /// The plane rises by at most 16 voxels across a column, and one more leaf allows for rounding.
  static constexpr i64 deepest_column = 4;

  /// The triangle as seen along its normal, and across each edge in each plane of the grid.
  struct Shadows {
    static constexpr int count = 10;
    Vector axes[count];
    double lows[count];
    double highs[count];
    double reaches[count];  // of a voxel from its centre

    SW_HD bool touch(const Vector& centre, double side) const {
      for (int each = 0; each < count; ++each) {
        const double middle = axes[each].dot(centre);
        if (middle + (side * reaches[each]) < lows[each] || middle - (side * reaches[each]) > highs[each])
          return false;
      }
      return true;
    }
  };

  SW_HD Vector edge(int number) const {
    return number == 2 ? to_third_ - to_second_ : number == 1 ? to_third_ : to_second_;
  }

  // A sliver's own normal is mostly rounding, so any plane through its longest edge stands in.
  SW_HD Vector normal_of_plane() const {
    Vector longest = edge(0);
    for (int number = 1; number < 3; ++number) {
      if (edge(number).dot(edge(number)) > longest.dot(longest)) longest = edge(number);
    }
    const Vector normal = to_second_.cross(to_third_);
    const double square = longest.dot(longest);
    if (normal.dot(normal) > 1e-18 * square * square) return normal;
    return square < 1 ? Vector::along(0) : longest.cross(Vector::along((longest.longest_axis() + 1) % 3));
  }

  SW_HD Shadows cast_shadows() const {
    Shadows shadows{};
    for (int each = 0; each < Shadows::count; ++each) {
      const Vector axis = each == 0 ? normal_ : edge((each - 1) / 3).cross(Vector::along((each - 1) % 3));
      shadows.axes[each] = axis;
      shadows.lows[each] = lesser(0.0, lesser(axis.dot(to_second_), axis.dot(to_third_)));
      shadows.highs[each] = greater(0.0, greater(axis.dot(to_second_), axis.dot(to_third_)));
      // A little more, so that rounding opens no gap between triangles.
      shadows.reaches[each] = (fabs(axis[0]) + fabs(axis[1]) + fabs(axis[2])) * (0.5 + 1e-9);
    }
    return shadows;
  }

  SW_HD int across(int number) const { return (depth_axis_ + 1 + number) % 3; }
  SW_HD Range leaves_along(int axis) const {
    return {voxels_[axis].begin >> 3, ((voxels_[axis].end - 1) >> 3) + 1};
  }
  SW_HD i64 depth() const { return lesser(leaves_along(depth_axis_).size(), deepest_column); }

  /// From the first vertex.
  SW_HD Vector centre_of(i64 x, i64 y, i64 z, double side) const {
    const auto middle = [side](i64 index) { return static_cast<double>(index) + (side / 2); };
    return Vector{{middle(x), middle(y), middle(z)}} - first_;
  }

  SW_HD i64 first_leaf_in_column(const i64* corner) const {
    const Vector centre = centre_of(corner[0], corner[1], corner[2], 8);
    const double rise =
        -((normal_[across(0)] * centre[across(0)]) + (normal_[across(1)] * centre[across(1)])) /
        normal_[depth_axis_];
    const auto lowest = static_cast<i64>(floor((first_[depth_axis_] + rise - 12) / 8));
    const Range leaves = leaves_along(depth_axis_);
    return lesser(greater(lowest, leaves.begin), leaves.end - depth());
  }

  Vector first_;
  Vector to_second_;
  Vector to_third_;
  Vector normal_;
  int depth_axis_;
  Range voxels_[3];
};

}  // namespace shardwork::voxels
