#include "knn/vectors/scale.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/launch.hpp"

namespace shardwork::knn {
namespace {

// The longest rows of smaller values have sums that float32 holds.
constexpr double largest_safe_value = 0x1p55;

// Offsets from the first value leave a constant row exactly 0. The row is scaled too, so that it stays in
// range.
struct CentreRow {
  Shape shape;
  float* rows;

  SW_HD void operator()(i64 index) const {
    float* row = rows + (index * shape.pitch());
    const double first = row[0];
    const double first_residual = shape.residual(row, 0);
    const auto offset = [&](int column) {
      return (row[column] - first) + (shape.residual(row, column) - first_residual);
    };
    double sum = 0;
    double largest = 0;
    for (int column = 0; column < shape.length; ++column) {
      sum += offset(column);
      largest = greater(largest, fabs(offset(column)));
    }
    const double factor = factor_below(unit, largest);
    const double mean = sum * factor / shape.length;
    for (int column = 0; column < shape.length; ++column) {
      const SplitValue centred((offset(column) * factor) - mean, 0);
      row[column] = centred.rounded;
      if (shape.has_residuals) shape.residuals(row)[column] = centred.residual;
    }
  }
};

struct Scale {
  Shape shape;
  double factor;
  float* rows;

  SW_HD void operator()(i64 index) const {
    if (!shape.has_residuals) {
      Octet<float> octet = octet_at(rows + (8 * index));
      for (float& value : octet.values) value = static_cast<float>(value * factor);
      store_octet(rows + (8 * index), octet);
      return;
    }
    const auto [row, first] = OctetPlace(shape, index);
    float* stored = rows + (row * shape.pitch());
    Octet<float> rounded = octet_at(stored + first);
    Octet<double> residuals = octet_at(shape.residuals(stored) + first);
    for (int column = 0; column < 8; ++column) {
      const SplitValue parts(rounded.values[column] * factor, residuals.values[column] * factor);
      rounded.values[column] = parts.rounded;
      residuals.values[column] = parts.residual;
    }
    store_octet(stored + first, rounded);
    store_octet(shape.residuals(stored) + first, residuals);
  }
};

// The float32 values become those of the input rounded to float32, and the residuals make up the true ones.
SW_HD bool normalize_with_residuals(Shape shape, float* row) {
  double* residuals = shape.residuals(row);
  const auto whole_values = [=](int first) {
    const Octet<float> rounded = octet_at(row + first);
    Octet<double> whole = octet_at(residuals + first);
    for (int column = 0; column < 8; ++column) whole.values[column] += rounded.values[column];
    return whole;
  };
  double largest = 0;
  for (int first = 0; first < shape.stride(); first += 8) {
    for (const double value : whole_values(first).values) largest = greater(largest, fabs(value));
  }
  if (largest == 0) return false;

  const double scale = factor_below(unit, largest);
  double squares = 0;
  double rounded_squares = 0;
  for (int first = 0; first < shape.stride(); first += 8) {
    for (const double value : whole_values(first).values) {
      const double rounded = rounded_to_24_bits(value * scale);
      squares += (value * scale) * (value * scale);
      rounded_squares += rounded * rounded;
    }
  }
  const double factor = unit / sqrt(squares);
  const double rounded_factor = unit / sqrt(rounded_squares);
  for (int first = 0; first < shape.stride(); first += 8) {
    Octet<double> rest = whole_values(first);
    Octet<float> rounded{};
    for (int column = 0; column < 8; ++column) {
      const double value = rest.values[column] * scale;
      rounded.values[column] = static_cast<float>(rounded_to_24_bits(value) * rounded_factor);
      rest.values[column] = (value * factor) - rounded.values[column];
    }
    store_octet(row + first, rounded);
    store_octet(residuals + first, rest);
  }
  return true;
}

// As `normalize`, but in whole octets: a GPU's threads have a row each, and would waste most of each access.
SW_HD bool normalize_plain(Shape shape, float* row) {
  double squares = 0;
  for (int first = 0; first < shape.stride(); first += 8) {
    for (const double value : octet_at(row + first).values) squares += value * value;
  }
  if (squares == 0) return false;
  const double factor = unit / sqrt(squares);
  Octet<float> next = octet_at(row);
  for (int first = 0; first < shape.stride(); first += 8) {
    Octet<float> octet = next;
    next = octet_at(row + lesser(first + 8, shape.stride() - 8));
    for (float& value : octet.values) value = static_cast<float>(value * factor);
    store_octet(row + first, octet);
  }
  return true;
}

struct NormalizeRow {
  Shape shape;
  float* rows;
  u32* least_bits;

