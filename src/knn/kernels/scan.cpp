// The CPU's kernels that go through tiles of dot products. A chunk of a range's rows is transposed once, and
// then meets all entries of that range, four at a time.
#include <algorithm>
#include <atomic>
#include <vector>

#include "device/algorithms/atomics.hpp"
#include "knn/kernels/cpu_lists.hpp"
#include "knn/kernels/cpu_math.hpp"
#include "knn/pacing.hpp"

namespace shardwork::knn {
namespace {

constexpr int most_chunk_rows = most_merged_keys;

int chunk_rows_for(Shape shape) {
  return std::clamp((128 << 10) / shape.code_stride() / 64 * 64, 64, most_chunk_rows);
}

/// Up to four entries and a chunk of their rows.
template <class Math>
struct Meeting {
  Range entries;
  Range rows;
  TileQueries queries;
  const Line* lines;
  int lines_per_tile;

  /// Calls take(first row, passed, margins) for each tile, for as long as that returns true.
  template <class Take>
  void for_tiles(const Take& take) const {
    Margins margins;
    const Line* tile = lines;
    for (i64 first = rows.begin; first < rows.end; first += tile_rows, tile += lines_per_tile) {
      if (!take(first, Math::passing(queries, tile, margins) & present_from(first), margins)) return;
    }
  }

  /// As for_tiles from this row on, to the end. The last tile comes first, and then the gaps are halved.
  template <class Take>
  void for_scattered_tiles(i64 first_row, const Take& take) const {
    Margins margins;
    const i64 tiles = divide_up(rows.size(), tile_rows);
    const i64 count = tiles - ((first_row - rows.begin) / tile_rows);
    const auto visit = [&](i64 from_last) {
      const i64 tile = tiles - 1 - from_last;
      const i64 first = rows.begin + (tile * tile_rows);
      take(first, Math::passing(queries, lines + (tile * lines_per_tile), margins) & present_from(first));
    };
    if (count > 0) visit(0);
    for (i64 gap = most_chunk_rows / tile_rows / 2; gap > 0; gap /= 2) {
      for (i64 from_last = gap; from_last < count; from_last += 2 * gap) visit(from_last);
    }
  }

  /// Lists each member's rows that pass, counted from `first_row`, and returns how many they are.
  std::array<u32, tile_queries> list_passing(i64 first_row,
                                             u32 (&found)[tile_queries][most_chunk_rows]) const {
    std::array<u32, tile_queries> counts{};
    for_tiles([&](i64 first, u64 passed, const Margins& /*margins*/) {
      for (; passed != 0; passed &= passed - 1) {
        const int member = lowest_bit(passed) / tile_rows;
        found[member][counts[member]++] =
            static_cast<u32>(first - first_row) + (lowest_bit(passed) % tile_rows);
      }
      return true;
    });
    return counts;
  }

  u64 present_from(i64 first) const {
    return ((u64{1} << lesser<i64>(tile_rows, rows.end - first)) - 1) * 0x0001000100010001;
  }
  bool is_closed() const { return std::ranges::all_of(queries.filters, &Filter::is_closed); }
};

/// One thread's scratch. A Kernel has rows_of(range), expect(query), filter(entry, query, first row) and
/// meet().
template <class Math>
class Sweep {
 public:
  explicit Sweep(const Entries& entries)
      : entries_(entries),
        stride_(entries.pairing.shape.code_stride()),
        steps_(entries.pairing.shape.coded_length() / 4),
        lines_per_tile_(summary_lines + steps_ + static_cast<int>(divide_up(steps_, span_steps))),
        chunk_rows_(chunk_rows_for(entries.pairing.shape)),
        lines_(static_cast<std::size_t>(chunk_rows_) / tile_rows * lines_per_tile_),
        codes_(static_cast<std::size_t>(tile_queries) * stride_) {}

