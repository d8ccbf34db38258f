// Finds one grid among the bytes of a .nvdb file, and reads them within bounds.
#pragma once

#include <filesystem>
#include <string>

#include "io/mapped_file.hpp"
#include "voxels/nanovdb/format.hpp"

namespace shardwork::voxels {

class GridBytes {
 public:
  /// `name` may be empty if the file has one grid. It may also be a bare buffer, with no file header.
  GridBytes(const std::filesystem::path& path, const std::string& name);

  const nanovdb::Front& front() const { return front_; }
  const char* data(i64 offset) const { return grid_.data() + offset; }
  i64 size() const { return std::ssize(grid_); }
  /// With the voxel size and the origin. Refuses any other transform.
  GridInfo transform() const;
  /// Whether it has the name, the version and the lack of a checksum that Shardwork writes.
  bool has_our_marks() const;

  void require(bool holds, const char* otherwise) const;
  [[noreturn]] void refuse(const std::string& cause) const;

  /// By copy: the name before the grid leaves it unaligned.
  template <class T>
  T read(i64 offset) const {
    require(offset >= 0 && offset <= size() - i64{sizeof(T)}, "the file is truncated");
    T value;
    std::memcpy(&value, data(offset), sizeof value);
    return value;
  }

 private:
  struct Entry {
    std::string name;
    Range bytes;
    u16 codec;
  };
  Range promised(i64 at, i64 bytes) const;
  i64 list_segment(i64 at, std::vector<Entry>& grids) const;
  i64 list_bare_grid(i64 at, std::vector<Entry>& grids) const;
  const Entry& choose(const std::vector<Entry>& grids, const std::string& name) const;

  std::string path_;
  MappedFile file_;
  std::string_view grid_;
  nanovdb::Front front_{};
};

}  // namespace shardwork::voxels
