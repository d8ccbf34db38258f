#include "knn/index/segment.hpp"

#include "device/algorithms/select.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::knn {
namespace {

struct MaskId {
  const u32* ids;
  const u8* mask;
  u32* numbers;

  SW_HD void operator()(i64 row) const { numbers[row] = mask[ids[row]] != 0 ? ids[row] : no_row; }
};

}  // namespace

Segment::Segment(const Job& job, i64 first_id, RowTable<float> rows, Buffer<u32> own_cells, i64 cell_count)
    : first_id_(first_id), table_(std::move(rows)), own_(table_.own()), own_cells_(std::move(own_cells)) {
  CellOrder sorted = sort_into_cells(own_cells_, cell_count + 1, own_.begin);
  if (cell_count > 0)
    table_ = take_own_rows(job, table_, all_gather(job.team, sorted.order.data(), own_.size()).data(),
                           own_.size());
  cell_starts_ = std::move(sorted.starts);
  own_places_ = std::move(sorted.places);
  ids_ = converted<u32>(sorted.order, static_cast<u32>(first_id));
  if (!table_.is_resident()) return;
  resident_ = encode_unless_spatial(job, table_.read(own_));
  if (job.shape.is_spatial()) tree_.emplace(job.device(), job.shape, resident_);
}

void Segment::spill(const Job& job) {
  if (!table_.is_resident()) return;
  RowTable<float> spilled(job.team, table_.starts(), table_.width(), false);
  spilled.write(table_.read(own_));
  table_ = std::move(spilled);
  resident_ = {};
  tree_.reset();
}

void Segment::visit_own(const Job& job, const u8* mask, const See& see) const {
  const auto show = [&](CodedRows block) {
    if (block.rows.size() == 0) return;
    block.numbers = ids_.data() + (block.rows.begin - own_.begin);
    const Buffer<u32> masked(job.device(), mask != nullptr ? block.rows.size() : 0);
    for_each(job.device(), masked.size(), MaskId{block.numbers, mask, masked.data()});
    if (mask != nullptr) block.numbers = masked.data();
    see(block, tree_ ? &*tree_ : nullptr);
  };
  if (table_.is_resident()) return show(resident_);
  for (const Range rows : table_.batches(job.plan.block_rows))
    show(encode_unless_spatial(job, table_.read(rows)));
}

void Segment::copy_to(const Job& job, const Window<float>& rows) const {
  const Buffer<u32> places = all_gather(job.team, own_places_.data(), own_places_.size());
  const Range wanted = overlap(rows.rows, ids());
  const i64 skipped = wanted.size() > 0 ? wanted.begin - rows.rows.begin : 0;
  const Window<float> to{
      rows.data + (skipped * table_.width()), {wanted.begin - first_id_, wanted.end - first_id_}, {}};
  table_.visit(job.plan.block_rows, 0, [&](const Window<float>& from) {
    job.team.report("joining", 0);
    take_listed_rows(job, places.data(), from, to);
  });
}

}  // namespace shardwork::knn
