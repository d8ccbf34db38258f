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

struct Total {
  double sum;
  double count;
};

// A part takes a few rows of a column, since a GPU's thread would be long over all of them.
struct AddUpPart {
  static constexpr i64 rows = 32;
  SampledValues sample;
  const double* reaches;
  double most_reach;
  const double* medians;
  Total* parts;

  SW_HD void operator()(i64 part) const {
    const i64 column = part % sample.shape.length;
    const i64 first = part / sample.shape.length * rows;
    Total total{};
    for (i64 row = first; row < lesser(first + rows, sample.count); ++row) {
      const double weight = reaches[row] <= most_reach ? 1 : 0;
      total = {total.sum + (weight * (sample.at(row, column) - medians[column])), total.count + weight};
    }
    parts[part] = total;
  }
};

struct MoveToMean {
  const Total* parts;
  i64 count;
  i64 columns;
  double* centre;

  SW_HD void operator()(i64 column) const {
    Total total{};
    for (i64 part = column; part < count; part += columns)
      total = {total.sum + parts[part].sum, total.count + parts[part].count};
    centre[column] += total.sum / total.count;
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
  auto centre = Buffer<double>::zeroed(device, job.shape.stride());
  for_each(device, centred_columns, ColumnMedian{values, centre.data()});
  const Buffer<double> reaches(device, values.count);
  reduce_segments(device, values.count, MeasureReach{values, centre.data(), reaches.data()});
  const double reach = median_of_positive(reaches.to_vector(), job.largest);
  const Buffer<Total> parts(device, divide_up(values.count, AddUpPart::rows) * centred_columns);
  for_each(device, parts.size(),
           AddUpPart{values, reaches.data(), outlier_ratio * reach, centre.data(), parts.data()});
  for_each(device, centred_columns, MoveToMean{parts.data(), parts.size(), centred_columns, centre.data()});
  job.centre = std::make_shared<Buffer<double>>(std::move(centre));
  job.shape.code_factor =
      static_cast<float>(std::clamp(factor_below(usual_coded_value, reach), 0x1p-110, 0x1p120));
}

}  // namespace shardwork::knn
