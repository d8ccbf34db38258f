#include "graph/build/rows.hpp"

#include "device/message.hpp"
#include "graph/build/rendezvous.hpp"
#include "team/exchange/route.hpp"
#include "team/tables/runs.hpp"

namespace shardwork::graph {
namespace {

template <class Number>
struct MakeKey {
  const Number* numbers;
  const u64* shard_rows;
  int shards;
  int column_bits;
  u64* words;
  u32* owners;  // null with one shard

  SW_HD void operator()(i64 edge) const {
#ifdef __CUDA_ARCH__
    const u64 word = __ldcs(words + edge);  // streamed, to leave the cache to the numbers
#else
    const u64 word = words[edge];
#endif
    u64 row = numbers[source_slot(word)];
    const u64 column = numbers[target_slot(word)];
    if (owners != nullptr) {
      owners[edge] = owner_of(row, shard_rows + 1, shards);
      row -= shard_rows[owners[edge]];
    }
    words[edge] = row << column_bits | column;
  }
};

// Returns each edge's owner.
Buffer<u32> make_keys(Communicator& team, const Rows& rows, Buffer<u64> numbers) {
  Device& device = team.device();
  const Buffer<u64>& words = rows.edges.words;
  const auto shard_rows = Buffer<i64>::copy_of(device, rows.shard_rows).as<u64>();
  Buffer<u32> owners(device, team.size() > 1 ? words.size() : 0);
  if (rows.column_bits > 32) {
    for_each(device, words.size(),
             MakeKey<u64>{numbers.data(), shard_rows.data(), team.size(), rows.column_bits, words.data(),
                          owners.data()});
    return owners;
  }
  const Buffer<u32> narrow = converted<u32>(numbers);
  numbers = {};
  for_each(device, words.size(),
           MakeKey<u32>{narrow.data(), shard_rows.data(), team.size(), rows.column_bits, words.data(),
                        owners.data()});
  return owners;
}

void send_to_owners(Communicator& team, Edges& edges, Buffer<u32> owners) {
  const Route route(team, owners.data(), owners.size(), bounded_splitters(team.size(), team.size()));
  owners = {};
  edges.words = route.send(edges.words.data());
  if (edges.layout.width() > 0) edges.payload = route.send(edges.payload.data(), edges.layout.width());
}

}  // namespace

Rows sort_into_rows(Communicator& team, Edges edges, Numbering numbering) {
  team.report("sorting edges", 0);
  const i64 vertices = numbering.shard_rows.back();
  Rows rows{std::move(numbering.shard_rows), std::move(numbering.labels), bits_below(vertices),
            std::move(edges)};
  check_slot_count(rows.labels.size(), "rows");
  const int bits = bits_below(rows.labels.size()) + rows.column_bits;
  if (bits > 64) {
    throw InputError(message("a shard cannot sort ", rows.labels.size(), " rows of a graph with ", vertices,
                             " vertices: use more shards"));
  }
  Buffer<u32> owners = make_keys(team, rows, std::move(numbering.numbers));
  if (team.size() > 1) send_to_owners(team, rows.edges, std::move(owners));
  sort_records(rows.edges.words, rows.edges.payload, bits);
  return rows;
}

Buffer<i64> find_offsets(const Rows& rows) {
  const Buffer<u64>& keys = rows.edges.words;
  Buffer<i64> offsets(keys.device(), rows.labels.size() + 1);
  for_each(keys.device(), offsets.size(),
           FindRowStart{keys.data(), keys.size(), rows.column_bits, 0, 0, offsets.data()});
  return offsets;
}

}  // namespace shardwork::graph
