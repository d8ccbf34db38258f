#include "voxels/occupancy/topology.hpp"

#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::voxels {
namespace {

// One scan numbers the leaves, in the low bits, and the upper nodes.
constexpr int upper_count_shift = 40;
constexpr i64 leaf_count_mask = (i64{1} << upper_count_shift) - 1;

// The word after the last has no children, and starts an upper node.
struct Words {
  const WordPair* keys;
  i64 lowers;
  u64* words;

  SW_HD u32 children(i64 word) const { return word < lowers * lower_words ? children_of(words[word]) : 0; }
  SW_HD bool starts_upper(i64 word) const {
    const i64 lower = word / lower_words;
    return word % lower_words == 0 &&
           (lower == 0 || lower == lowers || keys[lower].first != keys[lower - 1].first);
  }
};

struct CountChildren {
  Words all;
  Range piece;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    const i64 word = piece.begin + index;
    counts[index] = 0;
    if (word < piece.end)
      counts[index] = count_bits(all.children(word)) + (all.starts_upper(word) ? leaf_count_mask + 1 : 0);
  }
};

struct NumberWord {
  Words all;
  i64 first_word;
  const i64* counts_before;
  i64 first_leaf;
  i64* upper_starts;

  SW_HD void operator()(i64 index) const {
    const i64 word = first_word + index;
    const i64 before = counts_before[index];
    all.words[word] = static_cast<u64>(first_leaf + (before & leaf_count_mask)) << 32 | all.children(word);
    if (all.starts_upper(word)) upper_starts[before >> upper_count_shift] = word / lower_words;
  }
};

struct ListLeaves {
  const u64* words;
  Range wanted;
  u64* places;

  SW_HD void operator()(i64 word) const {
    i64 leaf = first_leaf_of(words[word]);
    for (u32 rest = children_of(words[word]); rest != 0; rest &= rest - 1, ++leaf) {
      if (wanted.contains(leaf)) places[leaf - wanted.begin] = (word * 32) + lowest_bit(rest);
    }
  }
};

// Maps the words of one topology to those of another that contains it.
struct WordMap {
  const WordPair* part_keys;
  const WordPair* whole_keys;
  i64 whole_lowers;

  SW_HD i64 operator()(i64 word) const {
    return (lower_bound(whole_keys, {0, whole_lowers}, part_keys[word / lower_words]) * lower_words) +
           (word % lower_words);
  }
};

struct SpreadChildren {
  WordMap whole_word;
  const u64* part_words;
  u64* whole_words;

  SW_HD void operator()(i64 word) const {
    const u32 children = children_of(part_words[word]);
    if (children != 0) whole_words[whole_word(word)] = children;
  }
};

struct RenumberLeaves {
  WordMap whole_word;
  const u64* part_words;
  const u64* whole_words;
  u32* numbers;

  SW_HD void operator()(i64 word) const {
    u32 rest = children_of(part_words[word]);
    if (rest == 0) return;
    const u64 whole = whole_words[whole_word(word)];
    for (u32* next = numbers + first_leaf_of(part_words[word]); rest != 0; rest &= rest - 1) {
      *next++ = leaf_number(whole, 1U << lowest_bit(rest));
    }
  }
};

}  // namespace

void check_leaf_count(i64 leaves) {
  if (leaves > most_leaves) {
    throw InputError(message("the grid has at least ", leaves, " leaves, and NanoVDB holds ", most_leaves,
                             ": use a larger voxel size"));
  }
}

Buffer<WordPair> unite_keys(Communicator& team, const WordPair* mine, i64 count) {
  Device& device = team.device();
  const Buffer<WordPair> all = all_gather(team, mine, count);
  sort_wide_keys(device, all.data(), all.size());
  const Buffer<i64> firsts = select_indices(device, all.size(), StartsRun<WordPair>{all.data()});
  return gather_rows(device, all.data(), firsts.data(), firsts.size() - 1);
}

Topology::Topology(Buffer<WordPair> keys)
    : lower_keys(std::move(keys)),
      words(Buffer<u64>::result(lower_keys.device(), (lower_keys.size() * lower_words) + 1)),
      upper_starts(lower_keys.device(), lower_keys.size() + 1) {}

void Topology::copy_children(const Topology& part) const {
  const WordMap whole_word{part.lower_keys.data(), lower_keys.data(), lowers()};
  for_each(device(), part.word_count(), SpreadChildren{whole_word, part.words.data(), words.data()});
}

void Topology::unite_children(Communicator& team, i64 piece_words) const {
  if (team.size() == 1) return;
  for (const Range piece : pieces_of({0, word_count()}, piece_words)) {
    const Buffer<u32> children(device(), piece.size());
    shift(device(), words.data() + piece.begin, piece.size(), 0, children.data());
    all_reduce(team, children.data(), children.size(), BitwiseOr{});
    shift(device(), children.data(), piece.size(), 0, words.data() + piece.begin);
  }
}

void Topology::number_leaves(i64 piece_words) {
  const Words all{lower_keys.data(), lowers(), words.data()};
  i64 starts_written = 0;
  for (const Range piece : pieces_of({0, words.size()}, lesser(piece_words, longest_piece))) {
    const Buffer<i64> counts(device(), piece.size() + 1);
    for_each(device(), counts.size(), CountChildren{all, piece, counts.data()});
    exclusive_scan(device(), counts.data(), counts.size());
    for_each(device(), piece.size(),
             NumberWord{all, piece.begin, counts.data(), leaves, upper_starts.data() + starts_written});
    const i64 total = counts.read(piece.size());
    leaves += total & leaf_count_mask;
    starts_written += total >> upper_count_shift;
    check_leaf_count(leaves);
  }
  uppers = starts_written - 1;
}

Buffer<u64> Topology::list_leaves(Range wanted) const {
  Buffer<u64> places(device(), wanted.size());
  for_each(device(), word_count(), ListLeaves{words.data(), wanted, places.data()});
  return places;
}

Buffer<u32> Topology::numbers_in(const Topology& whole) const {
  Buffer<u32> numbers(device(), leaves);
  const WordMap whole_word{lower_keys.data(), whole.lower_keys.data(), whole.lowers()};
  for_each(device(), word_count(),
           RenumberLeaves{whole_word, words.data(), whole.words.data(), numbers.data()});
  return numbers;
}

}  // namespace shardwork::voxels