  /// The entries share their range, of whose rows they meet this span. Returns whether they need later ones.
  template <class Kernel>
  bool run(const Kernel& kernel, Range entries, Range span) {
    const Range all = kernel.rows_of(entries_.ranges[entries.begin]);
    const Range rows = overlap({all.begin + span.begin, all.begin + span.end}, all);
    for (i64 first = rows.begin; first < rows.end; first += chunk_rows_) {
      const Range chunk = overlap({first, first + chunk_rows_}, rows);
      transpose(chunk);
      bool has_met = false;
      for (i64 entry = entries.begin; entry < entries.end; entry += tile_queries) {
        Meeting<Math> meeting{overlap({entry, entry + tile_queries}, entries),
                              chunk,
                              {codes_.data(), stride_, steps_, {}},
                              lines_.data(),
                              lines_per_tile_};
        meeting.queries.filters.fill(Filter::closed());
        for (int member = 0; member < meeting.entries.size(); ++member) {
          meeting.queries.filters[member] = kernel.filter(entry + member, query_of(entry + member), first);
          load_query(member, query_of(entry + member));
          const i64 coming = query_of(lesser(entry + member + tile_queries, entries_.count - 1));
          kernel.expect(coming);
          for (int line = 0; line < stride_; line += 64) prefetch(codes_of(coming) + line);
        }
        if (meeting.is_closed()) continue;
        kernel.meet(meeting);
        has_met = true;
      }
      if (!has_met) return false;
    }
    return rows.end < all.end;
  }

 private:
  i64 query_of(i64 entry) const {
    return entries_.lists[entry] % static_cast<u32>(entries_.pairing.queries.rows.size());
  }
  const i8* codes_of(i64 query) const { return entries_.pairing.queries.codes + (query * stride_); }

  void load_query(int member, i64 query) {
    std::transform(codes_of(query), codes_of(query + 1), codes_.data() + (member * stride_),
                   [](i8 code) { return static_cast<u8>(code + Math::offset); });
  }

  void transpose(Range chunk) {
    const CodedRows& block = entries_.pairing.block;
    for (i64 place = 0; place < chunk.size(); ++place) {
      const i64 row = chunk.begin + place - block.rows.begin;
      Line* line = lines_.data() + (place / tile_rows * lines_per_tile_);
      const auto put = [&](u32 word) { (line++)->words[place % tile_rows] = word; };
      const Summary& summary = block.summaries[row];
      for (const float figure : {summary.scale, summary.bias, summary.error}) put(bits_as<u32>(figure));
      for (int first = 0; first < steps_; first += span_steps) {
        std::array<u32, span_steps> words{};
        std::memcpy(words.data(), block.codes + (row * stride_) + (4 * first), sizeof words);
        prefetch(block.codes + ((row + 2) * stride_) + (4 * first));
        i32 low = 0;
        i32 high = 0;
        for (const u32 word : words) {
          low += static_cast<i8>(word) + static_cast<i8>(word >> 8);
          high += static_cast<i8>(word >> 16) + static_cast<i8>(word >> 24);
        }
        put(Math::first_sum(low, high));
        for (int step = 0; step < lesser(span_steps, steps_ - first); ++step) put(words[step]);
      }
    }
  }

  const Entries& entries_;
  int stride_;
  int steps_;
  int lines_per_tile_;
  int chunk_rows_;
  std::vector<Line> lines_;
  std::vector<u8> codes_;
};

// A piece is some entries and a span of their rows. Long ranges take several loops, a span each.
template <class Kernel>
void sweep(Device& device, const Entries& entries, const Kernel& kernel, i64 nanoseconds_per_pair) {
  const i64 chunk_rows = chunk_rows_for(entries.pairing.shape);
  const i64 most_groups = items_per_piece(64 * chunk_rows * nanoseconds_per_pair, 64);
  const i64 grain = 64 * std::clamp<i64>(entries.count / 256 / device.threads(), 1, most_groups);
  const i64 span_rows = round_up(items_per_piece(grain * nanoseconds_per_pair, max_vectors), chunk_rows);
  with_math([&]<class Math>(Math /*math*/) {
    std::vector<Sweep<Math>> sweeps(device.threads(), Sweep<Math>(entries));
    std::atomic<bool> has_more = true;
    for (Range span{0, span_rows}; has_more.exchange(false); span = {span.end, span.end + span_rows}) {
      parallel_ranges_by_worker(device.threads(), entries.count, grain, [&](Range task, int worker) {
        for (Range run{0, task.begin}; run.end < task.end;) {
          run.begin = run.end;
          while (run.end < task.end && entries.ranges[run.end] == entries.ranges[run.begin]) ++run.end;
          if (sweeps[worker].run(kernel, run, span)) has_more = true;
        }
      });
    }
  });
}

struct Scanning : Entries {
  Key* list_of(i64 entry) const { return pairing.lists + (i64{lists[entry]} * pairing.width); }

