#include "graph/build/numbering.hpp"

#include <algorithm>
#include <tuple>

#include "device/algorithms/scatter_add.hpp"
#include "graph/build/rendezvous.hpp"

namespace shardwork::graph {
namespace {

// Consecutive vertices, from where the shard before ends.
struct Vertices {
  Buffer<u64> labels;
  Buffer<u64> degrees;  // may be left out with one shard
};

// Narrow counters where they cannot overflow: twice as many stay in cache.
Buffer<u64> count_degrees(const Edges& edges, i64 slots) {
  Device& device = edges.words.device();
  if (edges.words.size() > UINT32_MAX) {
    auto degrees = Buffer<u64>::zeroed(device, slots);
    scatter_add(device, edges.words.size(), CountSource<u64>{edges.words.data()}, degrees.data());
    return degrees;
  }
  const auto narrow = Buffer<u32>::zeroed(device, slots);
  scatter_add(device, edges.words.size(), CountSource<u32>{edges.words.data()}, narrow.data());
  return converted<u64>(narrow);
}

struct SubtractFrom {
  u64 total;
  u64* values;

  SW_HD void operator()(i64 index) const { values[index] = total - values[index]; }
};

struct DescribeRun {
  const u64* keys;
  const i64* starts;
  i64 shard;
  Triple<i64>* runs;

  SW_HD void operator()(i64 run) const {
    runs[run] = {static_cast<i64>(keys[starts[run]]), shard, starts[run + 1] - starts[run]};
  }
};

struct NumberWithinRun {
  const i64* starts;
  const i64* first_numbers;
  i64 runs;
  const u32* order;
  u64* sorted_numbers;
  u64* numbers;

  SW_HD void operator()(i64 index) const {
    const i64 run = lower_bound(starts, {0, runs}, index + 1) - 1;
    numbers[order[index]] = sorted_numbers[index] = first_numbers[run] + index - starts[run];
  }
};

// Shards hold ascending ranges of labels, so among equal degrees shard order is label order. A table of
// (degree, shard, count) then places every run, and it is short: E edges allow only sqrt(2 E) distinct
// degrees.
std::vector<i64> first_numbers_of_runs(Communicator& team, const Buffer<u64>& keys,
                                       const Buffer<i64>& starts) {
  const Buffer<Triple<i64>> mine(team.device(), starts.size() - 1);
  for_each(team.device(), mine.size(), DescribeRun{keys.data(), starts.data(), team.rank(), mine.data()});
  std::vector<Triple<i64>> runs = all_gather(team, mine.data(), mine.size()).to_vector();
  std::sort(runs.begin(), runs.end(),
            [](const auto& a, const auto& b) { return std::tie(a.x, a.y) < std::tie(b.x, b.y); });
  std::vector<i64> first_numbers;
  i64 next = 0;
  for (const auto& [key, shard, count] : runs) {
    if (shard == team.rank()) first_numbers.push_back(next);
    next += count;
  }
  return first_numbers;
}

// Returns each vertex's number, and leaves `vertices` in that order.
Buffer<u64> order_by_degree(Communicator& team, Vertices& vertices, i64 edges) {
  Device& device = team.device();
  const i64 count = vertices.labels.size();
  Buffer<u64>& keys = vertices.degrees;
  for_each(device, count, SubtractFrom{static_cast<u64>(edges), keys.data()});
  Buffer<u32> order = sequence<u32>(device, count);
  sort_buffers(keys, order, bits_below(edges + 1));
  const Buffer<i64> starts = select_indices(device, count, StartsRun<u64>{keys.data()});
  const auto first_numbers = Buffer<i64>::copy_of(device, first_numbers_of_runs(team, keys, starts));

  const Buffer<u64> sorted_numbers(device, count);
  Buffer<u64> numbers(device, count);
  for_each(device, count,
           NumberWithinRun{starts.data(), first_numbers.data(), first_numbers.size(), order.data(),
                           sorted_numbers.data(), numbers.data()});
  for_each(device, count, SubtractFrom{static_cast<u64>(edges), keys.data()});
  vertices.labels = gather_rows(device, vertices.labels.data(), order.data(), count);
  if (team.size() == 1) return numbers;

  const i64 total = team.sum(count);
  const AllToAll by_number(
      team, find_boundaries(device, sorted_numbers.data(), count, even_splitters(total, team.size())));
  const Buffer<u64> places = by_number.send(sorted_numbers.data());
  for (Buffer<u64>* column : {&vertices.labels, &vertices.degrees}) {
    const Buffer<u64> arrived = by_number.send(column->data());
    *column = Buffer<u64>(device, places.size());
    scatter(arrived, places.data(), column->data(), even_share(total, team.rank(), team.size()).begin);
  }
  return numbers;
}

// Cuts the rows so that shards get equally many edges, and moves the labels to their rows' owners.
void deal_rows(Communicator& team, Vertices vertices, Numbering& numbering) {
  const i64 count = vertices.labels.size();
  if (team.size() == 1) {
    numbering.shard_rows = {0, count};
    numbering.labels = std::move(vertices.labels);
    return;
  }
  Device& device = team.device();
  const Buffer<i64> offsets(device, count + 1);
  device.copy_in(offsets.data(), vertices.degrees.data(), device.location(), vertices.degrees.bytes());
  device.zero(offsets.data() + count, sizeof(i64));
  exclusive_scan(device, offsets.data(), count + 1);
  const std::vector<i64> first_edges = team.offsets(offsets.read(count));
  shift(device, offsets.data(), count, first_edges[team.rank()], offsets.data());
  numbering.shard_rows = balance_rows(team, offsets.data(), count, first_edges.back(), team.size());

  const i64 first = team.offsets(count)[team.rank()];
  std::vector<i64> boundaries = numbering.shard_rows;
  for (i64& boundary : boundaries) boundary = std::clamp<i64>(boundary - first, 0, count);
  numbering.labels = AllToAll(team, boundaries).send(vertices.labels.data());
}

// The number of each owned vertex, which then goes to its row's owner.
Buffer<u64> number_owned(Communicator& team, Vertices vertices, i64 my_edges, bool by_degree,
                         Numbering& numbering) {
  const i64 count = vertices.labels.size();
  Buffer<u64> numbers = by_degree ? order_by_degree(team, vertices, team.sum(my_edges))
                                  : sequence<u64>(team.device(), count, team.offsets(count)[team.rank()]);
  deal_rows(team, std::move(vertices), numbering);
  return numbers;
}

struct RowDegree {
  const i64* offsets;
  u64* degrees;

