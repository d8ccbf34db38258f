// The hot loops on the CPU.
#include <omp.h>

#include <array>
#include <utility>
#include <vector>

#include "device/cpu_threads.hpp"
#include "knn/cpu_math.hpp"

namespace shardwork::knn {
namespace {

constexpr int group_tiles = 4;
constexpr int group_queries = group_tiles * tile_queries;

/// Returns whether the list changed.
template <class Math>
bool measure_and_insert(const Pairing& pairing, i64 query, Key* list, i64 row) {
  if (row == pairing.self_of(query)) return false;
  const int stride = pairing.shape.stride();
  for (int place = 0; place < lesser(pairing.width, 64); place += 8) __builtin_prefetch(list + place);
  const Key key = key_of(Math::distance(pairing.shape, pairing.queries.values + (query * stride),
                                        pairing.block.values + ((row - pairing.block.rows.begin) * stride)),
                         static_cast<u32>(row));
  if (key >= list[pairing.width - 1]) return false;
  int place = 0;
  for (int size = pairing.width; size > 1; size -= size / 2) {
    place += (size / 2) & -static_cast<int>(list[place + (size / 2) - 1] < (key & ~new_flag));
  }
  if (same_entry(list[place], key)) return false;
  std::memmove(list + place + 1, list + place, (pairing.width - 1 - place) * sizeof(Key));
  list[place] = key;
  return true;
}

/// One thread's scan of a range for up to group_queries lists.
class GroupScan {
 public:
  explicit GroupScan(const Scan& scan)
      : scan_(scan),
        pairing_(scan.pairing),
        pairs_(pairing_.shape.stride() / 2),
        stride_(pairing_.shape.code_stride()),
        queries_(group_tiles * static_cast<std::size_t>(pairs_)),
        widened_(tile_rows * static_cast<std::size_t>(stride_)) {}

  template <class Math>
  void run(Range entries, Range rows) {
    const int tiles = static_cast<int>(divide_up(entries.size(), tile_queries));
    load_queries<Math>(entries, rows.begin);
    for (i64 first = rows.begin; first < rows.end && open_ != 0; first += tile_rows) {
      const i64 at = first - pairing_.block.rows.begin;
      const TileRows others = Math::prepare_rows(pairing_.shape, pairing_.block.codes + (at * stride_),
                                                 pairing_.block.summaries + at, widened_.data());
      for (int tile = 0; tile < tiles; ++tile) {
        u64 passed = Math::passing(&queries_[tile * pairs_], filters_[tile], others);
        for (; passed != 0; passed &= passed - 1) {
          const int member = (tile * tile_queries) + (lowest_bit(passed) % tile_queries);
          const i64 row = first + (lowest_bit(passed) / tile_queries);
          if (row < rows.end && measure_and_insert<Math>(pairing_, query_[member], list_[member], row))
            refresh(member, row + 1);
        }
      }
    }
  }

 private:
  template <class Math>
  void load_queries(Range entries, i64 first_row) {
    for (int member = 0; member < group_queries; ++member)
      filters_[member / tile_queries].set(member % tile_queries, Filter::closed());
    open_ = 0;
    for (int member = 0; member < entries.size(); ++member) {
      const u32 list = scan_.lists[entries.begin + member];
      query_[member] = list % static_cast<u32>(pairing_.queries.rows.size());
      list_[member] = pairing_.lists + (i64{list} * pairing_.width);
      __builtin_prefetch(list_[member] + pairing_.width - 1);
      __builtin_prefetch(pairing_.queries.summaries + query_[member]);
      for (int line = 0; line < lesser(stride_, 256); line += 64)
        __builtin_prefetch(pairing_.queries.codes + (query_[member] * stride_) + line);
    }
    for (int member = 0; member < entries.size(); ++member) {
      Math::prepare_query(pairing_.queries.codes + (query_[member] * stride_), stride_, widened_.data());
      CodeWords* to = &queries_[member / tile_queries * pairs_];
      const std::int16_t* from = widened_.data();
      for (int step = 0, steps = pairing_.shape.stride() / Math::codes_per_word; step < steps; ++step)
        std::memcpy(&to[step].words[member % tile_queries], from + (2 * step), 4);
      refresh(member, first_row);
    }
  }

  void refresh(int member, i64 next_row) {
    const Filter filter = filter_for(pairing_.shape, pairing_.queries.summaries[query_[member]],
                                     list_[member][pairing_.width - 1], next_row);
    filters_[member / tile_queries].set(member % tile_queries, filter);
    open_ = filter.is_closed() ? open_ & ~(u64{1} << member) : open_ | (u64{1} << member);
  }

