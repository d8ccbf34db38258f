#include "knn/vectors/load.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/pack.hpp"
#include "device/launch.hpp"
#include "device/message.hpp"

namespace shardwork::knn {
namespace {

constexpr i64 octets_per_segment = 2048;
// The squares of larger values would overflow float64 too. Cosine scales each row first, and takes any.
constexpr double largest_value = 0x1p480;
// The longest rows of smaller values have sums that float32 holds.
constexpr double largest_safe_value = 0x1p55;

// Magnitudes order as their bits do.
struct Extremes {
  u64 least_bits;
  u64 largest_bits;
  u64 first_invalid;

  SW_HD static Extremes identity() { return {bits_as<u64>(double{INFINITY}), 0, ~u64{0}}; }
  SW_HD void merge(const Extremes& other) {
    least_bits = lesser(least_bits, other.least_bits);
    largest_bits = greater(largest_bits, other.largest_bits);
    first_invalid = lesser(first_invalid, other.first_invalid);
  }
  Magnitudes magnitudes() const { return {bits_as<double>(least_bits), bits_as<double>(largest_bits)}; }
};

/// Eight columns of a row, as a rule that takes one such piece finds them.
struct OctetPlace {
  i64 row;
  int first;

  SW_HD OctetPlace(Shape shape, i64 index)
      : row(index / (shape.stride() / 8)), first(static_cast<int>((8 * index) - (row * shape.stride()))) {}
};

template <class T>
SW_HD void store_octet(T* to, const Octet<T>& octet) {
  *reinterpret_cast<Octet<T>*>(to) = octet;
}

template <class T>
SW_HD SplitValue split(T value) {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    const T low = value & 0xffffffff;
    return {static_cast<double>(value - low), static_cast<double>(low)};
  } else {
    return {static_cast<double>(value), 0};
  }
}

template <class T>
struct ConvertRows {
  using Value = Extremes;
  static constexpr bool is_wide = sizeof(T) >= 4 && !std::is_same_v<T, float>;
  using Real = std::conditional_t<is_wide, double, float>;

  const T* from;
  Shape shape;
  i64 octets;
  Real largest_valid;
  float* to;
  Extremes* extremes;

