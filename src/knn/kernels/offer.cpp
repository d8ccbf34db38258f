// The CPU's kernels that take one row at a time: encoding it, and offering it candidates.
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "device/cpu/threads.hpp"
#include "knn/kernels/cpu_lists.hpp"
#include "knn/kernels/cpu_math.hpp"
#include "knn/pacing.hpp"

namespace shardwork::knn {
namespace {

/// A set of rows that is emptied in no time. When two rows share a slot it forgets one, which is then
/// measured twice: cheaper than the branch of an exact set.
class SeenRows {
 public:
  bool add(i64 query, u32 row) {
    const u64 mark = (static_cast<u64>(query + 1) << 32) | row;
    return std::exchange(marks_[first_slot(row, bits)], mark) != mark;
  }

 private:
  static constexpr int bits = 12;
  std::array<u64, 1 << bits> marks_{};
};

/// One query's list. Rows count from the block's first.
template <class Math>
class Taker {
 public:
  Taker(const Pairing& pairing, i64 query, i64 list)
      : pairing_(pairing), query_(query), list_(pairing.lists + (list * pairing.width)) {}
  Taker(const Pairing& pairing, i64 query) : Taker(pairing, query, query) {}

  void add_list_to(SeenRows& seen) const {
    for (int place = 0; place < pairing_.width; ++place) seen.add(query_, row_of(list_[place]));
  }

  Filter filter(i64 next_row = 0) const {
    return filter_for(pairing_.shape, pairing_.queries.summaries[query_], list_[pairing_.width - 1],
                      pairing_.block.rows.begin + next_row);
  }

  bool passes(const Filter& filter, i64 row) const {
    const int stride = pairing_.shape.code_stride();
    const i32 dot = Math::code_dot(pairing_.queries.codes + (query_ * stride),
                                   pairing_.block.codes + (row * stride), pairing_.shape.coded_length());
    return filter.margin(dot, pairing_.block.summaries[row]) >= 0;
  }

  /// Measures some rows before it inserts any, so that their loads overlap.
  void take(const u32* rows, int count) const {
    const int stride = pairing_.shape.stride();
    const int pitch = pairing_.shape.pitch();
    const bool merges = pairing_.width >= least_merged_width;
    const int batch = merges ? most_merged_keys : 64;
    std::array<Key, most_merged_keys> keys;  // NOLINT(cppcoreguidelines-pro-type-member-init): written first
    for (int first = 0; first < count; first += batch) {
      std::size_t entering = 0;
      for (int index = first; index < lesser(count, first + batch); ++index) {
        const float* coming = pairing_.block.values + (i64{rows[lesser(index + 4, count - 1)]} * pitch);
        for (int column = 0; column < lesser(stride, 128); column += 16) prefetch(coming + column);
        keys[entering] = measure<Math>(pairing_, query_, rows[index]);
        entering += keys[entering] < list_[pairing_.width - 1] ? 1 : 0;
      }
      if (merges) {
        merge_into(list_, pairing_.width, {keys.data(), entering});
      } else {
        for (const Key key : std::span(keys.data(), entering)) insert(list_, pairing_.width, key);
      }
    }
  }

  /// Takes those that pass the filter, which tightens as it goes. `rows` is followed by `ahead` more of any.
  void filter_and_take(const u32* rows, int count) const {
    const int stride = pairing_.shape.code_stride();
    std::array<u32, 16> passed{};
    for (int index = 0; index < count;) {
      const Filter now = filter();
      int size = 0;
      for (; index < count && size < std::ssize(passed); ++index) {
        const i64 coming = rows[index + ahead];
        prefetch(pairing_.block.summaries + coming);
        prefetch(pairing_.block.codes + (coming * stride));
        prefetch(pairing_.block.codes + (coming * stride) + 64);
        passed[size] = rows[index];
        size += passes(now, rows[index]) ? 1 : 0;
      }
      take(passed.data(), size);
    }
  }