  std::array<TileFilters, group_tiles> filters_{};
  const Scan& scan_;
  Pairing pairing_;
  int pairs_;
  int stride_;
  std::vector<CodeWords> queries_;
  std::vector<std::int16_t> widened_;
  std::array<i64, group_queries> query_{};
  std::array<Key*, group_queries> list_{};
  u64 open_ = 0;  // the members whose filter is not closed
};

template <class Math>
void scan_with(Device& device, const Scan& scan) {
  std::vector<GroupScan> scans(device.threads(), GroupScan(scan));
  const i64 grain =
      group_queries * std::clamp<i64>(scan.entries / group_queries / 16 / device.threads(), 1, 16);
  parallel_ranges(device.threads(), scan.entries, grain, [&](Range entries) {
    for (Range group{0, entries.begin}; group.end < entries.end;) {
      group.begin = group.end;
      const u32 range = scan.ranges[group.begin];
      while (group.end < entries.end && group.size() < group_queries && scan.ranges[group.end] == range)
        ++group.end;
      if (scan.rows_of(range).size() > 0) scans[omp_get_thread_num()].run<Math>(group, scan.rows_of(range));
    }
  });
}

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

template <class Math>
void offer_with(Device& device, const Offer& offer) {
  parallel_ranges(device.threads(), offer.pairing.queries.rows.size(), 256, [&](Range queries) {
    const Pairing pairing = offer.pairing;
    const int stride = pairing.shape.code_stride();
    const auto first = static_cast<u32>(pairing.block.rows.begin);
    const auto size = static_cast<u32>(pairing.block.rows.size());
    constexpr int ahead = 8;
    SeenRows seen;
    std::array<u32, most_offered + ahead> distinct{};
    for (i64 query = queries.begin; query < queries.end; ++query) {
      Key* list = pairing.lists + (query * pairing.width);
      for (int place = 0; place < pairing.width; ++place) seen.add(query, row_of(list[place]));
      int count = 0;
      for (int index = 0; index < offer.count; ++index) {
        const u32 row = offer.candidates[(query * offer.count) + index];
        distinct[count] = row - first < size ? row - first : 0;
        count += static_cast<int>(seen.add(query, row)) & static_cast<int>(row - first < size);
      }
      const Summary& own = pairing.queries.summaries[query];
      Filter filter = filter_for(pairing.shape, own, list[pairing.width - 1], 0);
      for (int index = 0; index < count; ++index) {
        const i64 coming = distinct[index + ahead];
        __builtin_prefetch(pairing.block.summaries + coming);
        __builtin_prefetch(pairing.block.codes + (coming * stride));
        __builtin_prefetch(pairing.block.codes + (coming * stride) + 64);
        const i64 other = distinct[index];
        const i32 dot = Math::code_dot(pairing.queries.codes + (query * stride),
                                       pairing.block.codes + (other * stride), pairing.shape.length);
        if (filter.margin(dot, pairing.block.summaries[other]) >= 0 &&
            measure_and_insert<Math>(pairing, query, list, first + other)) {
          filter = filter_for(pairing.shape, own, list[pairing.width - 1], 0);
        }
      }
    }
  });
}

void encode_row(const Encoding& encoding, i64 row) {
  const Shape shape = encoding.shape;
  const float* values = encoding.rows.values + (row * shape.stride());
  const float weight = shape.is_zero_vector(values) ? 0 : 1;
  const auto centred = [&](int column) { return (weight * values[column]) - encoding.centre[column]; };
  u32 largest_bits = 0;
  for (int column = 0; column < shape.stride(); ++column)
    largest_bits = greater(largest_bits, bits_as<u32>(std::abs(centred(column))));
  const auto largest = bits_as<float>(largest_bits);
  Quantiser quantiser(largest);
  i8* codes = encoding.rows.codes + (row * shape.code_stride());
  for (int column = 0; column < shape.stride(); ++column) codes[column] = quantiser.code_of(centred(column));
  std::fill(codes + shape.stride(), codes + shape.code_stride(), 0);
  encoding.rows.summaries[row] = summarize(shape, largest, quantiser.code_squares, quantiser.residue_squares);
}

}  // namespace

void run_on_cpu(Device& device, const Encoding& encoding) {
  parallel_ranges(device.threads(), encoding.rows.rows.size(), 512, [&](Range rows) {
    const Encoding local = encoding;
    for (i64 row = rows.begin; row < rows.end; ++row) encode_row(local, row);
  });
}

void run_on_cpu(Device& device, const Scan& scan) {
  if (has_vnni()) return scan_with<VnniMath>(device, scan);
  has_avx2() ? scan_with<Avx2Math>(device, scan) : scan_with<PlainMath>(device, scan);
}

void run_on_cpu(Device& device, const Offer& offer) {
  has_avx2() ? offer_with<Avx2Math>(device, offer) : offer_with<PlainMath>(device, offer);
}

}  // namespace shardwork::knn
