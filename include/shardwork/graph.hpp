// An edge list with any ids to a renumbered, partitioned CSR graph.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "shardwork/array.hpp"
#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"
#include "shardwork/strings.hpp"

namespace shardwork {

/// One column each. Ids are integers of any type but uint64; no value is special.
struct EdgeList {
  Source sources;
  Source targets;
  Source weights;   ///< none, or one for each edge; float32 stays so, and all else becomes float64
  Source vertices;  ///< further vertices, which need not have edges
  std::pair<std::int64_t, std::int64_t> vertex_range;  ///< more of them: the ids [first, second)
  std::shared_ptr<const Dictionary> names;             ///< if the ids are its codes; it enters the digest

  // To build a graph again from its own edges:
  Source positions{};       ///< none, or for each edge what is stored in place of its position in this list
  bool allows_nan = false;  ///< among the weights, where a sum of opposite infinities leaves it
};

enum class VertexOrder : std::uint8_t {
  id,      ///< by ascending label
  degree,  ///< by descending out-degree after merging, then by label
  keep,    ///< ids are vertex numbers already: the vertices are 0 to the largest id
};

enum class Duplicates : std::uint8_t { keep, first, min, max, sum };

/// Edges are transposed, then loops are dropped, then edges are mirrored, then duplicates are merged.
struct GraphOptions {
  VertexOrder order = VertexOrder::id;
  bool symmetrize = false;               ///< a loop is not doubled
  bool drop_loops = false;               ///< their vertices stay
  std::optional<Duplicates> duplicates;  ///< by default keep, or min when symmetrizing
  bool transpose = false;
  bool positions = false;  ///< also return each stored edge's position in the input
  Execution execution;

  Duplicates duplicate_rule() const {
    return duplicates.value_or(symmetrize ? Duplicates::min : Duplicates::keep);
  }
};

/// A graph whose vertices are numbered already. One column each; all but the weights are integers of any type
/// but uint64. Each rank passes consecutive rows, which it then keeps.
struct CsrArrays {
  /// Each row's first edge, and then the end of the last. A rank counts from 0, or on from the rank before.
  Source offsets;
  Source neighbors;    ///< vertex numbers; a row that does not ascend is sorted, stably
  Source weights{};    ///< none, or one for each edge; float32 stays so, and all else becomes float64
  Source labels{};     ///< a distinct id for each row; with none, the vertex numbers
  Source positions{};  ///< none, or one for each edge
  std::shared_ptr<const Dictionary> names{};  ///< if the labels are its codes; it enters the digest
};

struct CsrOptions {
  bool in_degree_order = false;  ///< the rows descend by degree, so the graph has degree segments
  bool allows_nan = false;       ///< among the weights, where a sum of opposite infinities leaves it
  Execution execution;
};

/// The whole graph, whatever part of it this process holds.
struct GraphInfo {
  std::int64_t vertices = 0;
  std::int64_t edges = 0;
  std::int64_t loops = 0;
  std::int64_t max_degree = 0;
  bool weighted = false;
  bool has_positions = false;
  /// In degree order: the first vertices whose degrees are below 1024, 32 and 1.
  std::optional<std::array<std::int64_t, 3>> degree_segments;
  std::vector<std::int64_t> shard_rows;   ///< each shard's first row, and then the vertex count
  std::vector<std::int64_t> shard_edges;  ///< each shard's first edge, and then the edge count
};

/// The edges from one range of vertices to another, in CSR. Vertex numbers are global.
struct GraphBlock {
  std::array<int, 2> place{};  ///< its row and column in the grid
  std::pair<std::int64_t, std::int64_t> row_range;
  std::pair<std::int64_t, std::int64_t> column_range;
  /// Only if the block is hypersparse (fewer edges than rows): the rows that have an edge.
  /// `offsets` then has an entry for each of these, in place of each row of the range.
  std::optional<Slice> rows;
  Slice offsets;  ///< from 0
  Slice neighbors;
  std::optional<Slice> weights;
  std::optional<Slice> positions;
};

struct Components {
  ShardedArray labels;  ///< for each vertex the smallest label in its component
  std::int64_t count = 0;
};

struct PageRankOptions {
  double damping = 0.85;
  int max_iterations = 200;
  double tolerance = 1e-10;  ///< stop when the ranks change by less than this in all; 0 runs every iteration
  /// Where a walk restarts, also from a vertex with no edges: (label, weight). Everywhere if empty.
  std::vector<std::pair<std::int64_t, double>> personalization;
  bool weighted = false;  ///< a walk takes each edge in proportion to its weight, if there are weights
};

struct PageRank {
  ShardedArray ranks;  ///< float64; they add up to 1
  int iterations = 0;
  bool converged = false;
};

struct LeidenOptions {
  double resolution = 1;  ///< a higher one gives more and smaller communities
  std::uint64_t seed = 0;
  int iterations = 2;    ///< each starts from the communities of the one before
  bool weighted = true;  ///< if there are weights
};

/// Each is connected. They are numbered from 0 by descending size, and then by their smallest labels.
struct Communities {
  ShardedArray membership;  ///< int64: each vertex's community
  Slice sizes;              ///< int64: of all communities, on every rank
  std::int64_t count = 0;
  double modularity = 0;  ///< at the given resolution; 0 if no edge has weight
  Digest digest;          ///< of the membership
  Report report;
};

inline constexpr std::int64_t unreachable = std::numeric_limits<std::int64_t>::max();

/// An immutable graph; copies share it. Shards hold consecutive rows, balanced by edges.
class Graph {
 public:
  struct State;
  explicit Graph(std::shared_ptr<State> state);
  State& state() const { return *state_; }

