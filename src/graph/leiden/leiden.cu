// Leiden's method (Traag, Waltman and van Eck, 2019). At each level vertices move between communities, the
// communities are cut into connected parts, and the parts become the next level's vertices. The last level's
// vertices are the communities, so each is connected.
#include "device/algorithms/add_up.hpp"
#include "device/algorithms/digest.hpp"
#include "device/algorithms/scatter_add.hpp"
#include "device/message.hpp"
#include "graph/leiden/sweeps.hpp"
#include "graph/traversal/row_sums.hpp"
#include "team/exchange/rendezvous.hpp"

namespace shardwork {
namespace {

using namespace graph;

// The first level, the present one, and the next one's edges while they are sorted and merged.
constexpr i64 bytes_per_edge = 58;
constexpr i64 bytes_per_vertex = 112;

// In a small graph one unlucky move can cost a percent, and further starts cost little.
int starts_for(i64 edges) { return edges <= 1 << 15 ? 4 : 1; }

struct Pass {
  int start;
  int iteration;
};

struct Partition {
  Buffer<u32> membership;  ///< of all vertices
  i64 count;
  double modularity;
};

struct NamesItsPart {
  const u32* parts;

  SW_HD bool operator()(i64 vertex) const { return parts[vertex] == vertex; }
};

struct NumberPart {
  SelectionView names;
  const u32* communities;
  u32* parts;
  u32* first_parts;

  SW_HD void operator()(i64 vertex) const {
    parts[vertex] = static_cast<u32>(names.rank(parts[vertex]));
    if (names.has(vertex)) atomic_min(first_parts + communities[vertex], parts[vertex]);
  }
};

// Numbers the parts from 0. Returns each one's community, which has the number of its first part.
Buffer<u32> number_parts(Buffer<u32>& parts, const Buffer<u32>& communities) {
  Device& device = parts.device();
  const Selection names = Selection::of(device, parts.size(), NamesItsPart{parts.data()});
  const Buffer<u32> first_parts = filled(device, 2 * parts.size(), no_group);
  for_each(device, parts.size(),
           NumberPart{names.view(), communities.data(), parts.data(), first_parts.data()});
  return gather_rows(device, first_parts.data(), names.keep(communities.data()).data(), names.size());
}

Partition improve(Communicator& team, const Level& first, Buffer<u32> communities, u64 total,
                  const LeidenOptions& options, Pass pass) {
  Device& device = team.device();
  const double penalty = total == 0 ? 0 : options.resolution / static_cast<double>(total);
  Buffer<u32> membership = sequence<u32>(device, first.vertices());
  std::optional<Level> coarse;
  for (int depth = 0;; ++depth) {
    team.report("finding communities", (pass.iteration + (depth / (depth + 1.0))) / options.iterations);
    const Level& level = coarse ? *coarse : first;
    const SweepSettings settings{penalty,
                                 random_word(options.seed, (i64{pass.start} << 32) + pass.iteration, depth)};
    Buffer<u32> parts;
    {
      const Chooser chooser(device, level);
      move_vertices(team, level, chooser, settings, communities);
      parts = refine(team, level, chooser, settings, communities);
    }
    communities = number_parts(parts, communities);
    if (communities.size() == level.vertices())
      return {std::move(membership), level.vertices(), modularity_of(team, level, total, options.resolution)};
    membership = gather_rows(device, parts.data(), membership.data(), membership.size());
    coarse = aggregate(team, level, parts.data(), communities.size());
  }
}

// Moves that are made at once can lose what each would gain alone, so an iteration may bring nothing.
void keep_better(Partition& best, Partition other) {
  if (other.modularity > best.modularity) best = std::move(other);
}

Partition find_partition(Communicator& team, const GraphPart& part, const LeidenOptions& options) {
  const Level first = first_level(team, part, options.weighted && part.info.weighted);
  const u64 total = add_up(team.device(), first.vertices(), ValueAt{first.strengths.data()});
  const auto from_start = [&](int start) {
    Partition best =
        improve(team, first, sequence<u32>(team.device(), first.vertices()), total, options, {start, 0});
    for (int iteration = 1; iteration < options.iterations; ++iteration)
      keep_better(best, improve(team, first, copied(best.membership), total, options, {start, iteration}));
    return best;
  };
  Partition best = from_start(0);
  for (int start = 1; start < starts_for(part.info.edges); ++start) keep_better(best, from_start(start));
  return best;
}

struct CountMember {
  const u32* membership;

