#include "voxels/nanovdb/buffer_share.hpp"

#include "device/buffer.hpp"

namespace shardwork::voxels {

BufferShare::BufferShare(const Communicator& team, const GridInfo& info, const nanovdb::Layout& layout,
                         Range leaves, Range points) {
  const auto span = [](i64 at, Range items, i64 item_bytes) {
    return Range{at + (items.begin * item_bytes), at + (items.end * item_bytes)};
  };
  const Range on_first{0, team.rank() == 0 ? 1 : 0};
  sections_ = {span(0, on_first, layout.uppers_at),
               span(layout.uppers_at, own_share(team, info.upper_nodes), nanovdb::upper_bytes),
               span(layout.lowers_at, own_share(team, info.lower_nodes), nanovdb::lower_bytes),
               span(layout.leaves_at, leaves, layout.leaf_bytes),
               span(layout.blind_at, on_first, layout.points_at - layout.blind_at),
               span(layout.points_at, points, layout.point_bytes)};
  const i64 padding = team.rank() == team.size() - 1 ? layout.bytes - layout.points_end : 0;
  sections_.back().end += padding;

  i64 bytes = 0;
  for (const Range section : sections_) bytes += section.size();
  storage_ = to_slice(Buffer<u8>::result(team.device(), bytes), 0);
  team.device().zero(static_cast<u8*>(storage_.data) + bytes - padding, padding);
}

u8* BufferShare::data(Section section) const {
  auto* at = static_cast<u8*>(storage_.data);
  for (int before = 0; before < static_cast<int>(section); ++before) at += sections_[before].size();
  return at;
}

std::vector<Slice> BufferShare::slices() const {
  std::vector<Slice> held;
  for (std::size_t section = 0; section < sections_.size(); ++section) {
    const Range bytes = sections_[section];
    if (bytes.size() == 0) continue;
    held.push_back({data(static_cast<Section>(section)), Dtype::uint8, bytes.begin, bytes.size(), 1,
                    storage_.location, storage_.owner});
  }
  return held;
}

}  // namespace shardwork::voxels
