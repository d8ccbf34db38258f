// A point's normal is the eigenvector of the least eigenvalue of its neighbours' covariance. Jacobi's
// rotations find it with square roots and divisions alone, which round alike on every processor.
#include <cmath>

#include "device/launch.hpp"
#include "shardwork/workflows.hpp"
#include "team/exchange/collectives.hpp"
#include "team/shard_input.hpp"
#include "team/team.hpp"
#include "workflows/neighborhoods.hpp"
#include "workflows/sources.hpp"

namespace shardwork {
namespace {

struct Position {
  double along[3];
};

class Covariance {
 public:
  /// In units of the farthest neighbour, so that no square overflows or vanishes.
  SW_HD Covariance(const Position* points, const i32* neighbors, int k) {
    const Position& centre = points[neighbors[0]];
    double mean[3] = {};
    double reach = 0;
    for (int place = 0; place < k; ++place) {
      for (int axis = 0; axis < 3; ++axis) {
        const double offset = points[neighbors[place]].along[axis] - centre.along[axis];
        mean[axis] += offset;
        reach = greater(reach, fabs(offset));
      }
    }
    const double scale = reach > 0 ? 1 / reach : 0;
    for (double& sum : mean) sum /= k;
    for (int place = 0; place < k; ++place) {
      double offset[3];
      for (int axis = 0; axis < 3; ++axis)
        offset[axis] = (points[neighbors[place]].along[axis] - centre.along[axis] - mean[axis]) * scale;
      for (int entry = 0; entry < 9; ++entry)
        matrix_[entry / 3][entry % 3] += offset[entry / 3] * offset[entry % 3];
    }
  }

  SW_HD Position least_direction() {
    constexpr int sweeps = 6;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      rotate(0, 1, 2);
      rotate(0, 2, 1);
      rotate(1, 2, 0);
    }
    const double values[3] = {matrix_[0][0], matrix_[1][1], matrix_[2][2]};
    const int of_two = values[1] < values[0] ? 1 : 0;
    const int least = values[2] < values[of_two] ? 2 : of_two;
    const double next = values[(least + 1) % 3];
    const double last = values[(least + 2) % 3];
    if (lesser(next, last) <= 1e-12 * greater(next, last)) return {};
    return {{vectors_[0][least], vectors_[1][least], vectors_[2][least]}};
  }

 private:
  /// Makes the entry of these two axes 0.
  SW_HD void rotate(int first, int second, int other) {
    const double entry = matrix_[first][second];
    if (entry == 0) return;
    const double cotangent = (matrix_[second][second] - matrix_[first][first]) / (2 * entry);
    const double tangent = (cotangent < 0 ? -1 : 1) / (fabs(cotangent) + sqrt((cotangent * cotangent) + 1));
    const double cosine = 1 / sqrt((tangent * tangent) + 1);
    const auto turn = [cosine, sine = tangent * cosine](double& one, double& another) {
      const double before = one;
      one = (cosine * before) - (sine * another);
      another = (sine * before) + (cosine * another);
    };
    matrix_[first][first] -= tangent * entry;
    matrix_[second][second] += tangent * entry;
    matrix_[first][second] = matrix_[second][first] = 0;
    turn(matrix_[other][first], matrix_[other][second]);
    matrix_[first][other] = matrix_[other][first];
    matrix_[second][other] = matrix_[other][second];
    for (auto& row : vectors_) turn(row[first], row[second]);
  }

  double matrix_[3][3] = {};
  double vectors_[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
};

struct WriteNormal {
  const Position* points;
  const i32* neighbors;
  int k;
  bool has_viewpoint;
  Position viewpoint;
  Position* normals;

  SW_HD void operator()(i64 row) const {
    const i32* own = neighbors + (row * k);
    Position normal = Covariance(points, own, k).least_direction();
    double facing = 0;
    for (int axis = 0; has_viewpoint && axis < 3; ++axis)
      facing += normal.along[axis] * (viewpoint.along[axis] - points[own[0]].along[axis]);
    for (int axis = 2; facing == 0 && axis >= 0; --axis) facing = normal.along[axis];
    for (double& part : normal.along) part = facing < 0 ? 0 - part : part;
    normals[row] = normal;
  }
};

// They are held as a result is, so a GPU with no room reads them from the host.
Buffer<Position> all_points(Communicator& team, const Source& points) {
  Device& device = team.device();
  ShardInput input(team, points, share_of(team, points), Dtype::float64, 3);
  auto own = Buffer<Position>::result(device, input.rows());
  for (const Range rows : input.batches())
    device.copy_in(own.data() + rows.begin, input.read(rows), device.location(),
                   rows.size() * i64{sizeof(Position)});
  if (team.size() == 1) return own;
  auto all = Buffer<Position>::result(device, input.total_rows());
  all_gather_into(team, own.data(), team.offsets(input.rows()), all.data());
  return all;
}

}  // namespace

ShardedArray estimate_normals(const Source& points, const NormalOptions& options) {
  if (options.k < 3) throw InputError("k counts the point itself, and a plane needs at least 3");
  const std::array<double, 3> viewpoint = options.viewpoint.value_or(std::array<double, 3>{});
  if (!std::ranges::all_of(viewpoint, [](double value) { return std::isfinite(value); }))
    throw InputError("the viewpoint must be finite");
  const KnnGraph nearest = workflows::nearest_points(points, options.k, true, options.execution);
  const Source neighbors = workflows::source_of(nearest.indices());
  const ProgressScope progress(options.execution.progress);
  return Team(nearest.execution(), points).collect_slices([&](Communicator& team) {
    if (!team.all_equal(viewpoint) || !team.all_equal(options.viewpoint ? 1 : 0))
      throw InputError("the ranks were given different viewpoints");
    Device& device = team.device();
    if (device.has_explicit_budget()) device.leave_for_scratch(device.budget() / 4);
    const Buffer<Position> positions = all_points(team, points);
    ShardInput input(team, neighbors, share_of(team, neighbors), Dtype::int32, options.k);
    auto normals = Buffer<Position>::result(device, input.rows());
    for (const Range rows : input.batches()) {
      team.report("fitting planes", static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
      for_each(device, rows.size(),
               WriteNormal{positions.data(), static_cast<const i32*>(input.read(rows)),
                           static_cast<int>(options.k), options.viewpoint.has_value(),
                           bits_as<Position>(viewpoint), normals.data() + rows.begin});
    }
    return to_slice(std::move(normals).as<double>(), 0, 3);
  });
}

}  // namespace shardwork