  SW_HD Range items(i64 segment) const {
    return {segment * octets_per_segment, lesser(octets, (segment + 1) * octets_per_segment)};
  }
  SW_HD Extremes load(i64 index) const {
    const auto [row, first] = OctetPlace(shape, index);
    Octet<float> rounded{};
    Octet<double> residuals{};
    Octet<Real> values{};
    const int columns = lesser(8, shape.length - first);
    const T* given = from + (row * shape.length) + first;
    for (int column = 0; column < 8; ++column) {
      if (column >= columns) break;
      values.values[column] =
          static_cast<Real>(given[column]);  // NOLINT(bugprone-signed-char-misuse): a number
      if constexpr (is_wide) {
        const SplitValue parts = split(given[column]);
        rounded.values[column] = parts.rounded;
        residuals.values[column] = parts.residual;
      }
    }
    if constexpr (!is_wide) rounded = values;
    float* stored = to + (row * shape.pitch());
    store_octet(stored + first, rounded);
    if (shape.has_residuals) store_octet(shape.residuals(stored) + first, residuals);
    return extremes_of(values, (row * shape.length) + first);
  }
  SW_HD Extremes extremes_of(const Octet<Real>& octet, i64 first) const {
    using Bits = std::conditional_t<is_wide, u64, u32>;
    Bits below_least = bits_as<Bits>(Real{INFINITY}) - 1;  // 0 wraps around, and so is passed over
    Bits largest = 0;
    for (const Real value : octet.values) {
      const auto magnitude = bits_as<Bits>(std::fabs(value));
      below_least = lesser<Bits>(below_least, magnitude - 1);
      largest = greater(largest, magnitude);
    }
    Extremes seen{bits_as<u64>(double{bits_as<Real>(below_least + 1)}),
                  bits_as<u64>(double{bits_as<Real>(largest)}), ~u64{0}};
    if (largest <= bits_as<Bits>(largest_valid)) return seen;
    for (int column = 7; column >= 0; --column) {
      if (!(std::fabs(octet.values[column]) <= largest_valid)) seen.first_invalid = first + column;
    }
    return seen;
  }
  SW_HD void store(i64 /*segment*/, Extremes seen) const {
    atomic_min(&extremes->least_bits, seen.least_bits);
    atomic_max(&extremes->largest_bits, seen.largest_bits);
    atomic_min(&extremes->first_invalid, seen.first_invalid);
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

struct NormalizeRow {
  Shape shape;
  float* rows;
  u32* least_bits;

  SW_HD void operator()(i64 index) const {
    float* row = rows + (index * shape.pitch());
    const bool has_direction =
        shape.has_residuals ? normalize_with_residuals(shape, row) : normalize(row, shape.length, unit, row);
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

// Chunks of several types are read as one that holds them all, where there is one.
Dtype type_to_read(const SourceFormat& format) {
  if (!exceeds_float32(format)) return format.common_or(Dtype::float32);
  for (const Dtype dtype : {Dtype::uint64, Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
    if (format.holds(dtype)) return format.common_or(Dtype::float64);
  }
  return format.common_or(Dtype::int64);
}

/// Converts the rows of a window. `first` is the number of its first row in the input.
template <class T>
Magnitudes convert_window(const Job& job, ShardInput& input, i64 first, const Window<float>& window,
                          const std::string& noun) {
  using Real = typename ConvertRows<T>::Real;
  const double finite = std::numeric_limits<Real>::max();
  const double largest_valid = job.shape.metric == Metric::cosine ? finite : lesser(finite, largest_value);
  const auto extremes = Buffer<Extremes>::copy_of(job.device(), {Extremes::identity()});
  const auto* values = static_cast<const T*>(input.read({first, first + window.rows.size()}));
  const i64 octets = window.rows.size() * job.shape.stride() / 8;
  reduce_segments(job.device(), divide_up(octets, octets_per_segment),
                  ConvertRows<T>{values, job.shape, octets, static_cast<Real>(largest_valid), window.data,
                                 extremes.data()});
  const Extremes seen = extremes.read(0);
  if (seen.first_invalid == Extremes::identity().first_invalid) return seen.magnitudes();
  const auto at = static_cast<i64>(seen.first_invalid);
  const bool is_nan = std::isnan(static_cast<Real>(download_one(job.device(), values + at)));
  throw InputError(message(input.describe(first + (at / job.shape.length), noun), ", column ",
                           at % job.shape.length, " is ",
                           is_nan ? "NaN" : "infinite, or too large for float32 distances"));
}

/// Below this a float32 sum, or the distance that it makes, loses bits to underflow.
float least_safe_sum(Metric metric) { return metric == Metric::cosine ? 0x1p-64F : 0x1p-90F; }

}  // namespace

bool exceeds_float32(const SourceFormat& format) {
  return format.holds(Dtype::float64) || format.holds(Dtype::int64) || format.holds(Dtype::uint64) ||
         format.holds(Dtype::int32) || format.holds(Dtype::uint32);
}

RowTable<float> load_rows(const Job& job, const Source& source, const SourceFormat& format,
                          const std::string& noun, Magnitudes& seen) {
  ShardInput input(job.team, source, share_of(job.team, source), type_to_read(format), format.columns);
  RowTable<float> table(job.team, job.team.offsets(input.rows()), job.shape.pitch(), job.plan.resident);
  const i64 most_rows =
      lesser(job.batch_rows(3 * job.value_bytes()), divide_up(256 << 20, 4 * i64{job.shape.stride()}));
  for (const Range rows : table.batches(most_rows)) {
    const i64 first = rows.begin - table.own().begin;
    job.team.report("reading", static_cast<double>(first) / static_cast<double>(input.rows() + 1));
    const Window<float> window = table.blank(rows);
    with_type(input.dtype(),
              [&]<class T>(T /*type*/) { seen.merge(convert_window<T>(job, input, first, window, noun)); });
    table.write(window);
  }
  for (const Magnitudes& each : job.team.gather(seen)) seen.merge(each);
  return table;
}

double scale_rows(Job& job, const std::vector<RowTable<float>*>& tables, Magnitudes seen) {
  Device& device = job.device();
  Shape& shape = job.shape;
  const bool is_cosine = shape.metric == Metric::cosine;
  const double factor = is_cosine ? 1 : greater(factor_below(unit, seen.largest), 1.0);
  const auto least_bits = is_cosine ? Buffer<u32>::copy_of(device, {bits_as<u32>(unit)}) : Buffer<u32>();
  for (RowTable<float>* table : tables) {
    for (const Range rows : table->batches(job.batch_rows(0))) {
      const Window<float> window = table->read(rows);
      if (is_cosine) for_each(device, rows.size(), NormalizeRow{shape, window.data, least_bits.data()});
      if (factor > 1) for_each(device, rows.size() * shape.stride() / 8, Scale{shape, factor, window.data});
      if (shape.has_residuals) for_each(device, rows.size(), NoteDoubt{shape, window.data});
      table->write(window);
    }
  }
  if (is_cosine) seen = {job.team.min(bits_as<float>(least_bits.read(0))), unit - 1.0};

  job.largest = seen.largest * factor;
  shape.may_overflow = job.largest > largest_safe_value;
  const double least_difference = seen.least * factor * 0x1p-24;
  const bool may_underflow = least_difference * least_difference < least_safe_sum(shape.metric);
  shape.least_sum = may_underflow ? least_safe_sum(shape.metric) : 0;
  return factor;
}

}  // namespace shardwork::knn
