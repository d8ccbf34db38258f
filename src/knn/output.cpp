#include "knn/output.hpp"

#include "device/atomics.hpp"
#include "device/launch.hpp"

namespace shardwork::knn {
namespace {

struct Columns {
  Range rows;
  int count;
  double factor;
  i32* indices;
  float* distances;
  u32* overflowed;

  // Adding 0 turns a -0 from underflow into 0.
  SW_HD float in_callers_units(float distance) const { return static_cast<float>(distance * factor) + 0.0F; }

  SW_HD void write(i64 row, int column, u32 id, float distance) const {
    if (fabsf(distance) == INFINITY) atomic_max(overflowed, 1);
    indices[(row * count) + column] = static_cast<i32>(id);
    distances[(row * count) + column] = distance;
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
    // Ties are in the order of their places, and must be in that of their ids.
    const auto ties = [&](int other) { return out.in_callers_units(distance_of(list[other])) == distance; };
    int column = at + out.count - k;
    for (int other = at - 1; other >= 0 && ties(other); --other) column -= id_of(list[other]) > id ? 1 : 0;
    for (int other = at + 1; other < k && ties(other); ++other) column += id_of(list[other]) < id ? 1 : 0;
    out.write(row, column, id, distance);
  }
};

struct WriteSelf {
  Columns out;
  Shape shape;
  const float* values;

  SW_HD void operator()(i64 row) const {
    const float* own = values + (row * shape.stride());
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

double distance_factor(Metric metric, double value_factor) {
  if (metric == Metric::cosine) return 1;
  return metric == Metric::euclidean ? 1 / value_factor : 1 / value_factor / value_factor;
}

}  // namespace

Output write_output(const Job& job, const RowTable<float>& queries, const RowTable<Key>& lists,
                    const Cells* cells, OutputForm form) {
  Device& device = job.device();
  const int count = job.k + (form.include_self ? 1 : 0);
  auto indices = RowTable<i32>::result(job.team, queries.starts(), count, job.plan.resident);
  auto distances = RowTable<float>::result(job.team, queries.starts(), count, job.plan.resident);
  const auto overflowed = Buffer<u32>::zeroed(device, 1);
  const i64 most_rows = job.plan.resident ? max_vectors : job.batch_rows(8 * (count + lists.width()));
  for (const Range rows : indices.batches(most_rows)) {
    const Window<i32> ids = indices.blank(rows);
    const Window<float> lengths = distances.blank(rows);
    const Columns out{rows,     count,        distance_factor(job.shape.metric, form.factor),
                      ids.data, lengths.data, overflowed.data()};
    const auto write_from = [&](const Window<Key>& block) {
      for_each(device, rows.size() * job.k,
               WriteNeighbor{out, job.k, block.data, block.rows, lists.width(),
                             cells != nullptr ? cells->places.data() : nullptr,
                             cells != nullptr ? cells->order.data() : nullptr});
    };
    if (cells != nullptr) {
      lists.visit(job.plan.block_rows, 0, write_from);
    } else {
      write_from(lists.read(rows));
    }
    if (form.include_self) for_each(device, rows.size(), WriteSelf{out, job.shape, queries.read(rows).data});
    indices.write(ids);
    distances.write(lengths);
  }
  if (overflowed.read(0) != 0)
    throw InputError("some distances are too large for float32: scale the vectors down");
  return {std::move(indices).to_slice(), std::move(distances).to_slice()};
}

Slice edge_sources(Device& device, const Slice& indices) {
  auto rows = Buffer<i32>::result(device, indices.rows * indices.columns);
  for_each(device, rows.size(), NumberRows{indices.offset, indices.columns, rows.data()});
  return to_slice(std::move(rows), 0);
}

}  // namespace shardwork::knn
