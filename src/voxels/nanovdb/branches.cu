// Writes lower nodes, upper nodes and the root's tiles. Summaries of the lower nodes are shared among all
// shards, so any shard can write any node, also one whose leaves have several owners.
#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "team/exchange/all_reduce.hpp"
#include "voxels/nanovdb/nodes.hpp"
#include "voxels/nanovdb/summary.hpp"

namespace shardwork::voxels {
namespace {

using nanovdb::Lower;
using nanovdb::Upper;

template <class Summary>
struct SummarizeLeaves {
  using Value = Summary;
  const u64* words;
  Range owned;
  LeavesView leaves;
  const i64* counts;
  Summary* lowers;

  SW_HD Range items(i64 lower) const {
    const Range mine = overlap(
        owned, {first_leaf_of(words[lower * lower_words]), first_leaf_of(words[(lower + 1) * lower_words])});
    return {mine.begin - owned.begin, mine.end - owned.begin};
  }
  SW_HD Summary load(i64 leaf) const {
    if constexpr (std::is_same_v<Summary, Tally>) {
      return Tally::of(counts, leaves.voxels_of(leaf));
    } else {
      const nanovdb::LeafBox box = leaves[leaf].box;
      return {{box.low, {box.low.x + box.extent.x, box.low.y + box.extent.y, box.low.z + box.extent.z}}};
    }
  }
  SW_HD void store(i64 lower, const Summary& summary) const {
    if constexpr (std::is_same_v<Summary, Tally>) {
      lowers[lower].merge(summary);
    } else {
      lowers[lower] = summary;
    }
  }
};

template <class Summary>
struct SummarizeChildren {
  using Value = Summary;
  const i64* starts;  // null for the root, which has them all
  i64 count;
  const Summary* children;
  Summary* parents;

  SW_HD Range items(i64 parent) const {
    return starts == nullptr ? Range{0, count} : Range{starts[parent], starts[parent + 1]};
  }
  SW_HD Summary load(i64 child) const { return children[child]; }
  SW_HD void store(i64 parent, const Summary& summary) const { parents[parent] = summary; }
};

struct MergeSummaries {
  template <class Summary>
  SW_HD Summary operator()(Summary left, const Summary& right) const {
    left.merge(right);
    return left;
  }
};

// From each shard's summaries of the lower nodes: all shards', then those of the upper nodes, then the
// root's.
template <class Summary>
void summarize(Communicator& team, const GridPart& part, const i64* upper_starts, Summary* of_lowers) {
  const i64 lowers = part.info.lower_nodes;
  const i64 uppers = part.info.upper_nodes;
  Summary* of_uppers = of_lowers + lowers;
  all_reduce(team, of_lowers, lowers, MergeSummaries{});
  reduce_segments(team.device(), uppers,
                  SummarizeChildren<Summary>{upper_starts, lowers, of_lowers, of_uppers});
  reduce_segments(team.device(), 1,
                  SummarizeChildren<Summary>{nullptr, uppers, of_uppers, of_uppers + uppers});
}

i64 branch_count(const GridPart& part) { return part.info.lower_nodes + part.info.upper_nodes + 1; }

template <class T>
SW_HD T* field_at(u8* node, i64 offset) {
  return reinterpret_cast<T*>(node + offset);
}

template <class Node>
struct WriteHead {
  const Bounds* bounds;
  const Tally* tallies;  // null unless it is a density grid
  i64 first;
  u8* nodes;

  SW_HD void operator()(i64 index) const {
    u8* node = nodes + (index * Node::bytes);
    *field_at<nanovdb::BranchHead>(node, 0) = {bounds[first + index].box, nanovdb::has_box};
    auto* statistics = field_at<nanovdb::Statistics>(node, Node::statistics_at);
    statistics[0] = tallies == nullptr ? nanovdb::Statistics{} : tallies[first + index].statistics();
    statistics[1] = {};
  }
};

struct WriteLowerMasks {
  const u64* words;
  u8* nodes;

  SW_HD void operator()(i64 word) const {
    u8* node = nodes + (word / lower_words * Lower::bytes);
    field_at<u32>(node, Lower::value_mask_at)[word % lower_words] = 0;
    field_at<u32>(node, Lower::child_mask_at)[word % lower_words] = children_of(words[word]);
  }
};

// Lower tables are half of a sparse grid's bytes, so they are written once, 16 bytes to a thread.
struct WriteLowerTables {
  static constexpr int per_node = lower_children / 2;
  const u64* words;
  i64 to_leaves;  // from the first node here
  i64 leaf_bytes;
  u8* nodes;

  SW_HD void operator()(i64 pair) const {
    const i64 node_at = pair / per_node * Lower::bytes;
    const u64 word = words[pair / 16];
    const auto entry = [&](u32 bit) -> u64 {
      return (children_of(word) & bit) == 0 ? 0 : to_leaves - node_at + (leaf_number(word, bit) * leaf_bytes);
    };
    const u32 bit = 1U << (pair % 16 * 2);
    field_at<WordPair>(nodes + node_at, Lower::table_at)[pair % per_node] = {entry(bit), entry(bit << 1)};
  }
};

struct LinkLowerNode {
  const WordPair* keys;
  const i64* upper_starts;
  Range owned;
  i64 to_lowers;  // from the first node here
  u8* nodes;

