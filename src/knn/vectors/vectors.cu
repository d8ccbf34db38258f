#include "knn/vectors/vectors.hpp"

#include "device/launch.hpp"
#include "knn/vectors/components.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::knn {
namespace {

// Copies the rows of a window that are wanted: row r of `to` is row wanted(r).
template <class Wanted>
struct TakeRows {
  Wanted wanted;
  const Octet<float>* from;
  Range from_rows;
  Octet<float>* to;
  i64 first;
  int octets;

  SW_HD void operator()(i64 index) const {
    const i64 row = wanted(first + (index / octets));
    if (from_rows.contains(row)) to[index] = from[((row - from_rows.begin) * octets) + (index % octets)];
  }
};

template <class Wanted>
void take_rows(const Job& job, const Wanted& wanted, const float* from, Range from_rows,
               const Window<float>& to) {
  const int octets = job.shape.pitch() / 8;
  for_each(job.device(), to.rows.size() * octets,
           TakeRows<Wanted>{wanted, reinterpret_cast<const Octet<float>*>(from), from_rows,
                            reinterpret_cast<Octet<float>*>(to.data), to.rows.begin, octets});
}

template <class Index>
struct Listed {
  const Index* rows;

  SW_HD i64 operator()(i64 index) const { return rows[index]; }
};

struct GatherNumber {
  CodedRows from;
  const i64* listed;
  u32* numbers;

  SW_HD void operator()(i64 index) const { numbers[index] = from.number_of(listed[index]); }
};

// The first draw that gives `row` or a later one.
i64 first_draw_from(const DrawnRows& drawn, i64 row) {
  Range draws{0, drawn.count};
  while (draws.size() > 0) {
    const i64 middle = draws.begin + (draws.size() / 2);
    draws = drawn(middle) < row ? Range{middle + 1, draws.end} : Range{draws.begin, middle};
  }
  return draws.begin;
}

}  // namespace

CodedWindow encode(const Job& job, Window<float> window) {
  const i64 padded = window.rows.size() + tile_padding;
  CodedWindow coded{uncoded(window),
                    std::move(window.staged),
                    {job.device(), padded * job.shape.code_stride()},
                    {job.device(), padded}};
  coded.codes = coded.own_codes.data();
  coded.summaries = coded.own_summaries.data();
  if (job.shape.components > 0) {
    encode_components(job, coded);
  } else {
    run_kernel(job.device(), Encoding{job.shape, coded, job.centre->data()});
  }
  return coded;
}

CodedRows rows_within(Shape shape, const CodedRows& all, Range rows) {
  const i64 skipped = rows.begin - all.rows.begin;
  return {all.values + (skipped * shape.pitch()), all.codes + (skipped * shape.code_stride()),
          all.summaries + skipped, rows};
}

CodedWindow encode_unless_spatial(const Job& job, Window<float> window) {
  if (!job.shape.is_spatial()) return encode(job, std::move(window));
  return {uncoded(window), std::move(window.staged), {}, {}};
}

CodedWindow gather_coded(const Job& job, const CodedRows& from, const i64* listed, i64 count) {
  Buffer<float> values(job.device(), count * job.shape.pitch());
  Window<float> window{values.data(), {0, count}, std::move(values)};
  take_rows(job, Listed<i64>{listed}, from.values, {0, from.rows.size()}, window);
  CodedWindow coded = encode_unless_spatial(job, std::move(window));
  coded.own_numbers = Buffer<u32>(job.device(), count);
  coded.numbers = coded.own_numbers.data();
  for_each(job.device(), count, GatherNumber{from, listed, coded.own_numbers.data()});
  return coded;
}

Vectors::Vectors(const Job& job, RowTable<float> table) : job_(job), table_(std::move(table)) {
  if (table_.is_resident()) resident_ = encode(job, table_.read(table_.own()));
}

CodedWindow Vectors::with_codes(Window<float> window) const {
  if (!table_.is_resident() || window.staged.size() > 0) return encode(job_, std::move(window));
  return {rows_within(job_.shape, resident_, window.rows), {}, {}, {}};
}

CodedWindow Vectors::read(Range rows) const { return with_codes(table_.read(rows)); }

void Vectors::read_in_turn(i64 most_rows, const std::function<void(const CodedRows&)>& see) const {
  table_.read_in_turn(table_.batches(most_rows),
                      [&](Window<float> block) { see(with_codes(std::move(block))); });
}

