#include "team/tables/runs.hpp"

#include <algorithm>
#include <queue>

#include "device/algorithms/algorithms.hpp"

namespace shardwork {

void sort_records(Buffer<u64>& keys, Buffer<u64>& payload, int bits) {
  if (payload.size() == 0) return sort_keys(keys, bits);
  if (payload.size() == keys.size()) return sort_buffers(keys, payload, bits);
  auto pairs = std::move(payload).as<WordPair>();
  sort_buffers(keys, pairs, bits);
  payload = std::move(pairs).as<u64>();
}

Runs::Runs(Device& device, int payload_words, int key_bits)
    : device_(&device),
      payload_words_(payload_words),
      key_bits_(key_bits),
      spill_(std::make_unique<Spill>(device)) {}

void Runs::add(Records records) {
  sort_records(records.keys, records.payload, key_bits_);
  add_sorted(records);
}

void Runs::add_sorted(const Records& records) {
  if (records.keys.size() == 0) return;
  runs_.push_back({spill_->append(records.keys), records.keys.size()});
  spill_->append(records.payload);
  size_ += records.keys.size();
}

u64 Runs::key_at(const Run& run, i64 index) const { return spill_->word_at(run.at + (8 * index)); }

i64 Runs::lower_bound(const Run& run, Range range, u128 key) const {
  while (range.size() > 0) {
    const i64 middle = range.begin + (range.size() / 2);
    range = key_at(run, middle) < key ? Range{middle + 1, range.end} : Range{range.begin, middle};
  }
  return range.begin;
}

Records Runs::blank(i64 size) const { return {{*device_, size}, {*device_, size * payload_words_}}; }

void Runs::read(const Run& run, Range range, const Records& to, i64 first) const {
  spill_->read(run.at + (8 * range.begin), to.keys.data() + first, 8 * range.size());
  spill_->read(run.at + (8 * (run.size + (range.begin * payload_words_))),
               to.payload.data() + (first * payload_words_), 8 * range.size() * payload_words_);
}

Splitters Runs::balance(Communicator& team) const {
  if (team.size() == 1) return {};
  // Evenly spaced over all runs end to end, with a jitter, so each stands for equally many records.
  std::vector<WordPair> samples(lesser<i64>(4096, 256 * i64{team.size()}));
  auto run = runs_.begin();
  for (i64 index = 0, passed = 0; WordPair& sample : samples) {
    const Range stretch = even_share(size_, index++, std::ssize(samples));
    if (stretch.size() == 0) continue;
    const i64 at = stretch.begin + static_cast<i64>(mix_bits(index) % stretch.size());
    for (; at >= passed + run->size; ++run) passed += run->size;
    sample = {key_at(*run, at - passed), static_cast<u64>(stretch.size())};
  }
  return splitters_from_samples(team, samples, size_);
}

Runs Runs::dealt(Communicator& team, const Splitters& splitters) && {
  if (team.size() == 1) return std::move(*this);
  Runs owned(*device_, payload_words_, key_bits_);
  std::vector<std::vector<Run>> by_sender(team.size());
  const i64 rounds = team.max<i64>(std::ssize(runs_));
  runs_.resize(rounds);
  for (const Run& run : runs_) {
    team.report("exchanging", static_cast<double>(&run - runs_.data()) / static_cast<double>(rounds));
    std::vector<i64> starts{0};
    for (const u64 splitter : splitters)
      starts.push_back(lower_bound(run, {starts.back(), run.size}, splitter));
    starts.push_back(run.size);
    const std::vector<i64> all_starts = team.gather_all(starts);
    // One peer at a time, since all of them might have a whole run for one shard.
    for (int step = 0; step < team.size(); ++step) {
      const int to = (team.rank() + step) % team.size();
      const int from = (team.rank() + team.size() - step) % team.size();
      const i64* theirs = &all_starts[(from * starts.size()) + team.rank()];
      const Records leaving = blank(starts[to + 1] - starts[to]);
      const Records arriving = blank(theirs[1] - theirs[0]);
      read(run, {starts[to], starts[to + 1]}, leaving, 0);
      team.exchange(std::array{Send{to, leaving.keys.data(), leaving.keys.bytes()},
                               Send{to, leaving.payload.data(), leaving.payload.bytes()}},
                    std::array{Receive{from, arriving.keys.data(), arriving.keys.bytes()},
                               Receive{from, arriving.payload.data(), arriving.payload.bytes()}});
      owned.add_sorted(arriving);
      if (arriving.keys.size() > 0) by_sender[from].push_back(owned.runs_.back());
    }
  }
  owned.runs_.clear();
  for (const std::vector<Run>& runs : by_sender)
    owned.runs_.insert(owned.runs_.end(), runs.begin(), runs.end());
  spill_.reset();
  return owned;
}

// Strides through the runs, always where the next key is least. Each run can hide one more stride below the
// last key.
std::vector<i64> Runs::chunk_ends(const std::vector<i64>& cursors, i64 most, int group_bits) const {
  const i64 stride = greater<i64>(1, most / 4 / std::ssize(runs_));
  std::vector<i64> reached = cursors;
  using Next = std::pair<u64, std::size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  const auto look_ahead = [&](std::size_t run) {
    if (reached[run] < runs_[run].size)
      queue.emplace(key_at(runs_[run], lesser(reached[run] + stride, runs_[run].size) - 1), run);
  };
  for (std::size_t run = 0; run < runs_.size(); ++run) look_ahead(run);
  Next last;
  for (i64 taken = 0; taken < most / 4 * 3 && !queue.empty();) {
    last = queue.top();
    queue.pop();
    const i64 step = lesser(stride, runs_[last.second].size - reached[last.second]);
    reached[last.second] += step;
    taken += step;
    look_ahead(last.second);
  }
  if (queue.empty()) return reached;

  const auto ends_below = [&](const auto& limit_of) {
    std::vector<i64> ends(runs_.size());
    for (std::size_t run = 0; run < runs_.size(); ++run)
      ends[run] = lower_bound(runs_[run], {cursors[run], runs_[run].size}, limit_of(run));
    return ends;
  };
  if (group_bits == may_cut_ties) {
    std::vector<i64> ends =
        ends_below([&](std::size_t run) { return u128{last.first} + (run < last.second ? 1 : 0); });
    ends[last.second] = reached[last.second];
    return ends;
  }
  const u128 group = last.first >> group_bits;
  std::vector<i64> ends = ends_below([&](std::size_t /*run*/) { return group << group_bits; });
  return ends != cursors ? ends : ends_below([&](std::size_t /*run*/) { return (group + 1) << group_bits; });
}

void Runs::for_chunks(i64 most, int group_bits, const std::function<void(Records)>& take) const {
  std::vector<i64> cursors(runs_.size());
  for (i64 done = 0; done < size_;) {
    const std::vector<i64> ends = chunk_ends(cursors, most, group_bits);
    i64 size = 0;
    for (std::size_t run = 0; run < runs_.size(); ++run) size += ends[run] - cursors[run];
    Records chunk = blank(size);
    for (i64 first = 0; const Run& run : runs_) {
      const std::size_t number = &run - runs_.data();
      read(run, {cursors[number], ends[number]}, chunk, first);
      first += ends[number] - cursors[number];
    }
    if (runs_.size() > 1) sort_records(chunk.keys, chunk.payload, key_bits_);
    cursors = ends;
    done += size;
    take(std::move(chunk));
  }
}

}  // namespace shardwork