  void take_range(Range rows) const {
    Filter now = filter(rows.begin);
    for (i64 row = rows.begin; row < rows.end && !now.is_closed(); ++row) {
      if (passes(now, row) && insert(list_, pairing_.width, measure<Math>(pairing_, query_, row)))
        now = filter(row + 1);
    }
  }

  static constexpr int ahead = 8;

 private:
  const Pairing& pairing_;
  i64 query_;
  Key* list_;
};

template <class Math>
void offer_to(const Offer& offer, Range queries) {
  const Pairing pairing = offer.pairing;
  const auto first = static_cast<u32>(pairing.block.rows.begin);
  const auto size = static_cast<u32>(pairing.block.rows.size());
  SeenRows seen;
  std::array<u32, most_offered + Taker<Math>::ahead> distinct{};
  for (i64 query = queries.begin; query < queries.end; ++query) {
    const Taker<Math> taker(pairing, query);
    taker.add_list_to(seen);
    int count = 0;
    for (int index = 0; index < offer.count; ++index) {
      const u32 row = offer.candidates[(query * offer.count) + index];
      distinct[count] = row - first < size ? row - first : 0;
      count += static_cast<int>(seen.add(query, row)) & static_cast<int>(row - first < size);
    }
    taker.filter_and_take(distinct.data(), count);
  }
}

template <class Math>
void offer_ranges(const ScanProbes& scan, i64 list) {
  const i64 query = list / scan.parts;
  const Taker<Math> taker(scan.entries.pairing, query, list);
  const i64 first = scan.entries.pairing.block.rows.begin;
  for (i64 rank = scan.probes.ranks.begin + (list % scan.parts); rank < scan.probes.ranks.end;
       rank += scan.parts) {
    const Range rows = scan.entries.rows_of(scan.probes.range_of(query, rank));
    taker.take_range({rows.begin - first, rows.end - first});
  }
}

template <class Math>
void offer_shortlists(const Rerank& rerank, Range queries) {
  const Pairing pairing = rerank.entries.pairing;
  const Shortlists shortlists = rerank.shortlists;
  const i64 first = pairing.block.rows.begin;
  SeenRows seen;
  for (i64 query = queries.begin; query < queries.end; ++query) {
    if (shortlists.has_overflowed(query)) continue;
    const Taker<Math> taker(pairing, query);
    u32* rows = shortlists.rows + (query * shortlists.capacity);
    prefetch(rows + shortlists.capacity);
    auto count = static_cast<int>(shortlists.counts[query]);
    if (rerank.repeats_lists) {
      taker.add_list_to(seen);
      const int listed = std::exchange(count, 0);
      for (int index = 0; index < listed; ++index) {
        rows[count] = rows[index];
        count += seen.add(query, static_cast<u32>(first + rows[index])) ? 1 : 0;
      }
    }
    taker.take(rows, count);
  }
}

// The greatest length of the values that Avx2Math adds up in 16 bits.
template <class Values>
float longest_half(const Values& value_at, int stride) {
  float longest = 0;
  for (int span = 0; span < stride; span += 4 * span_steps) {
    float squares[8] = {};
    for (int first = span; first < lesser(stride, span + (4 * span_steps)); first += 8) {
      for (int lane = 0; lane < 8; ++lane) squares[lane] += value_at(first + lane) * value_at(first + lane);
    }
    for (int half = 0; half < 4; half += 2)
      longest = greater(longest, squares[half] + squares[half + 1] + squares[half + 4] + squares[half + 5]);
  }
  return std::sqrt(longest);
}

/// `centred_values` is scratch for a row.
void encode_row(const Encoding& encoding, i64 row, float* centred_values) {
  const Shape shape = encoding.shape;
  centre_row(shape, encoding.rows.values + (row * shape.pitch()), encoding.centre, centred_values);
  const auto centred = [&](int column) { return centred_values[column]; };
  u32 largest_bits = 0;
  for (int column = 0; column < shape.stride(); ++column)
    largest_bits = greater(largest_bits, bits_as<u32>(std::abs(centred(column))));
  auto largest = bits_as<float>(largest_bits);
  if (has_narrow_codes())
    largest = 127 * greater(largest / largest_narrow_code,
                            longest_half(centred, shape.stride()) / longest_half_span);
  Quantiser quantiser(largest);
  i8* codes = encoding.rows.codes + (row * shape.code_stride());
  for (int column = 0; column < shape.stride(); ++column) codes[column] = quantiser.code_of(centred(column));
  std::fill(codes + shape.stride(), codes + shape.code_stride(), 0);
  encoding.rows.summaries[row] = summarize(shape, largest, quantiser.code_squares, quantiser.residue_squares);
}

}  // namespace

__attribute__((noinline)) float checked_distance_on_cpu(const Shape& shape, float sum, const float* a,
                                                        const float* b) {
  return checked_distance(shape, sum, a, b);
}

void run_on_cpu(Device& device, const Encoding& encoding) {
  parallel_ranges(device.threads(), encoding.rows.rows.size(), 512, [&](Range rows) {
    const Encoding local = encoding;
    std::array<float, max_vector_length> scratch;
    for (i64 row = rows.begin; row < rows.end; ++row) encode_row(local, row, scratch.data());
  });
}

void run_on_cpu(Device& device, const Rerank& rerank) {
  const Pairing& pairing = rerank.entries.pairing;
  const i64 grain =
      items_per_piece(rerank.shortlists.capacity * pair_nanoseconds(pairing.shape, pairing.width), 256);
  parallel_ranges(device.threads(), pairing.queries.rows.size(), grain, [&](Range queries) {
    has_avx2() ? offer_shortlists<Avx2Math>(rerank, queries) : offer_shortlists<PlainMath>(rerank, queries);
  });
  // Their ranges may hold most of the rows, so each of these is a piece.
  std::vector<i64> overflowed;
  for (i64 query = 0; query < pairing.queries.rows.size(); ++query) {
    if (rerank.shortlists.has_overflowed(query)) overflowed.push_back(query);
  }
  parallel_ranges(device.threads(), std::ssize(overflowed), 1, [&](Range piece) {
    (has_avx2() ? offer_ranges<Avx2Math> : offer_ranges<PlainMath>)({rerank.entries, rerank.probes, 1},
                                                                    overflowed[piece.begin]);
  });
}

void run_on_cpu(Device& device, const ScanProbes& scan) {
  parallel_ranges(device.threads(), scan.entries.pairing.queries.rows.size() * scan.parts, 1,
                  [&](Range piece) {
                    (has_avx2() ? offer_ranges<Avx2Math> : offer_ranges<PlainMath>)(scan, piece.begin);
                  });
}

void run_on_cpu(Device& device, const MeasureAll& measuring) {
  const Pairing& pairing = measuring.pairing;
  const i64 rows = pairing.block.rows.size();
  parallel_ranges(device.threads(), pairing.queries.rows.size() * rows, 1024, [&](Range pairs) {
    const auto key_of_pair = has_avx2() ? measure<Avx2Math> : measure<PlainMath>;
    for (i64 pair = pairs.begin; pair < pairs.end; ++pair)
      measuring.keys[pair] = key_of_pair(pairing, pair / rows, pair % rows);
  });
}

void run_on_cpu(Device& device, const Measure& measuring) {
  parallel_ranges(device.threads(), measuring.count, 1024, [&](Range piece) {
    const auto distance = has_avx2() ? distance_of_pair<Avx2Math> : distance_of_pair<PlainMath>;
    for (Pair& pair : std::span(measuring.pairs + piece.begin, piece.size()))
      pair.distance = distance(measuring.pairing, pair.query, pair.row);
  });
}

void run_on_cpu(Device& device, const Offer& offer) {
  const i64 grain =
      items_per_piece(offer.count * pair_nanoseconds(offer.pairing.shape, offer.pairing.width), 256);
  parallel_ranges(device.threads(), offer.pairing.queries.rows.size(), grain, [&](Range queries) {
    has_avx2() ? offer_to<Avx2Math>(offer, queries) : offer_to<PlainMath>(offer, queries);
  });
}

}  // namespace shardwork::knn
