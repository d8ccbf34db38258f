#include "knn/vectors/bulk.hpp"

#include "device/launch.hpp"
#include "knn/kernels/filter.hpp"

namespace shardwork::knn {
namespace {

constexpr int most_median_rows = 15;
// A row that lies this many times as far out as the median row has no say in the centre.
constexpr double outlier_ratio = 64;

struct SampledValues {
  Shape shape;
  const float* rows;
  i64 count;

  SW_HD double at(i64 row, i64 column) const {
    const float* values = rows + (row * shape.pitch());
    return shape.is_zero_vector(values) ? 0
                                        : values[column] + shape.residual(values, static_cast<int>(column));
  }
};

struct ColumnMedian {
  SampledValues sample;
  double* medians;

  SW_HD void operator()(i64 column) const {
    const auto count = static_cast<int>(lesser<i64>(most_median_rows, sample.count));
    double sorted[most_median_rows] = {};
    for (int taken = 0; taken < count; ++taken) {
      const double value = sample.at(taken * sample.count / count, column);
      int place = taken;
      for (; place > 0 && sorted[place - 1] > value; --place) sorted[place] = sorted[place - 1];
      sorted[place] = value;
    }
    medians[column] = sorted[count / 2];
  }
};

struct Farthest {
  double distance;

  SW_HD static Farthest identity() { return {0}; }
  SW_HD void merge(const Farthest& other) { distance = greater(distance, other.distance); }
};

// A row's reach is its greatest distance from the centre in any column.
struct MeasureReach {
  using Value = Farthest;
  SampledValues sample;
  const double* centre;
  double* reaches;

  SW_HD Range items(i64 row) const {
    return {row * max_vector_length, (row * max_vector_length) + sample.shape.length};
  }
  SW_HD Farthest load(i64 item) const {
    const i64 column = item % max_vector_length;
    return {fabs(sample.at(item / max_vector_length, column) - centre[column])};
  }
  SW_HD void store(i64 row, Farthest farthest) const { reaches[row] = farthest.distance; }
};

struct MoveToMean {
  SampledValues sample;
  const double* reaches;
  double most_reach;
  double* centre;

  SW_HD void operator()(i64 column) const {
    const double median = centre[column];
    double sum = 0;
    double count = 0;
    for (i64 row = 0; row < sample.count; ++row) {
      const double weight = reaches[row] <= most_reach ? 1 : 0;
      sum += weight * (sample.at(row, column) - median);
      count += weight;
    }
    centre[column] = median + (sum / count);
  }
};

// Copies of the centre say nothing about the scale.
double median_of_positive(std::vector<double> values, double otherwise) {
  std::erase(values, 0.0);
  if (values.empty()) return otherwise;
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace

void fit_codes_to_bulk(Job& job, const Window<float>& sample) {
  Device& device = job.device();
  const SampledValues values{job.shape, sample.data, sample.rows.size()};
  // Moving the origin would change the order of inner products.
  const i64 centred_columns = job.shape.is_dot() ? 0 : job.shape.length;
  job.centre = Buffer<double>::zeroed(device, job.shape.stride());
  for_each(device, centred_columns, ColumnMedian{values, job.centre.data()});
  const Buffer<double> reaches(device, values.count);
  reduce_segments(device, values.count, MeasureReach{values, job.centre.data(), reaches.data()});
  const double reach = median_of_positive(reaches.to_vector(), job.largest);
  for_each(device, centred_columns,
           MoveToMean{values, reaches.data(), outlier_ratio * reach, job.centre.data()});
  job.shape.code_factor =
      static_cast<float>(std::clamp(factor_below(usual_coded_value, reach), 0x1p-110, 0x1p120));
}

}  // namespace shardwork::knn
