#include "knn/vectors/copies.hpp"

#include "device/algorithms/select.hpp"
#include "knn/for_each_costly.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::knn {
namespace {

struct HashRow {
  Shape shape;
  const float* rows;
  u64* hashes;
  u32* checks;

  SW_HD void operator()(i64 row) const {
    u64 hash = 0;
    u64 check = 0;
    const auto add_words = [&](const u64* words, int count) {
      for (int index = 0; index < count; ++index) {
        hash = mix_bits(hash ^ words[index]) + 1;
        check = mix_bits(check + words[index]) + 2;
      }
    };
    const float* stored = rows + (row * shape.pitch());
    add_words(reinterpret_cast<const u64*>(stored), shape.stride() / 2);
    if (shape.has_residuals) add_words(reinterpret_cast<const u64*>(shape.residuals(stored)), shape.length);
    hashes[row] = hash;
    checks[row] = static_cast<u32>(check);
  }
};

struct FindStandIn {
  const u64* sorted_hashes;
  const u32* sorted_rows;
  const u32* checks;
  int copies;
  u32* stand_ins;

  SW_HD void operator()(i64 place) const {
    const u32 row = sorted_rows[place];
    stand_ins[row] = row;
    if (place < copies || sorted_hashes[place - copies] != sorted_hashes[place]) return;
    const u32 last_kept =
        sorted_rows[lower_bound(sorted_hashes, {0, place}, sorted_hashes[place]) + copies - 1];
    if (checks[last_kept] == checks[row]) stand_ins[row] = last_kept;
  }
};

struct StandsForItself {
  const u32* stand_ins;

  SW_HD bool operator()(i64 row) const { return stand_ins[row] == row; }
};

struct FindAmongKept {
  const u32* kept;
  i64 count;
  u32* stand_ins;

  SW_HD void operator()(i64 row) const {
    stand_ins[row] = static_cast<u32>(lower_bound(kept, {0, count}, stand_ins[row]));
  }
};

void hash_rows(const Job& job, const Window<float>& window, u64* hashes, u32* checks) {
  for_each_costly(job.device(), window.rows.size(), 4 * i64{job.shape.pitch()},
                  HashRow{job.shape, window.data, hashes, checks});
}

/// For each row, the row that stands in for it.
Buffer<u32> find_stand_ins(const Job& job, const RowTable<float>& table, int copies) {
  Device& device = job.device();
  const Range own = table.own();
  Buffer<u64> hashes(device, own.size());
  Buffer<u32> checks(device, own.size());
  for (const Range rows : table.batches(job.batch_rows(0))) {
    job.team.report("finding equal rows", 0);
    hash_rows(job, table.read(rows), hashes.data() + (rows.begin - own.begin),
              checks.data() + (rows.begin - own.begin));
  }
  hashes = all_gather(job.team, hashes.data(), hashes.size());
  checks = all_gather(job.team, checks.data(), checks.size());
  Buffer<u32> rows = sequence<u32>(device, hashes.size());
  sort_buffers(hashes, rows, 64);
  Buffer<u32> stand_ins(device, rows.size());
  for_each(device, rows.size(),
           FindStandIn{hashes.data(), rows.data(), checks.data(), copies, stand_ins.data()});
  return stand_ins;
}

}  // namespace

bool has_many_copies(const Job& job, const Window<float>& sample) {
  const Buffer<u64> hashes(job.device(), sample.rows.size());
  const Buffer<u32> checks(job.device(), sample.rows.size());
  hash_rows(job, sample, hashes.data(), checks.data());
  std::vector<u64> sorted = hashes.to_vector();
  std::ranges::sort(sorted);
  for (std::size_t place = 2; place < sorted.size(); ++place) {
    if (sorted[place - 2] == sorted[place]) return true;
  }
  return false;
}

Thinning thin_copies(const Job& job, RowTable<float>& table, int copies) {
  Device& device = job.device();
  Thinning thinning{{}, find_stand_ins(job, table, copies)};
  const i64 rows = table.total_rows();
  {
    const Buffer<i64> kept = select_indices(device, rows, StandsForItself{thinning.stand_ins.data()});
    thinning.kept = Buffer<u32>(device, kept.size() - 1);
    shift(device, kept.data(), thinning.kept.size(), 0, thinning.kept.data());
  }
  for_each(device, rows,
           FindAmongKept{thinning.kept.data(), thinning.kept.size(), thinning.stand_ins.data()});
  if (thinning.kept.size() < rows) table = reorder(job, table, thinning.kept);
  return thinning;
}

Buffer<u32> composed(const Buffer<u32>& values, const Buffer<u32>& indices) {
  return gather_rows(values.device(), values.data(), indices.data(), indices.size());
}

}  // namespace shardwork::knn
