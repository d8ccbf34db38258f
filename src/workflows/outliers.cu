// Statistical outliers, as PCL defines them. The mean and the deviation are summed in fixed point, so that no
// split changes them.
#include <cmath>

#include "device/algorithms/add_up.hpp"
#include "device/algorithms/reduce_all.hpp"
#include "shardwork/workflows.hpp"
#include "team/shard_input.hpp"
#include "team/team.hpp"
#include "workflows/neighborhoods.hpp"
#include "workflows/sources.hpp"

namespace shardwork {
namespace {

struct WriteSpacing {
  const float* distances;
  i64 k;
  double* spacings;

  SW_HD void operator()(i64 row) const {
    double sum = 0;
    for (i64 place = 0; place < k; ++place) sum += distances[(row * k) + place];
    spacings[row] = sum / static_cast<double>(k);
  }
};

struct Moments {
  double greatest;
  u128 sum;
  u128 squares;

  SW_HD static Moments identity() { return {0, 0, 0}; }
  SW_HD void merge(const Moments& other) {
    greatest = greater(greatest, other.greatest);
    sum += other.sum;
    squares += other.squares;
  }
};

/// Of the spacings in units of `unit`, and of their squares about `centre`.
struct TakeMoments {
  using Value = Moments;
  const double* spacings;
  double unit;
  double centre;

  SW_HD Moments operator()(i64 row) const {
    const double share = spacings[row] / unit;
    return {spacings[row], to_fixed(share), to_fixed((share - centre) * (share - centre))};
  }
};

struct MarkOutlier {
  const double* spacings;
  double limit;
  u8* marks;

  SW_HD void operator()(i64 row) const { marks[row] = spacings[row] > limit ? 1 : 0; }
};

double limit_of(Communicator& team, const Buffer<double>& spacings, double deviations) {
  const auto moments = [&](double unit, double centre) {
    Moments all = Moments::identity();
    for (const Moments& each :
         team.gather(reduce_all(team.device(), spacings.size(), TakeMoments{spacings.data(), unit, centre})))
      all.merge(each);
    return all;
  };
  const double unit = moments(0x1p128, 0).greatest;
  if (unit == 0) return 0;
  const auto count = static_cast<double>(team.sum(spacings.size()));
  const double mean = static_cast<double>(moments(unit, 0).sum) * 0x1p-62 / count;
  const double variance = static_cast<double>(moments(unit, mean).squares) * 0x1p-62 / (count - 1);
  return unit * (mean + (deviations * std::sqrt(variance)));
}

}  // namespace

ShardedArray find_outliers(const Source& points, const OutlierOptions& options) {
  if (!(options.deviations >= 0 && std::isfinite(options.deviations)))
    throw InputError(message("deviations must be finite and not negative, not ", options.deviations));
  const KnnGraph nearest = workflows::nearest_points(points, options.k, false, options.execution);
  const Source distances = workflows::source_of(nearest.distances());
  return Team(nearest.execution(), points).collect_slices([&](Communicator& team) {
    if (!team.all_equal(options.deviations)) throw InputError("the ranks were given different deviations");
    Device& device = team.device();
    if (device.has_explicit_budget()) device.leave_for_scratch(device.budget() / 2);
    ShardInput input(team, distances, share_of(team, distances), Dtype::float32, options.k);
    const auto spacings = Buffer<double>::result(device, input.rows());
    for (const Range rows : input.batches())
      for_each(
          device, rows.size(),
          WriteSpacing{static_cast<const float*>(input.read(rows)), options.k, spacings.data() + rows.begin});
    auto marks = Buffer<u8>::result(device, input.rows());
    for_each(device, marks.size(),
             MarkOutlier{spacings.data(), limit_of(team, spacings, options.deviations), marks.data()});
    return to_slice(std::move(marks), 0);
  });
}

}  // namespace shardwork
