// A sample sort of strings on the host. Threads reduce their rows to distinct strings; ranks send those to
// the owners of their ranges, which number them.
#include <algorithm>
#include <unordered_map>

#include "device/algorithms/host_sort.hpp"
#include "device/cpu/threads.hpp"
#include "device/message.hpp"
#include "shardwork/strings.hpp"
#include "team/exchange/collectives.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

using Views = std::vector<std::string_view>;

constexpr i64 task_rows = i64{1} << 18;
constexpr i64 samples_per_rank = 64;

void on_host(const std::shared_ptr<Ranks>& ranks, const ShardWork& work) {
  Team({"cpu", 1, 0, ranks, nullptr}).run(work);
}

void sort_distinct(Views& views) {
  host_sort(std::span(views));
  views.erase(std::unique(views.begin(), views.end()), views.end());
}

Views views_of(const Strings& strings) {
  Views views(strings.size());
  for (i64 index = 0; index < strings.size(); ++index) {
    beat_at_step(index);
    views[index] = strings[index];
  }
  return views;
}

Strings packed(const Views& views) {
  Strings strings;
  for (const std::string_view view : views) {
    beat_at_step(strings.size());
    strings.push_back(view);
  }
  return strings;
}

i64 position_in(const Views& sorted, std::string_view view) {
  return std::ranges::lower_bound(sorted, view) - sorted.begin();
}

template <class NumberOf>
std::vector<i64> number_each(Communicator& team, const Views& views, const NumberOf& number_of) {
  const std::vector<Range> pieces = pieces_of({0, std::ssize(views)}, task_rows);
  std::vector<i64> numbers(views.size());
  parallel_tasks(team.device().threads(), std::ssize(pieces), [&](i64 piece) {
    for (i64 index = pieces[piece].begin; index < pieces[piece].end; ++index)
      numbers[index] = number_of(views[index]);
  });
  return numbers;
}

// Strings [boundaries[r], boundaries[r + 1]) go to rank r.
Strings send_strings(Communicator& team, const Strings& strings, const std::vector<i64>& boundaries) {
  std::vector<i64> lengths(strings.size());
  for (i64 index = 0; index < strings.size(); ++index) lengths[index] = std::ssize(strings[index]);
  std::vector<i64> byte_boundaries = boundaries;
  for (i64& boundary : byte_boundaries) boundary = strings.offsets[boundary];
  const Buffer<char> bytes = AllToAll(team, byte_boundaries).send(strings.bytes.data());
  Strings arrived{{bytes.data(), bytes.data() + bytes.size()}};
  for (const i64 length : AllToAll(team, boundaries).send(lengths.data()).to_vector())
    arrived.offsets.push_back(arrived.offsets.back() + length);
  return arrived;
}

std::vector<std::string> choose_splitters(Communicator& team, const Views& sorted) {
  Strings copies;
  for (int rank = 0; rank < team.size(); ++rank) {
    for (i64 sample = 0; sample < samples_per_rank && !sorted.empty(); ++sample) {
      copies.push_back(sorted[sample * std::ssize(sorted) / samples_per_rank]);
    }
  }
  const Strings all = send_strings(team, copies, even_boundaries(copies.size(), team.size()));
  Views samples = views_of(all);
  std::ranges::sort(samples);
  std::vector<std::string> splitters(team.size() - 1);
  for (std::size_t rank = 1; rank <= splitters.size() && !samples.empty(); ++rank)
    splitters[rank - 1] = samples[rank * samples.size() / team.size()];
  return splitters;
}

// Sends sorted strings to their owners, and returns answer(arrived)'s number for each.
template <class Answer>
std::vector<i64> ask_owners(Communicator& team, const Views& sorted,
                            const std::vector<std::string>& splitters, const Answer& answer) {
  std::vector<i64> boundaries{0};
  for (const std::string& splitter : splitters) boundaries.push_back(position_in(sorted, splitter));
  boundaries.push_back(std::ssize(sorted));
  const Strings arrived = send_strings(team, packed(sorted), boundaries);
  const std::vector<i64> answers = answer(views_of(arrived));
  return AllToAll(team, boundaries).reply(answers.data()).to_vector();
}

// Some rows of a column, whose codes at first number the task's own distinct strings.
struct Task {
  const Strings* column;
  Range rows;
  i64* codes;
  Views distinct;

  void find_distinct() {
    std::unordered_map<std::string_view, i64> seen;
    for (i64 row = rows.begin; row < rows.end; ++row) {
      const auto [entry, is_new] = seen.try_emplace((*column)[row], std::ssize(distinct));
      if (is_new) distinct.push_back(entry->first);
      codes[row] = entry->second;
    }
  }