  SW_HD void operator()(i64 row) const { degrees[row] = offsets[row + 1] - offsets[row]; }
};

// The rows take the first slots, and the halo those after.
struct BackToSlots {
  int column_bits;
  u32 rows;
  const u32* column_slots;
  u64* words;

  SW_HD void operator()(i64 edge) const {
    words[edge] = join_slots(static_cast<u32>(words[edge] >> column_bits), rows + column_slots[edge]);
  }
};

}  // namespace

std::vector<i64> balance_rows(Communicator& team, const i64* offsets, i64 rows, i64 edges, int parts) {
  const std::vector<i64> rows_before = team.gather_all(find_boundaries(
      team.device(), reinterpret_cast<const u64*>(offsets), rows, even_splitters(edges, parts)));
  std::vector<i64> starts(parts + 1);
  for (std::size_t index = 0; index < rows_before.size(); ++index)
    starts[index % starts.size()] += rows_before[index];
  return starts;
}

Numbering number_vertices(Communicator& team, const Edges& edges, Buffer<u64> ids, bool by_degree) {
  team.report("numbering vertices", 0);
  const Rendezvous owners = Rendezvous::of_labels(team, ids);
  Vertices vertices{std::move(ids), {}};
  if (by_degree || team.size() > 1) {
    vertices.degrees = Buffer<u64>::zeroed(team.device(), vertices.labels.size());
    owners.push<Combine::add>(count_degrees(edges, owners.slots()).data(), vertices.degrees.data());
  }
  Numbering numbering;
  const Buffer<u64> numbers =
      number_owned(team, std::move(vertices), edges.words.size(), by_degree, numbering);
  numbering.numbers = owners.pull(numbers.data());
  return numbering;
}

Numbering renumber_rows(Communicator& team, Rows& rows, bool by_degree) {
  team.report("numbering vertices", 0);
  Device& device = team.device();
  Buffer<u64>& words = rows.edges.words;
  const i64 count = rows.labels.size();
  Buffer<u64> degrees(device, count);
  for_each(device, count, RowDegree{find_offsets(rows).data(), degrees.data()});
  const Halo columns = Halo::of(
      team, {words.data(), nullptr, false, words.size(), 0, column_mask(rows.column_bits)}, rows.shard_rows);
  check_slot_count(count + columns.owners.slots(), "vertices");
  for_each(device, words.size(),
           BackToSlots{rows.column_bits, static_cast<u32>(count), columns.slots.data(), words.data()});

  Numbering numbering;
  const Buffer<u64> of_rows =
      number_owned(team, {std::move(rows.labels), std::move(degrees)}, words.size(), by_degree, numbering);
  const Buffer<u64> of_columns = columns.owners.pull(of_rows.data());
  numbering.numbers = Buffer<u64>(device, count + of_columns.size());
  device.copy_in(numbering.numbers.data(), of_rows.data(), device.location(), of_rows.bytes());
  device.copy_in(numbering.numbers.data() + count, of_columns.data(), device.location(), of_columns.bytes());
  return numbering;
}

}  // namespace shardwork::graph