  SW_HD void operator()(i64 lower) const {
    if (!Range{upper_starts[owned.begin], upper_starts[owned.end]}.contains(lower)) return;
    const i64 node_at = (lower_bound(upper_starts, owned, lower + 1) - 1 - owned.begin) * Upper::bytes;
    const u64 child = keys[lower].second;
    atomic_or(field_at<u32>(nodes + node_at, Upper::child_mask_at) + (child / 32), 1U << (child % 32));
    field_at<i64>(nodes + node_at, Upper::table_at)[child] = to_lowers - node_at + (lower * Lower::bytes);
  }
};

struct WriteRootTile {
  const WordPair* keys;
  const i64* upper_starts;
  i64 to_uppers;
  nanovdb::RootTile* tiles;

  SW_HD void operator()(i64 upper) const {
    tiles[upper] = {
        nanovdb::tile_key(upper_origin(keys[upper_starts[upper]])), to_uppers + (upper * Upper::bytes), {}};
  }
};

void write_lowers(const GridPart& part, const Bounds* bounds, const Tally* tallies) {
  u8* nodes = part.data(Section::lowers);
  const i64 count = part.lowers.size();
  const u64* words = part.topology.words.data() + (part.lowers.begin * lower_words);
  const i64 to_leaves = part.layout.leaves_at - part.layout.lowers_at - (part.lowers.begin * Lower::bytes);
  for_each(part.device(), count * WriteLowerTables::per_node,
           WriteLowerTables{words, to_leaves, part.layout.leaf_bytes, nodes});
  for_each(part.device(), count * lower_words, WriteLowerMasks{words, nodes});
  for_each(part.device(), count, WriteHead<Lower>{bounds, tallies, part.lowers.begin, nodes});
}

void write_uppers(const GridPart& part, const i64* upper_starts, const Bounds* bounds, const Tally* tallies) {
  if (part.uppers.size() == 0) return;
  u8* nodes = part.data(Section::uppers);
  const i64 lowers = part.info.lower_nodes;
  const i64 to_lowers = part.layout.lowers_at - part.layout.uppers_at - (part.uppers.begin * Upper::bytes);
  for (const Range piece : pieces_of({0, part.uppers.size() * Upper::bytes}, bytes_between_heartbeats)) {
    Heartbeat::beat_if_due();
    part.device().zero(nodes + piece.begin, piece.size());
  }
  for_each(part.device(), lowers,
           LinkLowerNode{part.topology.lower_keys.data(), upper_starts, part.uppers, to_lowers, nodes});
  for_each(part.device(), part.uppers.size(),
           WriteHead<Upper>{bounds, tallies, lowers + part.uppers.begin, nodes});
}

}  // namespace

Buffer<Tally> blank_tallies(const GridPart& part) {
  return filled(part.device(), part.info.kind == GridKind::density ? branch_count(part) : 0,
                Tally::identity());
}

void add_to_tallies(const GridPart& part, const LeafRun& run, const Buffer<i64>& counts,
                    const Buffer<Tally>& tallies) {
  reduce_segments(part.device(), part.info.lower_nodes,
                  SummarizeLeaves<Tally>{part.topology.words.data(), run.leaves, run.view, counts.data(),
                                         tallies.data()});
}

nanovdb::Root write_branches(Communicator& team, const GridPart& part, const Buffer<Tally>& tallies) {
  const i64* upper_starts = part.topology.upper_starts.data();
  const bool is_density = part.info.kind == GridKind::density;
  const Buffer<Bounds> bounds(team.device(), branch_count(part));
  reduce_segments(team.device(), part.info.lower_nodes,
                  SummarizeLeaves<Bounds>{part.topology.words.data(), part.leaves, part.all_leaves().view,
                                          nullptr, bounds.data()});
  summarize(team, part, upper_starts, bounds.data());
  if (is_density) summarize(team, part, upper_starts, tallies.data());
  write_lowers(part, bounds.data(), tallies.data());
  write_uppers(part, upper_starts, bounds.data(), tallies.data());
  if (team.rank() == 0) {
    for_each(
        team.device(), part.info.upper_nodes,
        WriteRootTile{part.topology.lower_keys.data(), upper_starts, part.layout.uppers_at - nanovdb::root_at,
                      field_at<nanovdb::RootTile>(part.data(Section::front), part.layout.tiles_at)});
  }
  const i64 root = bounds.size() - 1;
  return {bounds.read(root).box, static_cast<u32>(part.info.upper_nodes), 0,
          is_density ? tallies.read(root).statistics() : nanovdb::Statistics{}};
}

}  // namespace shardwork::voxels
