#include "knn/vectors/load.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/pack.hpp"
#include "device/launch.hpp"
#include "device/message.hpp"

namespace shardwork::knn {
namespace {

constexpr i64 octets_per_segment = 2048;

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

struct LookForNegative {
  Shape shape;
  const float* rows;
  u32* is_found;

  SW_HD void operator()(i64 index) const {
    const auto [row, first] = OctetPlace(shape, index);
    const float* stored = rows + (row * shape.pitch());
    for (int column = first; column < first + 8; ++column) {
      if (stored[column] + shape.residual(stored, column) < 0) atomic_max(is_found, 1);
    }
  }
};

bool has_negative(const Job& job, const Window<float>& window) {
  const auto is_found = Buffer<u32>::zeroed(job.device(), 1);
  for_each(job.device(), window.rows.size() * job.shape.stride() / 8,
           LookForNegative{job.shape, window.data, is_found.data()});
  return is_found.read(0) != 0;
}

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
  const double finite = job.shape.has_residuals ? std::numeric_limits<Real>::max() : FLT_MAX;
  const bool takes_any = job.shape.metric == Metric::cosine && !job.shape.centres_rows;
  const double largest_valid = takes_any ? finite : lesser(finite, largest_value);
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
    if (job.shape.metric == Metric::hamming && has_negative(job, window)) seen.has_negative = true;
    table.write(window);
  }
  for (const Magnitudes& each : job.team.gather(seen)) seen.merge(each);
  return table;
}

}  // namespace shardwork::knn
