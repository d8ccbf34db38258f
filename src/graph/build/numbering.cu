// Two sweeps over ascending ranges of labels. The first counts the vertices of each degree, which places all
// of them, and the second hands out the numbers. The counts are few: E edges allow only sqrt(2 E) distinct
// degrees. In an order by id, all vertices count as having one degree.
#include "graph/build/numbering.hpp"

#include <algorithm>

#include "team/exchange/rendezvous.hpp"

namespace shardwork::graph {
namespace {

/// The vertices of one degree.
struct Group {
  i64 key;  ///< ascends as the degree descends
  i64 count;
};

struct DegreeToKey {
  u64 edges;
  u64* values;

  SW_HD void operator()(i64 index) const { values[index] = edges - values[index]; }
};

struct DescribeGroup {
  const u64* keys;
  const i64* starts;
  Group* groups;

  SW_HD void operator()(i64 group) const {
    groups[group] = {static_cast<i64>(keys[starts[group]]), starts[group + 1] - starts[group]};
  }
};

struct NumberWithinGroup {
  const i64* starts;
  const i64* first_numbers;
  i64 groups;
  const u32* order;
  u64* sorted_numbers;
  u64* numbers;

  SW_HD void operator()(i64 index) const {
    const i64 group = lower_bound(starts, {0, groups}, index + 1) - 1;
    numbers[order[index]] = sorted_numbers[index] = first_numbers[group] + index - starts[group];
  }
};

struct PlaceLabel {
  const u64* numbers;
  const u64* sortable_labels;
  i64 first_row;
  i64* labels;

