#include "team/tables/runs.hpp"

#include <algorithm>
#include <queue>

#include "device/algorithms/algorithms.hpp"

namespace shardwork {
namespace {

template <class Value, class Word>
void sort_as(RecordsOf<Word>& records, int bits) {
  auto values = std::move(records.payload).template as<Value>();
  sort_buffers(records.keys, values, bits);
  records.payload = std::move(values).template as<Word>();
}

}  // namespace

template <class Word>
void sort_records(RecordsOf<Word>& records, int bits) {
  if (records.payload.size() == 0) return sort_keys(records.keys, bits);
  const i64 bytes = records.payload.bytes() / records.keys.size();
  if (bytes == sizeof(u32)) return sort_as<u32>(records, bits);
  if (bytes == sizeof(u64)) return sort_as<u64>(records, bits);
  sort_as<WordPair>(records, bits);
}

template <class Word>
RunsOf<Word>::RunsOf(Device& device, int payload_words, int key_bits)
    : device_(&device), payload_words_(payload_words), key_bits_(key_bits), keys_(device), payload_(device) {}

template <class Word>
void RunsOf<Word>::add(Records records, bool is_all, int sender) {
  sort_records(records, key_bits_);
  if (is_all) return hold(std::move(records));
  start_run(std::move(records), sender);
}

template <class Word>
void RunsOf<Word>::hold(Records records) {
  is_resident_ = true;
  keys_.hold(std::move(records.keys));
  payload_.hold(std::move(records.payload));
}

template <class Word>
void RunsOf<Word>::start_run(Records records, int sender) {
  if (records.keys.size() == 0) return;
  runs_.insert(std::ranges::upper_bound(runs_, sender, {}, &Run::sender),
               {{size(), size() + records.keys.size()}, sender});
  keys_.append(std::move(records.keys));
  payload_.append(std::move(records.payload));
}

template <class Word>
void RunsOf<Word>::extend_run(Records records) {
  keys_.append(std::move(records.keys));
  payload_.append(std::move(records.payload));
  runs_ = {{{0, size()}, 0}};
}

template <class Word>
RunsOf<Word>::Parts RunsOf<Word>::whole_runs() const {
  Parts parts(runs_.size());
  std::ranges::transform(runs_, parts.begin(), &Run::records);
  return parts;
}

// A key below which lie `most` records at most, unless there are no more than that in all. It strides through
// the runs, always where the next key is least; each run can hide one more stride below the last key.
template <class Word>
std::optional<u64> RunsOf<Word>::key_within(const Parts& left, i64 most) const {
  if (total_size(left) <= most) return {};
  const i64 stride = greater<i64>(1, most / 4 / (std::ssize(left) + 1));
  Parts ahead = left;
  using Next = std::pair<u64, std::size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  const auto look_ahead = [&](std::size_t run) {
    if (ahead[run].size() > 0)
      queue.emplace(keys_.at(ahead[run].begin + lesser(stride, ahead[run].size()) - 1), run);
  };
  for (std::size_t run = 0; run < ahead.size(); ++run) look_ahead(run);
  for (i64 taken = 0;;) {
    const auto [key, run] = queue.top();
    queue.pop();
    const i64 step = lesser(stride, ahead[run].size());
    ahead[run].begin += step;
    taken += step;
    if (taken >= most / 4 * 3) return key;
    look_ahead(run);
  }
}

template <class Word>
RunsOf<Word>::Parts RunsOf<Word>::below(Parts parts, u128 key) const {
  for (Range& part : parts) {
    for (i64 low = part.begin; low < part.end;) {
      const i64 middle = low + ((part.end - low) / 2);
      if (keys_.at(middle) < key) {
        low = middle + 1;
      } else {
        part.end = middle;
      }
    }
  }
  return parts;
}

template <class Word>
RunsOf<Word>::Parts RunsOf<Word>::words_of(Parts parts) const {
  for (Range& part : parts) part = words_of(part);
  return parts;
}

template <class Word>
RunsOf<Word>::Parts RunsOf<Word>::next_chunk(const Parts& left, i64 most, i64 tie_multiple) const {
  const std::optional<u64> key = key_within(left, most);
  if (!key) return left;
  const Parts with_ties = below(left, u128{*key} + 1);
  Parts parts = below(with_ties, *key);
  i64 room = most - total_size(parts);
  if (total_size(with_ties) > most) room -= room % tie_multiple;
  for (std::size_t run = 0; run < parts.size(); ++run) {
    const i64 ties = lesser(room, with_ties[run].end - parts[run].end);
    parts[run].end += ties;
    room -= ties;
  }
  return parts;
}

template <class Word>
RecordsOf<Word> RunsOf<Word>::read_and_advance(const Parts& parts, Parts& left) {
  for (std::size_t run = 0; run < parts.size(); ++run) left[run].begin = parts[run].end;
  return {keys_.read(parts), payload_.read(words_of(parts))};
}

template <class Word>
void RunsOf<Word>::for_chunks(i64 most, i64 tie_multiple, const std::function<void(Records)>& take) && {
  if (is_resident_) return take({keys_.take({}), payload_.take({})});
  Parts left = whole_runs();
  for (Parts parts = next_chunk(left, most, tie_multiple); total_size(left) > 0;) {
    Records chunk = read_and_advance(parts, left);
    parts = next_chunk(left, most, tie_multiple);
    keys_.read_ahead(parts);
    payload_.read_ahead(words_of(parts));
    if (parts.size() > 1) sort_records(chunk, key_bits_);
    take(std::move(chunk));
  }
  *this = RunsOf(*device_, payload_words_, key_bits_);
}

template <class Word>
void RunsOf<Word>::for_rounds(Communicator& team, i64 most, const std::function<void(Records&)>& visit) {
  if (is_resident_) {
    Records all{keys_.take({}), payload_.take({})};
    visit(all);
    return hold(std::move(all));
  }
  for (Parts left = whole_runs(); team.sum(total_size(left)) > 0;) {
    const u64 last_key = team.min(key_within(left, most).value_or(~u64{0}));
    const Parts parts = below(left, u128{last_key} + 1);
    Records records = read_and_advance(parts, left);
    visit(records);
    if (records.payload.size() == 0) continue;
    for (const Word* next = records.payload.data(); const Range part : parts) {
      payload_.write(words_of(part), next);
      next += words_of(part).size();
    }
  }
}

template void sort_records(RecordsOf<u32>&, int);
template void sort_records(RecordsOf<u64>&, int);
template class RunsOf<u32>;
template class RunsOf<u64>;

}  // namespace shardwork
