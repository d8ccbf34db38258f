// Sends batches of records to the shards that own them, where they are sorted.
#pragma once

#include "team/tables/runs.hpp"

namespace shardwork {

/// What dealing and sorting hold for each record of a batch, the record and its owner included.
inline i64 bytes_to_deal(int shards, i64 payload_bytes) {
  if (shards == 1) return 17 + (2 * payload_bytes);
  const bool sorts_owners_twice = shards >= 256;
  return (sorts_owners_twice ? 50 : 38) + (3 * payload_bytes);
}

/// Collective. Adds each of at most `most` records to its owner's runs; one shard needs no `owners`. They
/// stay on the devices if this batch `is_all` for every shard, and none gets more than `most`.
void deal_records(Communicator& team, RecordsOf<u32> records, Buffer<u32> owners, i64 most, bool is_all,
                  RunsOf<u32>& runs);

}  // namespace shardwork
