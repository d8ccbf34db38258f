// Equal rows. No list needs more than the first few of them, and no cell can part them.
#pragma once

#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// What that takes of every shard, for each row of all shards.
inline constexpr i64 thinning_bytes_per_row = 28;

/// The same on every shard.
struct Thinning {
  Buffer<u32> kept;       ///< the rows that stay, ascending
  Buffer<u32> stand_ins;  ///< for each row, a place in `kept`: its own, or that of the last copy that stays
};

/// Whether some row comes three times.
bool has_many_copies(const Job& job, const Window<float>& sample);

/// Collective. Leaves the first `copies` of each row in the table. Rows are equal if a 96-bit hash is.
Thinning thin_copies(const Job& job, RowTable<float>& table, int copies);

/// Entry i of the result is values[indices[i]].
Buffer<u32> composed(const Buffer<u32>& values, const Buffer<u32>& indices);

}  // namespace shardwork::knn
