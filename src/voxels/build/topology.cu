#include "voxels/build/topology.hpp"

#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::voxels {
namespace {

struct CountChildren {
  const u32* children;
  i64 words;
  i64* counts;

  SW_HD void operator()(i64 word) const { counts[word] = word < words ? count_bits(children[word]) : 0; }
};

struct JoinWords {
  const u32* children;
  const i64* first_leaves;
  i64 before;
  i64 count;
  bool is_last;
  u64* words;

  SW_HD void operator()(i64 word) const {
    if (word < count || is_last)
      words[word] = static_cast<u64>(before + first_leaves[word]) << 32 | (word < count ? children[word] : 0);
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

struct StartsUpperNode {
  const WordPair* keys;

  SW_HD bool operator()(i64 lower) const { return lower == 0 || keys[lower].first != keys[lower - 1].first; }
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
  u32* whole_children;

  SW_HD void operator()(i64 word) const {
    const u32 children = children_of(part_words[word]);
    if (children != 0) whole_children[whole_word(word)] = children;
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

struct TakeChildren {
  const u64* words;
  u32* children;

  SW_HD void operator()(i64 word) const { children[word] = children_of(words[word]); }
};

/// Writes a word for each of `children`, and after the last of all one more. Returns the count of leaves up
/// to there.
i64 number_leaves(const Buffer<u32>& children, i64 before, bool is_last, u64* words) {
  Device& device = children.device();
  const Buffer<i64> first_leaves(device, children.size() + 1);
  for_each(device, first_leaves.size(), CountChildren{children.data(), children.size(), first_leaves.data()});
  exclusive_scan(device, first_leaves.data(), first_leaves.size());
  for_each(device, first_leaves.size(),
           JoinWords{children.data(), first_leaves.data(), before, children.size(), is_last, words});
  const i64 leaves = before + first_leaves.read(children.size());
  if (leaves > most_leaves) {
    throw InputError(message("the grid has at least ", leaves, " leaves, and NanoVDB holds ", most_leaves,
                             ": use a larger voxel size"));
  }
  return leaves;
}

}  // namespace

Buffer<WordPair> unite_keys(Communicator& team, const Buffer<WordPair>& mine) {
  Device& device = team.device();
  const Buffer<WordPair> all = all_gather(team, mine.data(), mine.size());
  sort_wide_keys(device, all.data(), all.size());
  const Buffer<i64> firsts = select_indices(device, all.size(), StartsRun<WordPair>{all.data()});
  return gather_rows(device, all.data(), firsts.data(), firsts.size() - 1);
}

Topology::Topology(Buffer<WordPair> keys, const Buffer<u32>& children)
    : lower_keys(std::move(keys)),
      words(children.device(), children.size() + 1),
      leaves(number_leaves(children, 0, true, words.data())) {}

void Topology::unite_and_number(Communicator& team, i64 most) {
  for (const Range piece : pieces_of({0, word_count()}, most)) {
    const Buffer<u32> children(device(), piece.size());
    for_each(device(), piece.size(), TakeChildren{words.data() + piece.begin, children.data()});
    all_reduce(team, children.data(), children.size(), BitwiseOr{});
    leaves = number_leaves(children, leaves, piece.end == word_count(), words.data() + piece.begin);
  }
}

Buffer<u64> Topology::list_leaves(Range wanted) const {
  Buffer<u64> places(device(), wanted.size());
  for_each(device(), word_count(), ListLeaves{words.data(), wanted, places.data()});
  return places;
}

Buffer<i64> Topology::find_upper_nodes() const {
  return select_indices(device(), lowers(), StartsUpperNode{lower_keys.data()});
}

Buffer<u32> Topology::numbers_in(const Topology& whole) const {
  Buffer<u32> numbers(device(), leaves);
  const WordMap whole_word{lower_keys.data(), whole.lower_keys.data(), whole.lowers()};
  for_each(device(), word_count(),
           RenumberLeaves{whole_word, words.data(), whole.words.data(), numbers.data()});
  return numbers;
}

Topology unite(Communicator& team, const Topology& mine) {
  Buffer<WordPair> keys = unite_keys(team, mine.lower_keys);
  const auto children = Buffer<u32>::zeroed(team.device(), keys.size() * lower_words);
  const WordMap whole_word{mine.lower_keys.data(), keys.data(), keys.size()};
  for_each(team.device(), mine.word_count(), SpreadChildren{whole_word, mine.words.data(), children.data()});
  all_reduce(team, children.data(), children.size(), BitwiseOr{});
  return {std::move(keys), children};
}

}  // namespace shardwork::voxels