  SW_HD void operator()(i64 index) const {
    labels[numbers[index] - first_row] = static_cast<i64>(sortable(sortable_labels[index]));
  }
};

/// The vertices that a shard owns in one round.
struct Owned {
  Rendezvous slots;
  Buffer<u64> labels;     ///< sortable(), ascending
  Buffer<u64> degrees{};  ///< only in an order by id, and then only with several shards
  // Only in an order by degree:
  Buffer<u32> order{};
  Buffer<i64> group_starts{};
  /// Equally many for each shard, in shard order, which is label order. Some may be empty.
  std::vector<Group> all_groups{};
};

// If a shard owns all vertices at once, their order is their numbering, and they need count as one group
// only.
std::vector<Group> group_by_degree(Device& device, Owned& owned, i64 edges, bool owns_all) {
  Buffer<u64> keys = std::move(owned.degrees);
  for_each(device, keys.size(), DegreeToKey{static_cast<u64>(edges), keys.data()});
  owned.order = sort_with_order(keys, bits_below(edges + 1));
  if (owns_all) {
    owned.group_starts = sequence<i64>(device, 2, 0, keys.size());
    return {{0, keys.size()}};
  }
  owned.group_starts = select_indices(device, keys.size(), StartsRun<u64>{keys.data()});
  const Buffer<Group> groups(device, owned.group_starts.size() - 1);
  for_each(device, groups.size(), DescribeGroup{keys.data(), owned.group_starts.data(), groups.data()});
  return groups.to_vector();
}

Owned meet_owners(Communicator& team, const SlottedEdges& slotted, Records records, i64 edges,
                  bool by_degree) {
  Owned owned{Rendezvous::by_key(team, records.keys, slotted.id_bits, slotted.ids.is_resident()), {}};
  owned.labels = std::move(records.keys);
  if (slotted.has_degrees) {
    owned.degrees = Buffer<u64>::zeroed(team.device(), owned.labels.size());
    owned.slots.push(records.payload.data(), owned.degrees.data(), AtomicAdd{});
  }
  records.payload = {};
  std::vector<Group> groups{{0, owned.labels.size()}};
  if (by_degree)
    groups = group_by_degree(team.device(), owned, edges, team.size() == 1 && slotted.ids.is_resident());
  groups.resize(team.max(groups.size()));
  owned.all_groups = team.gather_all(groups);
  return owned;
}

// Keeps one total for each key, ascending.
void add_groups(const std::vector<Group>& groups, std::vector<Group>& totals) {
  std::vector<Group> all = std::exchange(totals, {});
  all.insert(all.end(), groups.begin(), groups.end());
  std::ranges::sort(all, {}, &Group::key);
  for (const Group& group : all) {
    if (totals.empty() || totals.back().key != group.key) totals.push_back({group.key, 0});
    totals.back().count += group.count;
  }
}

// In an order by id, a round's vertices are the rows that follow `edges_before` edges.
void cut_round(Communicator& team, const Buffer<u64>& degrees, i64 edges, i64& edges_before,
               std::vector<i64>& shard_rows) {
  Device& device = team.device();
  const i64 count = degrees.size();
  const auto offsets = Buffer<i64>::zeroed(device, count + 1);
  shift(device, degrees.data(), count, 0, offsets.data());
  exclusive_scan(device, offsets.data(), count + 1);
  const std::vector<i64> first_edges = team.offsets(offsets.read(count));
  shift(device, offsets.data(), count, edges_before + first_edges[team.rank()], offsets.data());
  edges_before += first_edges.back();
  const std::vector<i64> rows_before = balance_rows(team, offsets.data(), count, edges, team.size());
  for (int shard = 1; shard < team.size(); ++shard) shard_rows[shard] += rows_before[shard];
}

// In an order by degree, the totals say where every row starts.
void cut_groups(const std::vector<Group>& totals, i64 edges, std::vector<i64>& shard_rows) {
  const Splitters splitters = even_splitters(edges, static_cast<int>(shard_rows.size()) - 1);
  i64 edges_before = 0;
  for (const auto& [key, count] : totals) {
    const i64 degree = edges - key;
    for (std::size_t cut = 0; cut < splitters.size(); ++cut) {
      const i64 missing = static_cast<i64>(splitters[cut]) - edges_before;
      if (missing > 0 && degree > 0) shard_rows[cut + 1] += lesser(count, divide_up(missing, degree));
    }
    edges_before += degree * count;
  }
}

// Cuts [0, count) into as many pieces as every other shard does. All shards' pieces together fit a round.
std::vector<Range> pieces_to_send(Communicator& team, const Plan& plan, i64 count) {
  std::vector<Range> pieces = pieces_of({0, count}, greater<i64>(1, plan.ids / team.size()));
  pieces.resize(team.max(pieces.size()));
  return pieces;
}

// The numbers ascend.
void send_labels(Communicator& team, const Plan& plan, const Buffer<u64>& numbers, const Buffer<u64>& labels,
                 Numbering& numbering) {
  Device& device = team.device();
  const auto place = [&](const Buffer<u64>& own_numbers, const Buffer<u64>& own_labels) {
    for_each(device, own_numbers.size(),
             PlaceLabel{own_numbers.data(), own_labels.data(), numbering.shard_rows[team.rank()],
                        numbering.labels.data()});
  };
  if (team.size() == 1) return place(numbers, labels);
  for (const Range piece : pieces_to_send(team, plan, numbers.size())) {
    const AllToAll to_rows(team, find_boundaries(device, numbers.data() + piece.begin, piece.size(),
                                                 row_splitters(numbering.shard_rows)));
    const Buffer<u64> arrived = to_rows.send(numbers.data() + piece.begin);
    place(arrived, to_rows.send(labels.data() + piece.begin));
  }
}

// The first number of each of this shard's groups. A count in `next` is the next number for its key.
std::vector<i64> take_numbers(const Communicator& team, const Owned& owned, std::vector<Group>& next) {
  const Range mine = even_share(std::ssize(owned.all_groups), team.rank(), team.size());
  std::vector<i64> first_numbers;
  for (i64 index = 0; const auto& [key, count] : owned.all_groups) {
    i64& number = std::ranges::lower_bound(next, key, {}, &Group::key)->count;
    if (mine.contains(index++)) first_numbers.push_back(number);
    number += count;
  }
  return first_numbers;
}

// Returns each slot's vertex.
Buffer<u64> number_round(Communicator& team, const Plan& plan, Owned owned,
                         const std::vector<i64>& first_numbers, bool by_degree, Numbering& numbering) {
  Device& device = team.device();
  const i64 count = owned.labels.size();
  if (!by_degree) {
    const Buffer<u64> numbers = sequence<u64>(device, count, first_numbers.front());
    send_labels(team, plan, numbers, owned.labels, numbering);
    return owned.slots.pull(numbers.data());
  }
  const Buffer<u64> numbers(device, count);
  Buffer<u64> sorted_numbers(device, count);
  for_each(device, count,
           NumberWithinGroup{owned.group_starts.data(), Buffer<i64>::copy_of(device, first_numbers).data(),
                             owned.group_starts.size() - 1, owned.order.data(), sorted_numbers.data(),
                             numbers.data()});
  owned.labels = gather_rows(device, owned.labels.data(), owned.order.data(), count);
  send_labels(team, plan, sorted_numbers, owned.labels, numbering);
  sorted_numbers = {};
  owned.labels = {};
  return owned.slots.pull(numbers.data());
}

}  // namespace

Numbering number_vertices(Communicator& team, const Plan& plan, SlottedEdges& slotted, bool by_degree) {
  const i64 edges = team.sum(slotted.degree_sum);
  Numbering numbering{std::vector<i64>(team.size() + 1), {}};
  std::vector<i64>& shard_rows = numbering.shard_rows;
  std::vector<Group> totals;
  std::optional<Owned> only_round;
  i64 edges_before = 0;
  slotted.ids.for_rounds(team, plan.ids, [&](Records& records) {
    team.report("counting vertices", 0);
    Owned owned = meet_owners(team, slotted, std::move(records), edges, by_degree);
    records = {};
    add_groups(owned.all_groups, totals);
    if (!by_degree && team.size() > 1) cut_round(team, owned.degrees, edges, edges_before, shard_rows);
    owned.degrees = {};
    if (slotted.ids.is_resident()) only_round.emplace(std::move(owned));
  });
  if (by_degree) cut_groups(totals, edges, shard_rows);
  for (Group& total : totals) shard_rows.back() += std::exchange(total.count, shard_rows.back());

  const i64 own_rows = shard_rows[team.rank() + 1] - shard_rows[team.rank()];
  if (team.max(own_rows) > plan.ids) put_results_on_host(team.device());
  numbering.labels = Buffer<i64>::result(team.device(), own_rows);
  slotted.ids.for_rounds(team, plan.ids, [&](Records& records) {
    team.report("numbering vertices", 0);
    Owned owned = only_round ? std::move(*only_round)
                             : meet_owners(team, slotted, std::move(records), edges, by_degree);
    const std::vector<i64> first_numbers = take_numbers(team, owned, totals);
    records = {{}, number_round(team, plan, std::move(owned), first_numbers, by_degree, numbering)};
  });
  return numbering;
}

void restore_labels(Communicator& team, const Plan& plan, Numbering earlier, Buffer<i64>& labels) {
  Device& device = team.device();
  for (const Range piece : pieces_to_send(team, plan, labels.size())) {
    team.report("numbering vertices", 0);
    i64* some = labels.data() + piece.begin;
    Buffer<u64> vertices(device, piece.size());
    shift(device, some, piece.size(), 0, vertices.data());
    const Rendezvous owners = Rendezvous::by_row(team, std::move(vertices), earlier.shard_rows);
    shift(device, owners.pull(earlier.labels.data()).data(), piece.size(), 0, some);
  }
}

}  // namespace shardwork::graph
