// The hot loops, each written once for CUDA and once for the CPU. A list ends up with the smallest distinct
// keys that it was ever offered, so neither the order of the calls nor the order within one changes a result.
#pragma once

#include "device/cuda/gpus.hpp"
#include "device/device.hpp"
#include "knn/kernels/filter.hpp"

namespace shardwork::knn {

/// Kernels read whole tiles, so codes and summaries are followed by this many rows of anything.
inline constexpr i64 tile_padding = 64;

struct CodedRows {
  const float* values = nullptr;
  i8* codes = nullptr;
  Summary* summaries = nullptr;
  Range rows;  ///< their global numbers
  /// If the shape is renumbered, these may stand for the rows in the lists. No list takes a no_row.
  const u32* numbers = nullptr;

  /// Of a row that is counted from the first.
  SW_HD u32 number_of(i64 row) const {
    return numbers != nullptr ? numbers[row] : static_cast<u32>(rows.begin + row);
  }
};

/// Fills the codes and summaries.
struct Encoding {
  Shape shape;
  CodedRows rows;
  const double* centre;  ///< a value for each column of the stride
};

/// A basis has a power of two of vectors, from the first of these to the second.
inline constexpr int least_components = 32;
inline constexpr int most_components = 256;

/// Writes the components of each centred row, and the sum of its squares.
struct Projection {
  Shape shape;
  const float* values;
  i64 count;
  const double* centre;
  const float* basis;
  float* projected;
  float* squares;
};

/// Rows of a block on offer to the lists of some queries. List l belongs to query l % queries.rows.size().
struct Pairing {
  Shape shape;
  CodedRows queries;
  CodedRows block;
  Key* lists;
  int width;
  bool skips_self;  ///< whether queries are numbered as the block's rows are

  SW_HD u32 self_of(i64 query) const {
    return skips_self ? static_cast<u32>(queries.rows.begin + query) : no_row;
  }
};

/// Entry e pairs list lists[e] with the rows of range ranges[e]. Equal ranges are adjacent.
struct Entries {
  Pairing pairing;
  i64 count;
  const u32* lists;
  const u32* ranges;
  const u32* range_starts;

  SW_HD Range rows_of(u32 range) const {
    return overlap({range_starts[range], range_starts[range + 1]}, pairing.block.rows);
  }
};

/// Offers each entry's rows to its list. No list comes twice.
struct Scan {
  Entries entries;
  bool has_long_ranges;
};

/// Deals each entry's rows out to `groups` groups in turn, and notes the best of each by its codes. Picks
/// only spare work: they make a list's first keys good ones.
struct Pick {
  static constexpr int group_multiple = 64;
  static constexpr i64 most_rows = 1 << 16;

  Entries entries;
  int groups;
  float* picks;  ///< `groups` for each entry: the ranking's margin, with the row's place in its low bits

  SW_HD Range rows_of(u32 range) const {
    const Range rows = entries.rows_of(range);
    return {rows.begin, lesser(rows.end, rows.begin + most_rows)};
  }
  SW_HD static u32 place_mask(Range rows) { return (2U << highest_bit(rows.size() | 1)) - 1; }
  SW_HD static float pack(float margin, u32 mask, u32 place) {
    return bits_as<float>((bits_as<u32>(margin) & ~mask) | place);
  }
};

/// Each query's candidates, which are distinct and count from the block's first row. Those past the capacity
/// are only counted.
struct Shortlists {
  u32* counts;
  u32* rows;
  int capacity;

  SW_HD bool has_overflowed(i64 query) const { return counts[query] > static_cast<u32>(capacity); }
};

/// Makes each entry's `wanted` best picks its query's shortlist. Picks differ in their places, so none tie.
struct ChoosePicks {
  Pick pick;
  int wanted;
  Shortlists shortlists;

  SW_HD u32 row_of(float margin, Range rows) const {
    return static_cast<u32>(rows.begin - pick.entries.pairing.block.rows.begin) +
           (bits_as<u32>(margin) & Pick::place_mask(rows));
  }
};

/// Adds the rows that pass a query's filter to its shortlist. It leaves the lists alone, so they may repeat.
struct Prefilter {
  Entries entries;
  const Filter* filters;
  Shortlists shortlists;
  i64 ranges;  ///< how many the entries choose from
  i64 rows;    ///< that those have together
};

/// The ranges that each query was paired with: those that its keys of these ranks name, or else range 0.
struct Probes {
  const Key* keys = nullptr;
  i64 keys_per_query = 0;
  Range ranks{0, 1};

  SW_HD u32 range_of(i64 query, i64 rank) const {
    return keys == nullptr ? 0 : row_of(keys[(query * keys_per_query) + rank]);
  }
};

/// Offers each query its shortlist; if that overflowed, all rows of its ranges.
struct Rerank {
  Entries entries;
  Probes probes;
  Shortlists shortlists;
  bool repeats_lists;  ///< whether many candidates are in their lists already
};

/// Offers each query all rows of its ranges. A few queries cannot fill a device, so each has `parts` adjacent
/// lists, which take its ranges in turn.
struct ScanProbes {
  Entries entries;
  Probes probes;
  i64 parts;
};

/// Offers each query its own candidates. Repeats and rows outside the block are passed over.
struct Offer {
  Pairing pairing;
  const u32* candidates;
  int count;  ///< for each query
};

/// Finds the distances of pairs whose rows are counted from the first query and the block's first row.
struct Measure {
  Pairing pairing;
  Pair* pairs;
  i64 count;
};

/// Writes a key for each query and each row of the block, in that order.
struct MeasureAll {
  Pairing pairing;
  Key* keys;
};

inline constexpr int most_offered = 1088;

SW_HD inline u32 first_slot(u32 row, int bits) { return (row * 0x9e3779b1U) >> (32 - bits); }

void run_on_cpu(Device& device, const Encoding& encoding);
void run_on_cpu(Device& device, const Projection& projection);
void run_on_cpu(Device& device, const Scan& scan);
void run_on_cpu(Device& device, const Pick& pick);
void run_on_cpu(Device& device, const ChoosePicks& choice);
void run_on_cpu(Device& device, const Prefilter& prefilter);
void run_on_cpu(Device& device, const Rerank& rerank);
void run_on_cpu(Device& device, const ScanProbes& scan);
void run_on_cpu(Device& device, const MeasureAll& measuring);
void run_on_cpu(Device& device, const Offer& offer);
void run_on_cpu(Device& device, const Measure& measuring);
void run_on_gpu(Device& device, const Encoding& encoding);
void run_on_gpu(Device& device, const Projection& projection);
void run_on_gpu(Device& device, const Scan& scan);
void run_on_gpu(Device& device, const Pick& pick);
void run_on_gpu(Device& device, const ChoosePicks& choice);
void run_on_gpu(Device& device, const Prefilter& prefilter);
void run_on_gpu(Device& device, const Rerank& rerank);
void run_on_gpu(Device& device, const ScanProbes& scan);
void run_on_gpu(Device& device, const MeasureAll& measuring);
void run_on_gpu(Device& device, const Offer& offer);
void run_on_gpu(Device& device, const Measure& measuring);

}  // namespace shardwork::knn
