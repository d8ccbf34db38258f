// Sorts more records than a device holds. Batches are sorted and spilled as runs, dealt to the shards that
// own their keys, and read back in ascending chunks. Equal keys keep their order: by shard, and then as they
// were added.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "device/spill.hpp"
#include "team/exchange/splitters.hpp"

namespace shardwork {

struct Records {
  Buffer<u64> keys;
  Buffer<u64> payload;  ///< equally many words for each key
};

/// Sorts on the low `bits` bits, stably. There may be up to two words of payload for each key.
void sort_records(Buffer<u64>& keys, Buffer<u64>& payload, int bits);

class Runs {
 public:
  Runs(Device& device, int payload_words, int key_bits);

  /// Sorting takes this much for each record, the record included.
  static i64 bytes_to_sort(int payload_words) { return 16 * (1 + i64{payload_words}); }

  i64 size() const { return size_; }
  void add(Records records);
  void add_sorted(const Records& records);

  /// Collective. Gives the shards nearly equally many records.
  Splitters balance(Communicator& team) const;
  /// Collective. It needs room for two runs.
  Runs dealt(Communicator& team, const Splitters& splitters) &&;

  static constexpr int may_cut_ties = -1;
  /// Calls take(chunk) with about `most` records at most. Keys that agree above `group_bits` stay in one
  /// chunk, which is then as large as it must be.
  void for_chunks(i64 most, int group_bits, const std::function<void(Records)>& take) const;

 private:
  struct Run {
    i64 at;  // its keys, and then their payload
    i64 size;
  };

  u64 key_at(const Run& run, i64 index) const;
  i64 lower_bound(const Run& run, Range range, u128 key) const;
  void read(const Run& run, Range range, const Records& to, i64 first) const;
  Records blank(i64 size) const;
  std::vector<i64> chunk_ends(const std::vector<i64>& cursors, i64 most, int group_bits) const;

  Device* device_;
  int payload_words_;
  int key_bits_;
  std::unique_ptr<Spill> spill_;
  std::vector<Run> runs_;
  i64 size_ = 0;
};

}  // namespace shardwork