  SW_HD u32 place(i64 vertex) const { return membership[vertex]; }
  SW_HD static u64 amount(i64 /*vertex*/) { return 1; }
};

struct KeyBySize {
  const u64* sizes;
  const u32* order;
  u64 vertices;
  u64* keys;

  SW_HD void operator()(i64 index) const { keys[index] = vertices - sizes[order[index]]; }
};

// Returns this shard's membership, and fills in the sizes.
Slice number_communities(Communicator& team, const GraphPart& part, const Partition& partition,
                         Slice& sizes) {
  Device& device = team.device();
  const i64 vertices = part.info.vertices;
  const i64 count = partition.count;
  const u32* membership = partition.membership.data();
  const auto members = Buffer<u64>::zeroed(device, count);
  scatter_add(device, vertices, CountMember{membership}, members.data());
  Buffer<u64> keys = smallest_labels(team, part, membership, count);
  Buffer<u32> order = sort_with_order(keys, 64);
  for_each(device, count, KeyBySize{members.data(), order.data(), static_cast<u64>(vertices), keys.data()});
  sort_buffers(keys, order, bits_below(vertices));

  sizes = to_slice(result_from<i64>(gather_rows(device, members.data(), order.data(), count)), 0);
  const Buffer<u32> numbers(device, count);
  scatter(sequence<u32>(device, count), order.data(), numbers.data());
  return own_rows_of(device, part, gather_rows(device, numbers.data(), membership, vertices).data());
}

void check_options(Communicator& team, const LeidenOptions& options) {
  constexpr double highest_resolution = 1e100;
  if (!(options.resolution >= 0 && options.resolution <= highest_resolution))
    throw InputError(
        message("the resolution must be between 0 and ", highest_resolution, ", not ", options.resolution));
  if (options.iterations < 1)
    throw InputError(message("Leiden takes at least 1 iteration, not ", options.iterations));
  const std::array<u64, 4> settings{bits_as<u64>(options.resolution), options.seed,
                                    static_cast<u64>(options.iterations), options.weighted};
  if (!team.all_equal(settings)) throw InputError("the ranks were given different Leiden options");
}

// Its membership has this shard's slice alone.
Communities find_communities(Communicator& team, const GraphPart& part, const LeidenOptions& options) {
  check_options(team, options);
  const i64 edges = undirected_size(team, part, "Leiden").edges;
  require_scratch(team, part, (bytes_per_edge * edges) + (bytes_per_vertex * part.info.vertices));
  const Partition partition = find_partition(team, part, options);
  Communities found;
  found.count = partition.count;
  found.modularity = partition.modularity;
  Slice membership = number_communities(team, part, partition, found.sizes);
  membership.offset = part.first_row();
  for (const u64 term : team.gather(digest_term(team.device(), 0, membership))) found.digest.value += term;
  found.membership = {{membership}, part.info.vertices};
  return found;
}

}  // namespace

Communities leiden(const Graph& graph, const LeidenOptions& options) {
  Graph::State& state = graph.state();
  Report report;
  const std::vector<Communities> shards = state.team.collect(
      [&](Communicator& team) { return find_communities(team, state.part_of(team), options); }, &report);
  Communities found = shards.front();
  found.report = report;
  for (std::size_t shard = 1; shard < shards.size(); ++shard)
    found.membership.slices.push_back(shards[shard].membership.slices.front());
  return found;
}

}  // namespace shardwork
