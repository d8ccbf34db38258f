// Writes lower nodes, upper nodes and the root's tiles. Summaries of the lower nodes are shared among all
// shards.
#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "team/exchange/all_reduce.hpp"
#include "voxels/nanovdb/nodes.hpp"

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
      return Bounds::of(leaves[leaf].box);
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
  i64 first_lower;
  i64 to_lowers;  // from the first node here
  u8* nodes;

  SW_HD void operator()(i64 index) const {
    const i64 lower = first_lower + index;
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

}  // namespace

Buffer<Tally> blank_tallies(const GridPart& part) {
  return filled(part.device(), part.info.kind == GridKind::density ? branch_count(part) : 0,
                Tally::identity());
}

void add_to_tallies(const Topology& topology, const LeafRun& run, const Buffer<i64>& counts,
                    const Buffer<Tally>& tallies) {
  reduce_segments(
      topology.device(), topology.lowers(),
      SummarizeLeaves<Tally>{topology.words.data(), run.leaves, run.view, counts.data(), tallies.data()});
}

BranchWriter::BranchWriter(Communicator& team, const GridPart& part, const Topology& topology,
                           Buffer<Tally> tallies)
    : team_(team),
      part_(part),
      topology_(topology),
      bounds_(team.device(), branch_count(part)),
      tallies_(std::move(tallies)) {
  reduce_segments(team.device(), topology.lowers(),
                  SummarizeLeaves<Bounds>{topology.words.data(), part.leaves, part.all_leaves(), nullptr,
                                          bounds_.data()});
  summarize(team, part, topology.upper_starts.data(), bounds_.data());
  if (tallies_.size() > 0) summarize(team, part, topology.upper_starts.data(), tallies_.data());
}

nanovdb::Root BranchWriter::root() const {
  const i64 root = bounds_.size() - 1;
  return {bounds_.read(root).box, static_cast<u32>(topology_.uppers), 0,
          tallies_.size() > 0 ? tallies_.read(root).statistics() : nanovdb::Statistics{}};
}

void BranchWriter::write_lowers(Range nodes, u8* to) const {
  Device& device = team_.device();
  const nanovdb::Layout& layout = part_.layout;
  const u64* words = topology_.words.data() + (nodes.begin * lower_words);
  const i64 to_leaves = layout.leaves_at - layout.lowers_at - (nodes.begin * Lower::bytes);
  for_each(device, nodes.size() * WriteLowerTables::per_node,
           WriteLowerTables{words, to_leaves, layout.leaf_bytes, to});
  for_each(device, nodes.size() * lower_words, WriteLowerMasks{words, to});
  for_each(device, nodes.size(), WriteHead<Lower>{bounds_.data(), tallies_.data(), nodes.begin, to});
}

void BranchWriter::write_uppers(Range nodes, u8* to) const {
  if (nodes.size() == 0) return;
  Device& device = team_.device();
  const Buffer<i64>& starts = topology_.upper_starts;
  const Range lowers = nodes.size() == topology_.uppers
                           ? Range{0, topology_.lowers()}
                           : Range{starts.read(nodes.begin), starts.read(nodes.end)};
  const i64 to_lowers = part_.layout.lowers_at - part_.layout.uppers_at - (nodes.begin * Upper::bytes);
  for (const Range piece : pieces_of({0, nodes.size() * Upper::bytes}, bytes_between_heartbeats)) {
    Heartbeat::beat_if_due();
    device.zero(to + piece.begin, piece.size());
  }
  for_each(device, lowers.size(),
           LinkLowerNode{topology_.lower_keys.data(), starts.data(), nodes, lowers.begin, to_lowers, to});
  for_each(device, nodes.size(),
           WriteHead<Upper>{bounds_.data(), tallies_.data(), topology_.lowers() + nodes.begin, to});
}

void BranchWriter::write_front(u8* to) const {
  const nanovdb::Layout& layout = part_.layout;
  std::vector<u8> headers(layout.tiles_at);
  std::memcpy(headers.data(), &part_.front, sizeof part_.front);
  team_.device().copy_in(to, headers.data(), Location::host(), std::ssize(headers));
  for_each(
      team_.device(), topology_.uppers,
      WriteRootTile{topology_.lower_keys.data(), topology_.upper_starts.data(),
                    layout.uppers_at - nanovdb::root_at, field_at<nanovdb::RootTile>(to, layout.tiles_at)});
}

void BranchWriter::write_share(const BufferShare& share) const {
  write_lowers(own_share(team_, topology_.lowers()), share.data(Section::lowers));
  write_uppers(own_share(team_, topology_.uppers), share.data(Section::uppers));
  if (team_.rank() == 0) write_front(share.data(Section::front));
}

}  // namespace shardwork::voxels