  Context context() const;
  const GraphInfo& info() const;
  const Report& report() const;
  Digest digest() const;

  /// int64: global edge numbers. This process's last slice has one entry more, the end of its last row.
  ShardedArray offsets() const;
  /// Ascending in each row, parallel edges in input order. int32 below 2^31 vertices, else int64.
  ShardedArray neighbors() const;
  /// int64: the id of each vertex.
  ShardedArray labels() const;
  /// What the labels are the codes of, if the ids were strings; else null.
  std::shared_ptr<const Dictionary> names() const;
  ShardedArray weights() const;
  /// int64. A mirror has its edge's; a merged edge that of the edge chosen, or the first of a sum.
  ShardedArray positions() const;

  // Each of these calls the free function of its name.
  ShardedArray vertex_of(const Source& labels) const;
  ShardedArray label_of(const Source& vertices) const;
  std::vector<std::int64_t> row_ranges(int parts) const;
  std::vector<GraphBlock> blocks(int rows, int columns) const;
  Components weak_components() const;
  ShardedArray bfs(std::int64_t source_label) const;
  PageRank pagerank(const PageRankOptions& options = {}) const;

 private:
  std::shared_ptr<State> state_;
};

Graph build_graph(const EdgeList& edges, const GraphOptions& options = {});
/// Keeps the numbering, so a graph's own arrays give that graph, with its digest.
Graph graph_from_csr(const CsrArrays& arrays, const CsrOptions& options = {});

/// The vertex of each label, or -1.
ShardedArray vertex_of(const Graph& graph, const Source& labels);
ShardedArray label_of(const Graph& graph, const Source& vertices);

/// The starts of `parts` consecutive row ranges that are balanced by edges, and then the vertex count.
std::vector<std::int64_t> row_ranges(const Graph& graph, int parts);
/// Cuts the graph by row_ranges(rows) and row_ranges(columns). Shards take equal runs of the blocks in
/// row-major order; these are this process's.
std::vector<GraphBlock> blocks(const Graph& graph, int rows, int columns);

/// int64: the labels that this label's edges lead to, in the order of `neighbors`. Every rank gets them all.
Slice neighbors_of(const Graph& graph, std::int64_t label);
/// The vertices with these labels, in their present order, and all edges among them. Each rank passes any of
/// the labels.
Graph subgraph(const Graph& graph, const Source& labels);

// These follow the stored edges, and give a value for each vertex. Ranks pass the same arguments.
/// int64: the edges that leave each vertex.
ShardedArray degrees(const Graph& graph);
Components weak_components(const Graph& graph);
/// int64: the fewest edges from the vertex with this label, or `unreachable`.
ShardedArray bfs(const Graph& graph, std::int64_t source_label);
/// float64: the least sum of weights from the vertex with this label, or infinity. No weight may be negative.
ShardedArray shortest_paths(const Graph& graph, std::int64_t source_label);
PageRank pagerank(const Graph& graph, const PageRankOptions& options = {});

// These ignore directions, and take fewer than 2^31 vertices.
Communities leiden(const Graph& graph, const LeidenOptions& options = {});
/// int64. Loops and parallel edges do not count.
ShardedArray core_numbers(const Graph& graph);
/// int64: the triangles that each vertex is a corner of. Loops and parallel edges do not count.
ShardedArray triangle_counts(const Graph& graph);

struct RmatOptions {
  int scale = 16;                     ///< up to 62: ids lie below 2^scale before scrambling
  std::optional<std::int64_t> edges;  ///< by default 16 * 2^scale
  std::array<double, 3> quadrants = {0.57, 0.19, 0.19};  ///< a, b and c; d is the rest
  bool scramble = true;                                  ///< spread the ids over 63 bits, one to one
  std::uint64_t seed = 0;
  Execution execution;
};

struct RmatEdges {
  ShardedArray sources;
  ShardedArray targets;

  /// Views these slices, one chunk for each shard.
  EdgeList list() const;
};

/// Edge i depends on the seed and i alone. Each shard makes an equal run of them.
RmatEdges rmat_edges(const RmatOptions& options);

}  // namespace shardwork
