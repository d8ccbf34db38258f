// A shard's records in the order of their keys: one batch that stays on the device, or sorted runs that are
// spilled and read back in ascending chunks. Equal keys keep their order: by sender, and then as they came.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "team/communicator.hpp"
#include "team/tables/column.hpp"

namespace shardwork {

template <class Word>
struct RecordsOf {
  Buffer<u64> keys;
  Buffer<Word> payload;  ///< equally many words for each key
};

using Records = RecordsOf<u64>;

/// Sorts on the low `bits` bits, stably, in twice the records' bytes. A payload has 0, 4, 8 or 16 bytes.
template <class Word>
void sort_records(RecordsOf<Word>& records, int bits);

template <class Word>
class RunsOf {
 public:
  using Records = RecordsOf<Word>;

  RunsOf(Device& device, int payload_words, int key_bits);

  i64 size() const { return keys_.size(); }
  int payload_words() const { return payload_words_; }
  bool is_resident() const { return is_resident_; }

  /// Sorts a batch, which stays on the device if it `is_all` and else is spilled.
  void add(Records records, bool is_all, int sender = 0);
  /// Keeps the only batch on the device, as it is.
  void hold(Records records);
  /// Spills sorted records as a run of their own.
  void start_run(Records records, int sender = 0);
  /// Spills records that carry on the order of the only run.
  void extend_run(Records records);

  /// Calls take(chunk) on all records in order, at most `most` at a time if they are spilled. Equal keys are
  /// cut only after a multiple of `tie_multiple` of them, which must not exceed `most`.
  void for_chunks(i64 most, i64 tie_multiple, const std::function<void(Records)>& take) &&;

  /// Collective, for runs of distinct keys that all shards hold or all spill. Calls visit(records) on each
  /// shard's records in one ascending range of keys after another, unsorted and about `most` at most. Any
  /// payload that a visit leaves replaces the one kept.
  void for_rounds(Communicator& team, i64 most, const std::function<void(Records&)>& visit);
  /// The payload of these records, which count as they were added.
  Buffer<Word> take_payload(Range records) { return payload_.take(words_of(records)); }

 private:
  struct Run {
    Range records;
    int sender;
  };
  /// Some consecutive records of each run.
  using Parts = std::vector<Range>;

  Range words_of(Range records) const {
    return {records.begin * payload_words_, records.end * payload_words_};
  }
  Parts words_of(Parts parts) const;
  Parts whole_runs() const;
  std::optional<u64> key_within(const Parts& left, i64 most) const;
  Parts below(Parts parts, u128 key) const;
  Parts next_chunk(const Parts& left, i64 most, i64 tie_multiple) const;
  Records read_and_advance(const Parts& parts, Parts& left);

  Device* device_;
  int payload_words_;
  int key_bits_;
  bool is_resident_ = false;
  Column<u64> keys_;
  Column<Word> payload_;
  std::vector<Run> runs_;  // by sender
};

using Runs = RunsOf<u64>;

}  // namespace shardwork
