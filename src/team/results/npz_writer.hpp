// Writes a result as a .npz file, of which each shard holds some rows.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/npz/figures.hpp"
#include "shardwork/strings.hpp"
#include "team/communicator.hpp"

namespace shardwork {

/// Every call is collective. An array is the shards' rows in order, which must live until the file is
/// written.
class NpzWriter {
 public:
  /// Packed values on the host, or on the shard's device.
  struct Piece {
    const void* data;
    i64 bytes;
    Location location;
  };

  explicit NpzWriter(Communicator& team) : team_(team) {}

  /// One-dimensional. `type` is NumPy's.
  void add_column(const std::string& name, const std::string& type, i64 rows, std::vector<Piece> pieces);
  void add_column(const std::string& name, const Slice& rows);
  void add_table(const std::string& name, const Slice& rows);
  /// NumPy pads each string to the longest, and drops any NUL at the end. Where that would lose something or
  /// waste much room, they are stored as in Arrow, in NAME.bytes and NAME.offsets, and this returns false.
  bool add_padded_or_packed(const std::string& name, const Strings& strings);
  /// A small array, of which the first shard's copy is written.
  void add_whole(const std::string& name, const std::string& type, const std::vector<i64>& shape,
                 std::string bytes);

  /// Atomically, with the figures in the last member, `shardwork`.
  void write(const std::filesystem::path& path, const Figures& figures);

 private:
  struct Array {
    std::string name;
    std::string header;
    std::vector<Piece> pieces;
  };

  template <class Values>
  Piece keep(Values values);

  Communicator& team_;
  std::vector<Array> arrays_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace shardwork
