#include "graph/graph_part.hpp"

#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "team/exchange/all_reduce.hpp"
#include "team/exchange/splitters.hpp"
#include "team/shard_input.hpp"

namespace shardwork::graph {
namespace {

struct MatchLabel {
  const i64* labels;
  i64 first_row;
  const i64* wanted;
  i64 count;
  i64* found;  // the vertex plus one, or 0

  SW_HD void operator()(i64 row) const {
    const i64 index = lower_bound(wanted, {0, count}, labels[row]);
    if (index < count && wanted[index] == labels[row]) found[index] = first_row + row + 1;
  }
};

template <class Group>
struct OfferLabel {
  const Group* own_groups;
  const i64* labels;
  u64* smallest;

  SW_HD void operator()(i64 row) const { atomic_min(smallest + own_groups[row], sortable(labels[row])); }
};

}  // namespace

// Adding the top bit flips it.
void flip_labels(Device& device, const void* from, i64 count, void* to) {
  shift(device, static_cast<const u64*>(from), count, sortable(0), static_cast<u64*>(to));
}

Dtype id_type(Communicator& team, const Source& ids, const char* name) {
  const SourceFormat format = agree_on_format(team, ids);
  if (format.columns > 1) throw InputError(message(name, " must be one column, not ", format.columns));
  for (const Dtype dtype : {Dtype::uint64, Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
    if (format.holds(dtype))
      throw InputError(message(name, " must be int32 or int64 ids, not ", name_of(dtype)));
  }
  return format.holds_only(Dtype::int32) ? Dtype::int32 : Dtype::int64;
}

void require_scratch(Communicator& team, const GraphPart& part, i64 bytes) {
  bytes += i64{32 + team.size()} << 10;  // CUB's scratch, samples and counters
  i64 held = 0;
  i64 may_be_held = 0;  // since under the budget that is named, the graph may stay on its GPU
  for (const Slice& array : {part.offsets, part.labels, part.neighbors, part.weights, part.positions}) {
    if (array.location.is_cuda()) held += array.bytes();
    if (team.device().is_cuda()) may_be_held += array.bytes();
  }
  // These bounds are generous, and a GPU that is full says so itself.
  const bool is_bounded = team.device().has_explicit_budget() || !team.device().is_cuda();
  if (team.all_budgets_allow(is_bounded ? bytes + held : 0)) return;
  const i64 least = team.max(bytes + may_be_held);
  require_budget(least, team.least_budget());
}

template <class T>
Slice own_rows_of(Device& device, const GraphPart& part, const T* values) {
  auto own = Buffer<i64>::result(device, part.labels.rows);
  shift(device, values + part.first_row(), own.size(), 0, own.data());
  return to_slice(std::move(own), 0);
}

template Slice own_rows_of(Device&, const GraphPart&, const u32*);
template Slice own_rows_of(Device&, const GraphPart&, const u64*);

template <class Group>
Buffer<u64> smallest_labels(Communicator& team, const GraphPart& part, const Group* groups, i64 count) {
  Buffer<u64> smallest = filled<u64>(team.device(), count, UINT64_MAX);
  for_each(team.device(), part.labels.rows,
           OfferLabel<Group>{groups + part.first_row(), part.label_values(), smallest.data()});
  all_reduce(team, smallest.data(), count, Least{});
  return smallest;
}

template Buffer<u64> smallest_labels(Communicator&, const GraphPart&, const u32*, i64);
template Buffer<u64> smallest_labels(Communicator&, const GraphPart&, const u64*, i64);

std::vector<i64> balance_rows(Communicator& team, const i64* offsets, i64 rows, i64 edges, int parts) {
  const std::vector<i64> rows_before = team.gather_all(find_boundaries(
      team.device(), reinterpret_cast<const u64*>(offsets), rows, even_splitters(edges, parts)));
  std::vector<i64> starts(parts + 1);
  for (std::size_t index = 0; index < rows_before.size(); ++index)
    starts[index % starts.size()] += rows_before[index];
  return starts;
}

void check_part_count(i64 parts) {
  constexpr i64 most_parts = i64{1} << 16;
  if (parts < 1 || parts > most_parts)
    throw InputError(message("a graph can be cut into 1 to ", most_parts, " parts, not ", parts));
}

std::vector<i64> find_row_ranges(Communicator& team, const GraphPart& part, int parts) {
  check_part_count(parts);
  if (!team.all_equal(parts)) throw InputError("the ranks asked for different numbers of parts");
  require_scratch(team, part, 16 * i64{parts});
  return balance_rows(team, part.csr().offsets, part.labels.rows, part.info.edges, parts);
}

std::vector<i64> require_vertices(Communicator& team, const GraphPart& part, const std::vector<i64>& labels) {
  const auto wanted = Buffer<i64>::copy_of(team.device(), labels);
  const auto found = Buffer<i64>::zeroed(team.device(), wanted.size());
  for_each(team.device(), part.labels.rows,
           MatchLabel{part.label_values(), part.first_row(), wanted.data(), wanted.size(), found.data()});
  std::vector<i64> vertices(labels.size(), -1);
  for (std::size_t index = 0; const i64 vertex : team.gather_all(found.to_vector()))
    vertices[index++ % labels.size()] += vertex;
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (vertices[index] < 0)
      throw InputError(message("the graph has no vertex with the label ", labels[index]));
  }
  return vertices;
}

}  // namespace shardwork::graph