  SW_HD void operator()(i64 index) const {
    float* row = rows + (index * shape.pitch());
    const bool has_direction =
        shape.has_residuals ? normalize_with_residuals(shape, row) : normalize_plain(shape, row);
    if (!has_direction) row[0] = zero_vector_mark;
    float least = unit;
    for (int first = 0; first < shape.stride(); first += 8) {
      for (const float value : octet_at(row + first).values)
        least = lesser(least, value != 0 ? fabsf(value) : least);
    }
    atomic_min(least_bits, bits_as<u32>(least));
  }
};

struct NoteDoubt {
  Shape shape;
  float* rows;

  SW_HD void operator()(i64 row) const { note_doubt(shape, rows + (row * shape.pitch())); }
};

/// Below this a float32 sum, or the distance that it makes, loses bits to underflow.
float least_safe_sum(Metric metric) { return metric == Metric::cosine ? 0x1p-64F : 0x1p-90F; }

}  // namespace

double factor_for(Shape shape, const Magnitudes& seen) {
  return shape.metric == Metric::cosine ? 1 : greater(factor_below(unit, seen.largest), 1.0);
}

Magnitudes scale_rows(const Job& job, RowTable<float>& table, double factor, const Magnitudes& loaded) {
  Device& device = job.device();
  const Shape shape = job.shape;
  const bool is_cosine = shape.metric == Metric::cosine;
  const auto least_bits = is_cosine ? Buffer<u32>::copy_of(device, {bits_as<u32>(unit)}) : Buffer<u32>();
  for (const Range rows : table.batches(job.batch_rows(0))) {
    const Window<float> window = table.read(rows);
    if (shape.centres_rows) for_each(device, rows.size(), CentreRow{shape, window.data});
    if (is_cosine) for_each(device, rows.size(), NormalizeRow{shape, window.data, least_bits.data()});
    if (factor > 1) for_each(device, rows.size() * shape.stride() / 8, Scale{shape, factor, window.data});
    if (shape.has_residuals) for_each(device, rows.size(), NoteDoubt{shape, window.data});
    table.write(window);
  }
  if (is_cosine) return {job.team.min(bits_as<float>(least_bits.read(0))), unit - 1.0};
  return {loaded.least * factor, loaded.largest * factor, loaded.has_negative};
}

void expect_values(Job& job, const Magnitudes& stored) {
  Shape& shape = job.shape;
  job.largest = stored.largest;
  shape.may_overflow = stored.largest > largest_safe_value;
  const double least_difference = stored.least * 0x1p-24;
  const bool may_underflow = least_difference * least_difference < least_safe_sum(shape.metric);
  shape.least_sum = may_underflow ? least_safe_sum(shape.metric) : 0;
  const double spread = stored.largest * (stored.has_negative ? 2 : 1);
  shape.spread = spread <= FLT_MAX ? greater(static_cast<float>(spread), FLT_MIN) : INFINITY;
}

double scale_tables(Job& job, const std::vector<RowTable<float>*>& tables, const Magnitudes& loaded) {
  const double factor = factor_for(job.shape, loaded);
  Magnitudes stored;
  for (RowTable<float>* table : tables) stored.merge(scale_rows(job, *table, factor, loaded));
  expect_values(job, stored);
  return factor;
}

}  // namespace shardwork::knn
