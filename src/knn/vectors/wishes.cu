#include "knn/vectors/wishes.hpp"

#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

struct WishForListed {
  const u32* listed;
  Wishes wishes;

  SW_HD void operator()(i64 index) const { wishes.add(listed[index]); }
};

struct PlaceInRuns {
  const i64* packed_ends;
  const i64* shifts;
  i64 runs;
  u32* places;

  SW_HD void operator()(i64 row) const {
    places[row] = static_cast<u32>(row + shifts[lower_bound(packed_ends, {0, runs}, row + 1)]);
  }
};

}  // namespace

MakeWishes wish_for_listed(Device& device, const u32* listed, i64 count) {
  return [&device, listed, count](Wishes wishes) { for_each(device, count, WishForListed{listed, wishes}); };
}

WishedRuns::WishedRuns(Device& device, i64 rows, i64 width, const MakeWishes& make_wishes)
    : device_(device), width_(width) {
  const auto bitmap = Buffer<u32>::zeroed(device, bitmap_words(rows));
  make_wishes({bitmap.data(), rows});
  bitmap_ = bitmap.to_vector();
}

std::vector<Range> WishedRuns::within(Range block) const {
  // To start a run takes about as long as to copy this much.
  const i64 longest_gap = (8 << 10) / (8 * width_);
  std::vector<Range> runs;
  for (i64 word = block.begin / 32; 32 * word < block.end; ++word) {
    const u32 bits = bitmap_[word];
    if (bits == 0) continue;
    const Range run = overlap({(32 * word) + lowest_bit(bits), (32 * word) + highest_bit(bits) + 1}, block);
    if (run.size() == 0) continue;
    if (runs.empty() || run.begin - runs.back().end > longest_gap) runs.push_back(run);
    runs.back().end = run.end;
  }
  if (4 * total_size(runs) > 3 * block.size()) return {block};
  return runs;
}

Buffer<u64> WishedRuns::spread(Buffer<u64> packed, const std::vector<Range>& runs, Range block) const {
  if (packed.size() == block.size() * width_) return packed;
  std::vector<i64> packed_ends;
  std::vector<i64> shifts;
  for (i64 rows = 0; const Range run : runs) {
    shifts.push_back(run.begin - block.begin - rows);
    packed_ends.push_back(rows += run.size());
  }
  const Buffer<u32> places(device_, packed.size() / width_);
  for_each(device_, places.size(),
           PlaceInRuns{Buffer<i64>::copy_of(device_, packed_ends).data(),
                       Buffer<i64>::copy_of(device_, shifts).data(), std::ssize(runs), places.data()});
  auto rows = Buffer<u64>::zeroed(device_, block.size() * width_);
  scatter_rows(device_, packed, places.data(), width_, rows.data());
  return rows;
}

}  // namespace shardwork::knn
