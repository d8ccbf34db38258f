// Numbers vertices that do not fit the device, in two sweeps over their ids. The first counts the vertices of
// each degree, which places every one of them; E edges allow only sqrt(2 E) distinct degrees.
#include <map>

#include "graph/build/passes.hpp"
#include "graph/build/rendezvous.hpp"

namespace shardwork::graph {
namespace {

// Without an order by degree all vertices count as having the same.
struct RankByDegree {
  const i64* starts;
  const WordPair* payload;
  bool by_degree;
  u64* ranks;

  SW_HD void operator()(i64 vertex) const {
    u64 degree = 0;
    for (i64 record = starts[vertex]; by_degree && record < starts[vertex + 1]; ++record)
      degree += payload[record].first;
    ranks[vertex] = column_mask(slot_bits) - degree;
  }
};

/// The distinct ids of a chunk, grouped by descending degree.
struct Groups {
  Buffer<i64> id_starts;
  Buffer<u32> order;
  Buffer<i64> starts;
  std::vector<u64> ranks;
  std::vector<i64> sizes;
};

Groups group(const Records& chunk, bool by_degree) {
  Device& device = chunk.keys.device();
  Groups groups;
  groups.id_starts = select_indices(device, chunk.keys.size(), StartsRun<u64>{chunk.keys.data()});
  const i64 count = groups.id_starts.size() - 1;
  Buffer<u64> ranks(device, count);
  for_each(device, count,
           RankByDegree{groups.id_starts.data(), reinterpret_cast<const WordPair*>(chunk.payload.data()),
                        by_degree, ranks.data()});
  groups.order = sequence<u32>(device, count);
  if (by_degree) sort_buffers(ranks, groups.order, slot_bits);
  groups.starts = select_indices(device, count, StartsRun<u64>{ranks.data()});
  groups.ranks =
      gather_rows(device, ranks.data(), groups.starts.data(), groups.starts.size() - 1).to_vector();
  const std::vector<i64> starts = groups.starts.to_vector();
  for (std::size_t each = 0; each + 1 < starts.size(); ++each)
    groups.sizes.push_back(starts[each + 1] - starts[each]);
  return groups;
}

struct NumberVertex {
  const i64* group_starts;
  const i64* first_numbers;
  i64 groups;
  const u32* order;
  const i64* id_starts;
  const WordPair* payload;
  u64* numbers;
  u64* slots;
  u64* slot_numbers;

  SW_HD void operator()(i64 index) const {
    const i64 group = lower_bound(group_starts, {0, groups}, index + 1) - 1;
    const u64 number = first_numbers[group] + index - group_starts[group];
    const u32 vertex = order[index];
    numbers[vertex] = number;
    for (i64 record = id_starts[vertex]; record < id_starts[vertex + 1]; ++record) {
      slots[record] = payload[record].second;
      slot_numbers[record] = number;
    }
  }
};

/// Turns this shard's count for each rank into its first number there. Returns the count of all vertices.
i64 place_ranks(Communicator& team, std::map<u64, i64>& counts) {
  std::vector<Triple<i64>> mine;
  mine.reserve(counts.size());
  for (const auto& [rank, count] : counts) mine.push_back({static_cast<i64>(rank), team.rank(), count});
  mine.resize(team.max(mine.size()), {0, -1, 0});
  std::vector<Triple<i64>> all = team.gather_all(mine);
  std::sort(all.begin(), all.end(),
            [](const auto& a, const auto& b) { return std::pair(a.x, a.y) < std::pair(b.x, b.y); });
  i64 next = 0;
  for (const auto& [rank, shard, count] : all) {
    if (shard == team.rank()) counts[rank] = next;
    next += count;
  }
  return next;
}

}  // namespace

SpilledNumbering number_spilled(Communicator& team, const Runs& ids, i64 most, bool by_degree,
                                const Spill* labels) {
  Device& device = team.device();
  std::map<u64, i64> next_numbers;
  ids.for_chunks(most, 0, [&](const Records& chunk) {
    team.report("counting vertices", 0);
    const Groups groups = group(chunk, by_degree);
    for (std::size_t each = 0; each < groups.ranks.size(); ++each)
      next_numbers[groups.ranks[each]] += groups.sizes[each];
  });
  const i64 vertices = place_ranks(team, next_numbers);

  SpilledNumbering numbering{vertices, {device, 1, bits_below(vertices)}, {device, 1, 64}};
  Range done;
  ids.for_chunks(most, 0, [&](Records chunk) {
    team.report("numbering vertices", 0);
    const Groups groups = group(chunk, by_degree);
    std::vector<i64> firsts(groups.ranks.size());
    for (std::size_t each = 0; each < firsts.size(); ++each) {
      i64& next = next_numbers[groups.ranks[each]];
      firsts[each] = std::exchange(next, next + groups.sizes[each]);
    }
    done = {done.end, done.end + groups.order.size()};
    Records by_vertex{{device, done.size()},
                      labels != nullptr
                          ? labels->items<u64>(done)
                          : gather_rows(device, chunk.keys.data(), groups.id_starts.data(), done.size())};
    Records by_slot{std::move(chunk.keys), {device, chunk.payload.size() / 2}};
    for_each(device, done.size(),
             NumberVertex{groups.starts.data(), Buffer<i64>::copy_of(device, firsts).data(),
                          std::ssize(firsts), groups.order.data(), groups.id_starts.data(),
                          reinterpret_cast<const WordPair*>(chunk.payload.data()), by_vertex.keys.data(),
                          by_slot.keys.data(), by_slot.payload.data()});
    chunk = {};
    numbering.labels.add(std::move(by_vertex));
    numbering.numbers.add(std::move(by_slot));
  });
  return numbering;
}

}  // namespace shardwork::graph
