#include "knn/search/search.hpp"

#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

constexpr i64 queries_at_once = 1 << 15;

struct ListParts {
  i64 queries;
  u32* lists;
  u32* parts;

  SW_HD void operator()(i64 entry) const {
    lists[entry] = static_cast<u32>(entry);
    parts[entry] = static_cast<u32>(entry / queries);
  }
};

struct CutIntoParts {
  Range rows;
  i64 parts;
  u32* starts;

  SW_HD void operator()(i64 part) const {
    starts[part] = static_cast<u32>(rows.begin + even_share(rows.size(), part, parts).begin);
  }
};

// A key's place is the count of smaller keys in all parts.
struct MergeKey {
  const Key* lists;
  i64 parts;
  i64 keys_per_part;
  int width;
  Key* merged;

  SW_HD void operator()(i64 index) const {
    const Key key = lists[index];
    const i64 first = index % keys_per_part / width * width;
    int place = key == no_key ? width : 0;
    for (i64 part = 0; part < parts && place < width; ++part)
      place += place_in(lists + (part * keys_per_part) + first, width, key);
    if (place < width) merged[first + place] = key;
  }
};

i64 parts_for(const Job& job, i64 queries, int width, i64 block_rows) {
  const i64 wanted = job.device().is_cuda() ? 65536 : 128 * job.device().threads();
  const i64 affordable = job.plan.batch_bytes / 2 / Search::bytes_per_query(width);
  return std::clamp<i64>(lesser(lesser(wanted, affordable) / greater<i64>(queries, 1), block_rows / 2048), 1,
                         64);
}

i64 most_staged_queries(const Job& job, int width) {
  return job.batch_rows(Search::bytes_per_query(width) + StagedSearch::bytes_per_query(width)) / 2;
}

// So that a slice's codes stay in the cache, and a call ends within a second or so.
i64 slice_rows(const Job& job, i64 queries) {
  const bool on_gpu = job.device().is_cuda();
  const i64 products = on_gpu ? i64{1} << 46 : i64{job.device().threads()} << 35;
  const i64 bytes = lesser(products / queries, on_gpu ? i64{16} << 20 : i64{2} << 20);
  return greater<i64>(256, bytes / job.shape.code_stride());
}

}  // namespace

Search::Search(const Job& job, Shape shape, const CodedRows& queries, int width, bool skips_self,
               i64 block_rows)
    : job_(job), pairing_{shape, queries, {}, nullptr, width, skips_self} {
  Device& device = job.device();
  const i64 count = queries.rows.size();
  if (device.is_cuda() && count * width > 0 && count <= most_staged_queries(job, width)) {
    staged_.emplace(job, count, most_staged_queries(job, width), width);
  } else {
    parts_ = parts_for(job, count, width, block_rows);
    entry_lists_ = {device, parts_ * count};
    entry_parts_ = {device, parts_ * count};
    for_each(device, entry_lists_.size(), ListParts{count, entry_lists_.data(), entry_parts_.data()});
  }
  lists_ = filled(device, parts_ * count * width, no_key);
  pairing_.lists = lists_.data();
}

// Each doubling of the rows seen replaces half of a list. With wide lists that is most of a GPU's work, so a
// launch takes one doubling.
i64 Search::most_rows_to_come() const {
  constexpr int widest_quick_list = 128;
  if (!job_.device().is_cuda() || pairing_.width <= widest_quick_list) return max_vectors;
  return greater(rows_seen_, parts_ * pairing_.width);
}

void Search::see(const CodedRows& block) {
  if (lists_.size() == 0) return;
  pairing_.block = block;
  if (!staged_) return scan_block();
  const i64 queries = pairing_.queries.rows.size();
  // Queries that all run at once read a row but once, so no cache need hold it.
  staged_->see(pairing_, slice_rows(job_, queries) * (queries <= queries_at_once ? 16 : 1), [&](i64 rows) {
    if (on_progress) on_progress(queries * rows);
  });
}

void Search::scan_block() {
  const CodedRows& block = pairing_.block;
  const i64 queries = pairing_.queries.rows.size();
  const i64 step = parts_ * slice_rows(job_, entry_lists_.size());
  const Buffer<u32> starts(job_.device(), parts_ + 1);
  for (Range slice{0, block.rows.begin}; slice.end < block.rows.end; rows_seen_ += slice.size()) {
    slice = overlap({slice.end, slice.end + lesser(step, most_rows_to_come())}, block.rows);
    job_.limit_queue(queries * slice.size());
    for_each(job_.device(), parts_ + 1, CutIntoParts{slice, parts_, starts.data()});
    const bool is_long = block.rows.size() / parts_ > 512 * i64{pairing_.width + 16};
    run_kernel(job_.device(),
               Scan{{pairing_, entry_lists_.size(), entry_lists_.data(), entry_parts_.data(), starts.data()},
                    is_long});
    if (on_progress) on_progress(queries * slice.size());
  }
}

Buffer<Key> Search::finish() && {
  return merge_lists(job_.device(), std::move(lists_), parts_, pairing_.width);
}

Buffer<Key> merge_lists(Device& device, Buffer<Key> lists, i64 parts, int width) {
  if (parts == 1) return lists;
  Buffer<Key> merged = filled(device, lists.size() / parts, no_key);
  for_each(device, lists.size(), MergeKey{lists.data(), parts, merged.size(), width, merged.data()});
  return merged;
}

RowTable<Key> search_exactly(const Job& job, const Vectors& vectors, const Vectors& queries, int width) {
  RowTable<Key> lists(job.team, queries.table().starts(), width, job.plan.resident);
  const double all_pairs = static_cast<double>(lists.own().size()) * static_cast<double>(job.rows);
  double pairs_done = 0;
  i64 most_rows = lesser<i64>(job.batch_rows(Search::bytes_per_query(width)), 1 << 22);
  if (job.device().is_cuda() && job.visits_are_free())
    most_rows = std::clamp<i64>(most_staged_queries(job, width), 1, most_rows);
  for (const Range rows : lists.batches(most_rows)) {
    const CodedWindow batch = queries.read(rows);
    Search search(job, job.shape, batch, width, &vectors == &queries, job.plan.block_rows);
    search.on_progress = [&](i64 pairs) {
      job.device().synchronize();
      job.team.report("exact search", (pairs_done += static_cast<double>(pairs)) / all_pairs);
    };
    vectors.visit(0, [&](const CodedRows& block) { search.see(block); });
    const Buffer<Key> found = std::move(search).finish();
    const Window<Key> window = lists.blank(rows);
    job.device().copy_in(window.data, found.data(), job.device().location(), found.bytes());
    lists.write(window);
  }
  return lists;
}

}  // namespace shardwork::knn