Vectors::KeepVisitors::KeepVisitors(const Vectors& vectors) : vectors_(vectors) {
  if (vectors.job_.plan.has_replicas) replica_.emplace(vectors.job_.team, vectors.table_);
  vectors.visitors_ = this;
}

void Vectors::visit(i64 first, const std::function<void(const CodedRows&)>& see,
                    const MakeWishes& make_wishes) const {
  if (visitors_ == nullptr || !visitors_->replica_) {
    return visit_wished(job_, table_, job_.plan.block_rows, first, make_wishes,
                        [&](Window<float> block) { see(with_codes(std::move(block))); });
  }
  CodedWindow& coded = visitors_->coded_;
  if (visitors_->replica_->fetch(make_wishes) || coded.values == nullptr) {
    coded = {};
    coded = encode(job_, visitors_->replica_->window<float>());
  }
  see(coded);
}

RowTable<float> draw_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count,
                          bool resident) {
  const DrawnRows drawn{job.seed, purpose, table.total_rows(), count};
  std::vector<i64> starts;
  for (const i64 start : table.starts()) starts.push_back(first_draw_from(drawn, start));
  RowTable<float> taken(job.team, starts, table.width(), resident);
  if (table.is_resident()) {
    const Window<float> to = taken.blank(taken.own());
    take_rows(job, drawn, table.read(table.own()).data, table.own(), to);
    taken.write(to);
    return taken;
  }
  for (const Range draws : taken.batches(job.batch_rows(job.value_bytes()))) {
    std::vector<Range> runs;
    for (i64 draw = draws.begin; draw < draws.end; ++draw) runs.push_back({drawn(draw), drawn(draw) + 1});
    const Window<float> to = taken.blank(draws);
    const Buffer<float> rows = table.read_runs(std::move(runs));
    job.device().copy_in(to.data, rows.data(), rows.location(), rows.bytes());
    taken.write(to);
  }
  return taken;
}

Window<float> draw_shared_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count) {
  const RowTable<float> taken = draw_rows(job, table, purpose, count, true);
  Buffer<float> all = all_gather(job.team, taken.read(taken.own()).data, taken.own().size() * taken.width());
  return {all.data(), {0, count}, std::move(all)};
}

Window<float> draw_sample(const Job& job, const RowTable<float>& rows) {
  return draw_shared_rows(job, rows, Draw::recall_sample, lesser(sample_rows, rows.total_rows()));
}

void take_listed_rows(const Job& job, const u32* listed, const Window<float>& from, const Window<float>& to) {
  take_rows(job, Listed<u32>{listed}, from.data, from.rows, to);
}

RowTable<float> take_own_rows(const Job& job, const RowTable<float>& table, const u32* listed, i64 count) {
  RowTable<float> taken(job.team, job.team.offsets(count), table.width(), job.plan.resident);
  for (const Range rows : taken.batches(job.plan.block_rows)) {
    const Window<float> to = taken.blank(rows);
    for (const Range block : table.batches(job.plan.block_rows))
      take_listed_rows(job, listed, table.read(block), to);
    taken.write(to);
  }
  return taken;
}

RowTable<float> reorder(const Job& job, const RowTable<float>& table, const Buffer<u32>& order) {
  RowTable<float> ordered(job.team, even_boundaries(order.size(), job.team.size()), table.width(),
                          job.plan.resident);
  if (job.can_fetch()) {
    for (const Range rows : ordered.batches(job.batch_rows(job.value_bytes() + fetch_bytes_per_row)))
      fetch_rows(job.team, table, order.data() + rows.begin, rows.size(), ordered.blank(rows).data);
    return ordered;
  }
  for (const Range rows : ordered.batches(job.plan.resident ? max_vectors : job.batch_rows(0))) {
    const Window<float> to = ordered.blank(rows);
    const MakeWishes listed = wish_for_listed(job.device(), order.data() + rows.begin, rows.size());
    visit_wished(job, table, job.plan.block_rows, 0, listed, [&](const Window<float>& from) {
      job.team.report("sorting into cells", 0);
      take_listed_rows(job, order.data(), from, to);
    });
    ordered.write(to);
  }
  return ordered;
}

}  // namespace shardwork::knn
