// A job's input: rows, in chunks that can be replayed.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shardwork/array.hpp"

namespace shardwork {

/// Where a chunk's rows came from, for error messages.
struct Provenance {
  std::string name;            ///< such as a file's; without one, errors give the global position
  std::int64_t first_row = 0;  ///< the chunk's first row within that file
};

/// Rows are numbered through the chunks in the order given, then through the ranks in order.
/// Given exactly one chunk for each shard of this process, a shard takes its own; else rows are split evenly.
class Source {
 public:
  /// Writes `rows` packed rows, from row `first` of its chunk, to host memory.
  /// It must give the same rows every time, and may be called by several threads at once.
  using Reader = std::function<void(std::int64_t first, std::int64_t rows, void* out)>;

  struct Chunk {
    ArrayView array;  ///< only the type and shape, if there is a reader
    Reader reader;
    Provenance provenance;
  };

  Source() = default;
  /// An array in memory is a source of one chunk.
  Source(const ArrayView& array) { add(array); }

  Source& add(const ArrayView& array, Provenance provenance = {});
  Source& add(Dtype dtype, std::int64_t rows, std::int64_t columns, Reader reader,
              Provenance provenance = {});

  const std::vector<Chunk>& chunks() const { return chunks_; }
  std::int64_t rows() const;

 private:
  std::vector<Chunk> chunks_;
};

}  // namespace shardwork