  void recode(const Views& sorted, const std::vector<i64>& global_codes) const {
    std::vector<i64> mine(distinct.size());
    std::ranges::transform(distinct, mine.begin(),
                           [&](std::string_view view) { return global_codes[position_in(sorted, view)]; });
    for (i64 row = rows.begin; row < rows.end; ++row) codes[row] = mine[codes[row]];
  }
};

void check_offsets(const Strings& strings) {
  if (strings.offsets.empty() || strings.offsets.front() < 0 ||
      strings.offsets.back() > std::ssize(strings.bytes) || !std::ranges::is_sorted(strings.offsets)) {
    throw InputError("the offsets of some strings do not ascend within their bytes");
  }
}

}  // namespace

Dictionary::Encoded Dictionary::encode(std::span<const Strings* const> columns,
                                       std::shared_ptr<Ranks> ranks) {
  const auto dictionary = std::make_shared<Dictionary>();
  dictionary->ranks_ = std::move(ranks);
  Encoded encoded{dictionary, {}};
  on_host(dictionary->ranks_, [&](Communicator& team) {
    std::vector<Task> tasks;
    for (const Strings* column : columns) {
      check_offsets(*column);
      auto* codes = static_cast<i64*>(
          encoded.codes.emplace_back(to_slice(Buffer<i64>::result(team.device(), column->size()), 0)).data);
      for (i64 row = 0; row < column->size(); row += task_rows)
        tasks.push_back({column, {row, std::min(column->size(), row + task_rows)}, codes, {}});
    }
    parallel_tasks(team.device().threads(), std::ssize(tasks),
                   [&](i64 task) { tasks[task].find_distinct(); });
    Views sorted;
    for (const Task& task : tasks) {
      Heartbeat::beat_if_due();
      sorted.insert(sorted.end(), task.distinct.begin(), task.distinct.end());
    }
    sort_distinct(sorted);

    dictionary->splitters_ = choose_splitters(team, sorted);
    const std::vector<i64> codes =
        ask_owners(team, sorted, dictionary->splitters_, [&](const Views& arrived) {
          Views owned = arrived;
          sort_distinct(owned);
          dictionary->owned_ = packed(owned);
          dictionary->starts_ = team.offsets(std::ssize(owned));
          return number_each(team, arrived, [&](std::string_view view) {
            return dictionary->starts_[team.rank()] + position_in(owned, view);
          });
        });
    parallel_tasks(team.device().threads(), std::ssize(tasks),
                   [&](i64 task) { tasks[task].recode(sorted, codes); });
  });
  return encoded;
}

std::vector<i64> Dictionary::find(const Strings& strings) const {
  std::vector<i64> found;
  on_host(ranks_, [&](Communicator& team) {
    check_offsets(strings);
    Views sorted = views_of(strings);
    sort_distinct(sorted);
    const std::vector<i64> codes = ask_owners(team, sorted, splitters_, [&](const Views& arrived) {
      const Views owned = views_of(owned_);
      return number_each(team, arrived, [&](std::string_view view) {
        const i64 at = position_in(owned, view);
        return at < owned_.size() && owned[at] == view ? starts_[team.rank()] + at : -1;
      });
    });
    found = number_each(team, views_of(strings),
                        [&](std::string_view view) { return codes[position_in(sorted, view)]; });
  });
  return found;
}

Strings Dictionary::decode(std::span<const i64> codes) const {
  Strings decoded;
  on_host(ranks_, [&](Communicator& team) {
    std::vector<i64> sorted(codes.begin(), codes.end());
    host_sort(std::span(sorted));
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    if (!sorted.empty() && (sorted.front() < 0 || sorted.back() >= starts_.back())) {
      throw InputError(
          message("the codes of a dictionary of ", starts_.back(), " strings lie from 0 to below that"));
    }
    const auto position = [&](i64 code) { return std::ranges::lower_bound(sorted, code) - sorted.begin(); };
    std::vector<i64> boundaries(starts_.size());
    std::ranges::transform(starts_, boundaries.begin(), position);
    const AllToAll to_owners(team, boundaries);
    Strings answers;
    for (const i64 code : to_owners.send(sorted.data()).to_vector())
      answers.push_back(owned_[code - starts_[team.rank()]]);
    const Strings strings = send_strings(team, answers, to_owners.arrivals());
    for (const i64 code : codes) {
      beat_at_step(decoded.size());
      decoded.push_back(strings[position(code)]);
    }
  });
  return decoded;
}

u64 Dictionary::digest_term(u64 array) const {
  const i64 first = starts_[ranks_ ? ranks_->in_job().rank : 0];
  u64 sum = 0;
  for (i64 index = 0; index < owned_.size(); ++index) {
    u64 hash = mix_bits(mix_bits(array + 1) + first + index);
    for (const unsigned char letter : owned_[index]) hash = mix_bits(hash + letter + 1);
    sum += hash;
  }
  return sum;
}

}  // namespace shardwork
