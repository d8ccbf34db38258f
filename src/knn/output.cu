#include "knn/output.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/message.hpp"
#include "knn/for_each_costly.hpp"
#include "knn/vectors/fetch.hpp"

namespace shardwork::knn {
namespace {

// float32 keeps fewer than 17 bits of a smaller distance.
constexpr float least_resolved_distance = 0x1p-132F;
constexpr u32 no_overflow = ~u32{0};
constexpr i64 nanoseconds_per_tie = 4;

/// The rows whose distances float32 cannot hold.
struct RangeFaults {
  u32 first_overflowed = no_overflow;
  u32 underflowed = 0;
  u32 unresolved = 0;
};

struct Columns {
  Range rows;
  int count;
  double factor;
  i32* indices;
  float* distances;
  RangeFaults* faults;

  // Adding 0 turns a -0 from underflow into 0.
  SW_HD float in_callers_units(float distance) const { return static_cast<float>(distance * factor) + 0.0F; }

  SW_HD void write(i64 row, int column, u32 id, float distance) const {
    if (fabsf(distance) == INFINITY)
      atomic_min(&faults->first_overflowed, static_cast<u32>(rows.begin + row));
    indices[(row * count) + column] = static_cast<i32>(id);
    distances[(row * count) + column] = distance;
  }

  /// The last distance of a list decides which rows are in it.
  SW_HD void check_last(float stored) const {
    if (stored == 0) return;
    if (fabsf(in_callers_units(stored)) < least_resolved_distance) atomic_add(&faults->underflowed, 1);
    if (fabsf(stored) < least_resolved_distance) atomic_add(&faults->unresolved, 1);
  }
};

struct WriteNeighbor {
  Columns out;
  int k;
  const Key* lists;
  Range list_rows;
  i64 width;
  const u32* places;
  const u32* order;

  SW_HD u32 id_of(Key key) const { return order != nullptr ? order[row_of(key)] : row_of(key); }

  SW_HD void operator()(i64 index) const {
    const i64 row = index / k;
    const i64 place = places != nullptr ? places[out.rows.begin + row] : out.rows.begin + row;
    if (!list_rows.contains(place)) return;
    const Key* list = lists + ((place - list_rows.begin) * width);
    const auto at = static_cast<int>(index - (row * k));
    const u32 id = id_of(list[at]);
    const float distance = out.in_callers_units(distance_of(list[at]));
    // Ties must be in the order of their ids. They are, unless the list is by place or scaling made them.
    const bool is_in_order = order == nullptr && fabsf(distance) > FLT_MIN;
    const auto ties = [&](int other) {
      return !is_in_order && out.in_callers_units(distance_of(list[other])) == distance;
    };
    int column = at + out.count - k;
    for (int other = at - 1; other >= 0 && ties(other); --other) column -= id_of(list[other]) > id ? 1 : 0;
    for (int other = at + 1; other < k && ties(other); ++other) column += id_of(list[other]) < id ? 1 : 0;
    out.write(row, column, id, distance);
    if (at == k - 1) out.check_last(distance_of(list[at]));
  }
};

struct WriteSelf {
  Columns out;
  Shape shape;
  const float* values;

  SW_HD void operator()(i64 row) const {
    const float* own = values + (row * shape.pitch());
    out.write(row, 0, static_cast<u32>(out.rows.begin + row),
              shape.is_dot() ? out.in_callers_units(distance_between(shape, own, own)) : 0);
  }
};

struct NumberRows {
  i64 first;
  i64 columns;
  i32* rows;

  SW_HD void operator()(i64 index) const { rows[index] = static_cast<i32>(first + (index / columns)); }
};

}  // namespace

double distance_factor(Metric metric, double value_factor) {
  if (metric == Metric::cosine || metric == Metric::hamming) return 1;
  const bool is_length = metric == Metric::euclidean || metric == Metric::manhattan;
  return is_length ? 1 / value_factor : 1 / value_factor / value_factor;
}

Output write_output(const Job& job, const RowTable<float>& queries, const RowTable<Key>& lists,
                    Numbering numbering, OutputForm form) {
  Device& device = job.device();
  const int count = job.k + (form.include_self ? 1 : 0);
  auto indices = RowTable<i32>::result(job.team, queries.starts(), count, job.plan.resident);
  auto distances = RowTable<float>::result(job.team, queries.starts(), count, job.plan.resident);
  const auto faults = Buffer<RangeFaults>::copy_of(device, {RangeFaults{}});
  const bool fetches = numbering.places != nullptr && job.can_fetch();
  i64 most_rows = job.plan.resident ? max_vectors : job.batch_rows(8 * (count + lists.width()));
  if (fetches) most_rows = job.batch_rows((24 * lists.width()) + fetch_bytes_per_row);
  for (const Range rows : indices.batches(most_rows)) {
    const Window<i32> ids = indices.blank(rows);
    const Window<float> lengths = distances.blank(rows);
    const Columns out{rows,     count,        distance_factor(job.shape.metric, form.factor),
                      ids.data, lengths.data, faults.data()};
    const auto write_from = [&](const Window<Key>& block) {
      for_each_costly(device, rows.size() * job.k, nanoseconds_per_tie * job.k,
                      WriteNeighbor{out, job.k, block.data, block.rows, lists.width(),
                                    fetches ? nullptr : numbering.places, numbering.order});
    };
    if (fetches) {
      const Buffer<Key> fetched(device, rows.size() * lists.width());
      fetch_rows(job.team, lists, numbering.places + rows.begin, rows.size(), fetched.data());
      write_from({fetched.data(), rows, {}});
    } else if (numbering.places != nullptr) {
      visit_wished(job, lists, job.plan.block_rows, 0,
                   wish_for_listed(device, numbering.places + rows.begin, rows.size()), write_from);
    } else {
      write_from(lists.read(rows));
    }
    if (form.include_self) {
      for_each_costly(device, rows.size(), pair_nanoseconds(job.shape),
                      WriteSelf{out, job.shape, queries.read(rows).data});
    }
    indices.write(ids);
    distances.write(lengths);
  }
  const RangeFaults found = faults.read(0);
  if (found.first_overflowed != no_overflow) {
    throw InputError(message("the distances of ", form.noun, ' ', found.first_overflowed,
                             " are too large for float32: leave it out, or scale the vectors down"));
  }
  return {std::move(indices).to_slice(), std::move(distances).to_slice(), job.team.sum(found.underflowed),
          job.team.sum(found.unresolved)};
}

Slice edge_sources(Device& device, const Slice& indices) {
  auto rows = Buffer<i32>::result(device, indices.rows * indices.columns);
  for_each(device, rows.size(), NumberRows{indices.offset, indices.columns, rows.data()});
  return to_slice(std::move(rows), 0);
}

}  // namespace shardwork::knn