  static void expect(i64 /*query*/) {}  // they come in order
  Filter filter(i64 entry, i64 query, i64 next_row) const {
    return filter_for(pairing.shape, pairing.queries.summaries[query], list_of(entry)[pairing.width - 1],
                      next_row);
  }

  /// Returns how many entered. The rows still to come are from `next_row`, if that is not past the tile.
  template <class Math>
  int take_tile(Meeting<Math>& meeting, i64 first, u64 passed, i64 next_row) const {
    int entered = 0;
    for (; passed != 0; passed &= passed - 1) {
      const int member = lowest_bit(passed) / tile_rows;
      const i64 entry = meeting.entries.begin + member;
      const i64 query = lists[entry] % static_cast<u32>(pairing.queries.rows.size());
      const i64 row = first + (lowest_bit(passed) % tile_rows);
      if (!insert(list_of(entry), pairing.width,
                  measure<Math>(pairing, query, row - pairing.block.rows.begin)))
        continue;
      meeting.queries.filters[member] = filter(entry, query, lesser(next_row, row + 1));
      ++entered;
    }
    return entered;
  }

  /// Filters the whole chunk against the lists as they are, and then merges what passed.
  template <class Math>
  void merge_chunk(const Meeting<Math>& meeting) const {
    u32 found[tile_queries][most_chunk_rows];
    const std::array counts = meeting.list_passing(pairing.block.rows.begin, found);
    Key keys[most_chunk_rows];
    for (int member = 0; member < meeting.entries.size(); ++member) {
      const i64 entry = meeting.entries.begin + member;
      const i64 query = lists[entry] % static_cast<u32>(pairing.queries.rows.size());
      Key* list = list_of(entry);
      std::size_t entering = 0;
      for (const u32 row : std::span(found[member], counts[member])) {
        keys[entering] = measure<Math>(pairing, query, row);
        entering += keys[entering] < list[pairing.width - 1] ? 1 : 0;
      }
      merge_into(list, pairing.width, {keys, entering});
    }
  }

  // Along a track that comes nearer, each row beats all before it. The rest are then taken out of order.
  template <class Math>
  void meet(Meeting<Math>& meeting) const {
    if (pairing.width >= least_merged_width) return merge_chunk(meeting);
    i64 scattered_from = meeting.rows.end;
    meeting.for_tiles([&](i64 first, u64 passed, const Margins& /*margins*/) {
      if (passed == 0) return true;
      const bool is_full = list_of(meeting.entries.begin)[pairing.width - 1] != no_key;
      const int entered = take_tile(meeting, first, passed, meeting.rows.end);
      if (meeting.is_closed()) return false;
      if (is_full && entered >= tile_rows - 2) scattered_from = first + tile_rows;
      return scattered_from == meeting.rows.end;
    });
    if (scattered_from >= meeting.rows.end) return;
    meeting.for_scattered_tiles(
        scattered_from, [&](i64 first, u64 passed) { take_tile(meeting, first, passed, scattered_from); });
  }
};

struct Picking : Pick {
  void expect(i64 query) const { prefetch(entries.pairing.queries.summaries + query); }
  Filter filter(i64 /*entry*/, i64 query, i64 /*next_row*/) const {
    return ranking_for(entries.pairing.shape, entries.pairing.queries.summaries[query]);
  }

