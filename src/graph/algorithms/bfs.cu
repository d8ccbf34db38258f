// Breadth-first search. A narrow frontier pushes along its edges. In a symmetric graph a wide one is pulled
// instead: each vertex that is not yet reached looks for one neighbour that is (after Beamer).
#include "device/algorithms/add_up.hpp"
#include "graph/traversal/frontier.hpp"
#include "graph/traversal/undirected.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork {
namespace {

using namespace graph;

constexpr const char* stage = "searching";
// A frontier is wide from this part of the graph.
constexpr i64 wide_share = 16;

// A level is the depth plus one, and 0 for a vertex that is not reached.
struct Push {
  u32* reached;  // a bitmap, which stays in cache where the levels would not
  u32* levels;
  u32 first_level;

  SW_HD void follow(u32 step, i64 /*row*/, i64 edge, const ActiveQueue& next) const {
    receive(step, next.graph.neighbor(edge), 0, next);
  }
  SW_HD static u64 message(i64 /*vertex*/) { return 0; }
  SW_HD void receive(u32 step, i64 vertex, u64 /*message*/, const ActiveQueue& next) const {
    if (!set_bit(reached, vertex)) return;
    levels[vertex] = first_level + step;
    next.add(vertex);
  }
};

struct Start {
  Push push;
  i64 source;
  ActiveQueue queue;

  SW_HD void operator()(i64 /*index*/) const { push.receive(0, source, 0, queue); }
};

struct IsReached {
  const u32* levels;

  SW_HD bool operator()(i64 vertex) const { return levels[vertex] != 0; }
};

struct CountBits {
  const u32* words;

  SW_HD u64 operator()(i64 word) const { return count_bits(words[word]); }
};

// A thread tries the first piece of its row, and leaves a longer row to the frontier.
struct Pull : SendsNothing {
  ActiveQueue long_rows;
  const u32* reached;
  u32* own_levels;
  u32 level;

  SW_HD void operator()(i64 row) const {
    if (own_levels[row] != 0) return;
    const Adjacency& graph = long_rows.graph;
    const Range edges = graph.csr.edges_of(row);
    for (i64 edge = edges.begin; edge < lesser(edges.end, edges.begin + piece_edges); ++edge) {
      if (has_bit(reached, graph.neighbor(edge))) {
        own_levels[row] = level;
        return;
      }
    }
    if (edges.size() > piece_edges) long_rows.add(graph.first_row + row);
  }
  SW_HD void follow(u32 /*step*/, i64 row, i64 edge, const ActiveQueue& next) const {
    if (has_bit(reached, next.graph.neighbor(edge))) atomic_store(own_levels + row, level);
  }
};

struct AddLevel {
  const u32* own_levels;
  u32 level;
  ActiveQueue queue;

  SW_HD void operator()(i64 row) const {
    if (own_levels[row] == level) queue.add(queue.graph.first_row + row);
  }
};

struct WriteDepth {
  const u32* own_levels;
  i64* depths;

  SW_HD void operator()(i64 row) const {
    depths[row] = own_levels[row] == 0 ? unreachable : i64{own_levels[row]} - 1;
  }
};

// Takes at least one level. Returns the last, which it leaves in the frontier.
u32 pull_while_wide(Communicator& team, const Adjacency& graph, Frontier& frontier, Buffer<u32>& reached,
                    u32* levels, u32 level) {
  Device& device = team.device();
  u32* own_levels = levels + graph.first_row;
  frontier.clear();
  for (i64 reached_before = -graph.vertices;;) {
    reached = make_bitmap(device, graph.vertices, IsReached{levels});
    all_reduce(team, reached.data(), reached.size(), BitwiseOr{});
    const auto count = static_cast<i64>(add_up(device, reached.size(), CountBits{reached.data()}));
    if (count - std::exchange(reached_before, count) <= graph.vertices / wide_share / 2) break;
    const Pull pull{{}, frontier.queue(), reached.data(), own_levels, ++level};
    for_each(device, graph.csr.rows, pull);
    frontier.spread(pull, stage);
  }
  for_each(device, graph.csr.rows, AddLevel{own_levels, level, frontier.queue()});
  return level;
}

Slice search_breadth_first(Communicator& team, const GraphPart& part, i64 source_label) {
  if (!team.all_equal(source_label)) throw InputError("the ranks were given different sources");
  Device& device = team.device();
  const Adjacency graph = part.adjacency();
  require_scratch(team, part,
                  (5 * graph.vertices) + (8 * graph.csr.rows) +
                      Frontier::most_bytes(team, graph.csr.rows, graph.edges, graph.vertices));
  const i64 source = require_vertices(team, part, {source_label}).front();
  const u64 most_pushed =
      is_symmetric(team, part) ? (graph.vertices + (part.info.edges / piece_edges)) / wide_share : UINT64_MAX;

  const auto levels = Buffer<u32>::zeroed(device, graph.vertices);
  auto reached = Buffer<u32>::zeroed(device, bitmap_words(graph.vertices));
  Frontier frontier(team, graph, part.info.shard_rows);
  u32 level = 1;
  for_each(device, graph.owns(source) ? 1 : 0,
           Start{{reached.data(), levels.data(), level}, source, frontier.queue()});
  while (true) {
    const Frontier::Outcome pushed =
        frontier.spread(Push{reached.data(), levels.data(), level + 1}, stage, most_pushed);
    if (pushed.is_empty) break;
    level = pull_while_wide(team, graph, frontier, reached, levels.data(), level + pushed.steps);
  }
  auto depths = Buffer<i64>::result(device, graph.csr.rows);
  for_each(device, depths.size(), WriteDepth{levels.data() + graph.first_row, depths.data()});
  return to_slice(std::move(depths), 0);
}

}  // namespace

ShardedArray bfs(const Graph& graph, i64 source_label) {
  Graph::State& state = graph.state();
  return state.team.collect_slices(
      [&](Communicator& team) { return search_breadth_first(team, state.part_of(team), source_label); });
}

}  // namespace shardwork
