// The hot loops, each written once for CUDA and once for the CPU. A list ends up with the smallest distinct
// keys that it was ever offered, so neither the order of the calls nor the order within one changes a result.
#pragma once

#include "device/device.hpp"
#include "device/gpus.hpp"
#include "knn/filter.hpp"

namespace shardwork::knn {

/// Kernels read whole tiles, so codes and summaries are followed by this many rows of anything.
inline constexpr i64 tile_padding = 64;

struct CodedRows {
  const float* values = nullptr;
  i8* codes = nullptr;
  Summary* summaries = nullptr;
  Range rows;  ///< their global numbers
};

/// Fills the codes and summaries.
struct Encoding {
  Shape shape;
  CodedRows rows;
  const float* centre;  ///< a value for each column of the stride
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

/// Entry e offers the rows of range ranges[e] to list lists[e]. No list comes twice, and equal ranges are
/// adjacent.
struct Scan {
  Pairing pairing;
  i64 entries;
  const u32* lists;
  const u32* ranges;
  const u32* range_starts;
  bool has_long_ranges;

  SW_HD Range rows_of(u32 range) const {
    return overlap({range_starts[range], range_starts[range + 1]}, pairing.block.rows);
  }
};

/// Offers each query its own candidates. Repeats and rows outside the block are passed over.
struct Offer {
  Pairing pairing;
  const u32* candidates;
  int count;  ///< for each query

  /// Of a hash set that holds a list and its candidates.
  SW_HD int set_bits() const { return highest_bit(((count + pairing.width) * 5 / 4) | 64) + 1; }
};

inline constexpr int most_offered = 1088;

SW_HD inline u32 first_slot(u32 row, int bits) { return (row * 0x9e3779b1U) >> (32 - bits); }

void run_on_cpu(Device& device, const Encoding& encoding);
void run_on_cpu(Device& device, const Scan& scan);
void run_on_cpu(Device& device, const Offer& offer);
void run_on_gpu(Device& device, const Encoding& encoding);
void run_on_gpu(Device& device, const Scan& scan);
void run_on_gpu(Device& device, const Offer& offer);

}  // namespace shardwork::knn
