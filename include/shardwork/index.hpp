// Vectors that are prepared once, and searched many times.
#pragma once

#include <filesystem>

#include "shardwork/knn.hpp"

namespace shardwork {

struct IndexOptions {
  Metric metric = Metric::euclidean;
  std::uint64_t seed = 0;
  Execution execution;
};

struct SearchOptions {
  std::int64_t k = 10;
  bool exact = false;    ///< small indexes and short vectors get the exact result anyway
  double recall = 0.99;  ///< the search scans as many cells as this takes, or else is exact
  /// None, or a uint8 for each vector: only those that are not 0 are found. Every rank passes all of it.
  Source mask;
};

struct IndexInfo {
  std::int64_t vectors = 0;
  std::int64_t length = 0;
  Metric metric = Metric::euclidean;
  /// Whether it holds more than float32, as its first vectors did. If not, it rounds all later ones and all
  /// queries to float32.
  bool is_precise = false;
  std::int64_t cells = 0;  ///< 0 if every search is exact
};

/// It holds a copy of the vectors, whose ids are their row numbers. Copies share the index, and calls from
/// several threads take turns.
class VectorIndex {
 public:
  struct State;
  explicit VectorIndex(const Source& vectors, const IndexOptions& options = {});
  explicit VectorIndex(std::shared_ptr<State> state);
  State& state() const { return *state_; }

  IndexInfo info() const;
  /// Of building or loading it.
  const Report& report() const;
  Context context() const;
  /// Of the vectors and their cells. It reads them all.
  Digest digest() const;

  /// Their ids follow the present ones. If it throws, the index is as it was.
  void add(const Source& vectors);

  /// A row for each query. Each rank passes its own queries, and gets their rows.
  KnnGraph search(const Source& queries, const SearchOptions& options = {}) const;

 private:
  std::shared_ptr<State> state_;
};

/// Writes a .npz file, atomically. It is the same on any split.
void save_index(const VectorIndex& index, const std::filesystem::path& path);
/// The index gives the answers that the saved one did, on any split.
VectorIndex load_index(const std::filesystem::path& path, const Execution& execution = {});

}  // namespace shardwork
