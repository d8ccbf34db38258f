// Vectors to their k-nearest-neighbour graph.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "shardwork/array.hpp"
#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"

namespace shardwork {

inline constexpr int max_neighbors = 1024;
inline constexpr std::int64_t max_vector_length = 16384;
inline constexpr std::int64_t max_vectors = 2147483647;  ///< so that an id is an int32

enum class Metric : std::uint8_t {
  euclidean,
  sqeuclidean,
  cosine,         ///< a zero vector is at 1 from any other vector, and at 0 from a zero vector
  inner_product,  ///< minus the dot product
  manhattan,
  hamming,      ///< the share of the columns that differ
  correlation,  ///< the cosine distance of the rows less their means
};

enum class KnnMethod : std::uint8_t {
  exact,    ///< the k smallest (float32 distance, id)
  cells,    ///< a scan of each row's nearest k-means cells, and then NN-descent
  descent,  ///< NN-descent from a random graph, or from the caller's
};

struct KnnOptions {
  std::int64_t k = 15;
  Metric metric = Metric::euclidean;
  bool exact = false;         ///< small inputs, short vectors and `queries` get the exact result anyway
  bool include_self = false;  ///< each row then comes first in its own list, and counts towards k
  std::uint64_t seed = 0;
  /// The job works harder, in the end by exact search, until a sample shows this recall. Lower is faster.
  double recall = 0.99;
  bool random_start = false;  ///< begin with NN-descent from a random graph
  /// Integer ids, a row for each vector: begin with NN-descent from these. Invalid and repeated ids are
  /// ignored.
  Source start;
  /// Find the neighbours of these rows among the vectors, in place of the vectors' own.
  Source queries;
  Execution execution;
};

struct KnnInfo {
  std::int64_t rows = 0;  ///< of the result
  std::int64_t vectors = 0;
  std::int64_t length = 0;
  std::int64_t k = 0;
  KnnMethod method = KnnMethod::exact;  ///< the one that made the result
  double recall = 1;                    ///< measured on `sampled_rows` rows; an exact result needs none
  std::int64_t sampled_rows = 0;
  int probes = 0;  ///< the cells that each row scanned
  int rounds = 0;  ///< of NN-descent
  /// Rows whose last distance is not 0, but too small for float32. If that left the choice of their
  /// neighbours open, `recall` counts them as wrong, in an exact result too.
  std::int64_t underflowed_rows = 0;
  Metric metric = Metric::euclidean;
  bool include_self = false;
  bool answers_queries = false;  ///< whether the rows are queries, and not the vectors themselves
};

/// Each row holds k distinct ids, ascending by (distance, id). A shard holds the rows that it was given.
/// Copies share the graph.
class KnnGraph {
 public:
  struct State;
  explicit KnnGraph(std::shared_ptr<State> state);
  State& state() const { return *state_; }

  const KnnInfo& info() const;
  const Report& report() const;
  Context context() const;
  /// For a job that goes on from this graph: the same shards, and the same budget.
  Execution execution() const;
  Digest digest() const;

  // Both are rows x k. They lie on the host if the GPU's budget has no room for them.
  ShardedArray indices() const;    ///< int32
  ShardedArray distances() const;  ///< float32
  /// int32, one column: the row of each of the rows x k entries. With the other two it is an edge list.
  ShardedArray edge_sources() const;

 private:
  std::shared_ptr<State> state_;
};

/// Distances are float32. Those of float64 vectors, and of 32-bit and 64-bit integers, are computed in
/// float64 wherever rounding the vectors to float32 would show.
KnnGraph knn_graph(const Source& vectors, const KnnOptions& options = {});

/// A graph from the arrays and the figures of an earlier one, which it shares. They hold this process's rows,
/// on the host.
KnnGraph knn_from_arrays(const Slice& indices, const Slice& distances, const KnnInfo& info,
                         const Execution& execution = {});

struct DedupOptions {
  std::int64_t k = 15;
  std::uint64_t seed = 0;
  Execution execution;
};

/// The arrays lie where the candidates did, unless the GPU's budget has no room for them. Copies share them.
class NeighborLists {
 public:
  struct State;
  explicit NeighborLists(std::shared_ptr<State> state);

  const Report& report() const;
  Context context() const;
  Digest digest() const;
  /// The slots that got a random id.
  std::int64_t filled() const;

  /// int32 and uint32 stay so, and all else becomes int64.
  ShardedArray indices() const;
  /// If any were given. float32 stays so, and all else becomes float64. A filled slot holds infinity.
  std::optional<ShardedArray> distances() const;

 private:
  std::shared_ptr<State> state_;
};

/// Keeps the first k ids of each row that are valid row numbers, no repeats, and not the row itself. A short
/// row is filled with distinct random ids. Host input passes through a fixed amount of device memory.
NeighborLists dedup_neighbors(const Source& candidates, const DedupOptions& options,
                              const Source& distances = {});

}  // namespace shardwork
