// One shard's share of each section of the NanoVDB buffer. The shares lie end to end in one allocation, which
// with one shard is the whole buffer.
#pragma once

#include <array>
#include <vector>

#include "team/communicator.hpp"
#include "voxels/nanovdb/format.hpp"

namespace shardwork::voxels {

enum class Section : u8 { front, uppers, lowers, leaves, blind_header, points };

class BufferShare {
 public:
  BufferShare() = default;
  /// The branches are dealt out evenly.
  BufferShare(const Communicator& team, const GridInfo& info, const nanovdb::Layout& layout, Range leaves,
              Range points);

  const Slice& storage() const { return storage_; }
  /// The bytes of the whole buffer that are held here.
  Range bytes_of(Section section) const { return sections_[static_cast<std::size_t>(section)]; }
  const std::array<Range, 6>& sections() const { return sections_; }
  u8* data(Section section) const;
  /// One for each section that is not empty here.
  std::vector<Slice> slices() const;

 private:
  Slice storage_;
  std::array<Range, 6> sections_;
};

inline Range own_share(const Communicator& team, i64 count) {
  return even_share(count, team.rank(), team.size());
}

}  // namespace shardwork::voxels