  template <class Math>
  void meet(Meeting<Math>& meeting) const {
    const Range rows = rows_of(entries.ranges[meeting.entries.begin]);
    const u32 mask = place_mask(rows);
    const auto size = static_cast<i32>(rows.size());
    float* all = picks + (meeting.entries.begin * groups);
    if (meeting.rows.begin == rows.begin) std::fill_n(all, meeting.entries.size() * groups, -INFINITY);
    auto group = static_cast<int>((meeting.rows.begin - rows.begin) % groups);
    meeting.for_tiles([&](i64 first, u64 /*passed*/, const Margins& margins) {
      const auto place = static_cast<i32>(first - rows.begin);
      for (int member = 0; member < meeting.entries.size(); ++member) {
        float* best = all + (member * groups) + group;
#pragma omp simd
        for (int row = 0; row < tile_rows; ++row) {
          const float packed = pack(margins.of[member][row], mask, place + row);
          best[row] = greater(best[row], place + row < size ? packed : -INFINITY);
        }
      }
      group = group + tile_rows == groups ? 0 : group + tile_rows;
      return true;
    });
  }
};

void choose_picks(const ChoosePicks& choice, i64 entry, std::vector<float>& best) {
  const Pick& pick = choice.pick;
  const i64 query = pick.entries.lists[entry];
  const Range rows = pick.rows_of(pick.entries.ranges[entry]);
  const float* picks = pick.picks + (entry * pick.groups);
  best.assign(picks, picks + lesser<i64>(pick.groups, rows.size()));
  const i64 count = lesser<i64>(choice.wanted, std::ssize(best));
  if (count > 0) std::ranges::nth_element(best, best.begin() + count - 1, std::greater());
  choice.shortlists.counts[query] = static_cast<u32>(count);
  for (i64 place = 0; place < count; ++place)
    choice.shortlists.rows[(query * choice.shortlists.capacity) + place] = choice.row_of(best[place], rows);
}

struct Prefiltering : Prefilter {
  Range rows_of(u32 range) const { return entries.rows_of(range); }
  void expect(i64 query) const { prefetch(filters + query); }
  Filter filter(i64 entry, i64 query, i64 next_row) const {
    // Only long ranges are worth the look: they may hold any number of copies of the query.
    const bool has_overflowed = next_row > rows_of(entries.ranges[entry]).begin &&
                                peek(shortlists.counts + query) > static_cast<u32>(shortlists.capacity);
    return has_overflowed ? Filter::closed() : filters[query];
  }

  template <class Math>
  void meet(Meeting<Math>& meeting) const {
    u32 found[tile_queries][most_chunk_rows];
    const std::array counts = meeting.list_passing(entries.pairing.block.rows.begin, found);
    for (int member = 0; member < tile_queries; ++member) {
      if (counts[member] == 0) continue;
      const i64 query = entries.lists[meeting.entries.begin + member];
      const i64 before = atomic_add(shortlists.counts + query, counts[member]);
      if (before + counts[member] <= shortlists.capacity)
        std::copy_n(found[member], counts[member], shortlists.rows + (query * shortlists.capacity) + before);
    }
  }
};

}  // namespace

void run_on_cpu(Device& device, const Scan& scan) {
  sweep(device, scan.entries, Scanning{scan.entries},
        pair_nanoseconds(scan.entries.pairing.shape, scan.entries.pairing.width));
}

void run_on_cpu(Device& device, const Pick& pick) {
  sweep(device, pick.entries, Picking{pick}, filter_nanoseconds(pick.entries.pairing.shape));
}

void run_on_cpu(Device& device, const ChoosePicks& choice) {
  parallel_ranges(device.threads(), choice.pick.entries.count, 256, [&](Range entries) {
    std::vector<float> best;
    for (i64 entry = entries.begin; entry < entries.end; ++entry) choose_picks(choice, entry, best);
  });
}

void run_on_cpu(Device& device, const Prefilter& prefilter) {
  sweep(device, prefilter.entries, Prefiltering{prefilter},
        filter_nanoseconds(prefilter.entries.pairing.shape));
}

}  // namespace shardwork::knn
