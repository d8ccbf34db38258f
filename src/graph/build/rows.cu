#include "graph/build/rows.hpp"

#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "team/exchange/splitters.hpp"
#include "team/tables/deal.hpp"

namespace shardwork::graph {
namespace {

template <class Number>
struct MakeKey {
  WordLayout layout;
  const Number* numbers;
  const u64* shard_rows;
  int shards;
  int column_bits;
  u64* words;
  u32* owners;  // null with one shard

  SW_HD void operator()(i64 edge) const {
    const u64 word = read_once(words + edge);
    u64 row = numbers[layout.source_of(word)];
    const u64 column = numbers[layout.target_of(word)];
    if (owners != nullptr) {
      owners[edge] = owner_of(row, shard_rows + 1, shards);
      row -= shard_rows[owners[edge]];
    }
    words[edge] = row << column_bits | column;
  }
};

// The vertex of each slot of an epoch. They are narrow where they can be: twice as many stay in cache.
class SlotVertices {
 public:
  SlotVertices() = default;
  SlotVertices(Buffer<u64> vertices, int bits) {
    if (bits <= 32) {
      narrow_ = converted<u32>(vertices);
    } else {
      wide_ = std::move(vertices);
    }
  }

  /// Turns pairs of slots into keys, and returns each edge's owner.
  Buffer<u32> make_keys(Communicator& team, const Rows& rows, const Buffer<u64>& words,
                        WordLayout layout) const {
    Device& device = team.device();
    const bool has_owners = team.size() > 1;
    const auto starts =
        has_owners ? Buffer<i64>::copy_of(device, rows.numbering.shard_rows).as<u64>() : Buffer<u64>();
    Buffer<u32> owners(device, has_owners ? words.size() : 0);
    const int bits = rows.layout.column_bits;
    if (wide_.size() > 0) {
      for_each(
          device, words.size(),
          MakeKey<u64>{layout, wide_.data(), starts.data(), team.size(), bits, words.data(), owners.data()});
    } else {
      for_each(device, words.size(),
               MakeKey<u32>{layout, narrow_.data(), starts.data(), team.size(), bits, words.data(),
                            owners.data()});
    }
    return owners;
  }

 private:
  Buffer<u32> narrow_;
  Buffer<u64> wide_;
};

}  // namespace

KeyLayout KeyLayout::of(const Communicator& team, const std::vector<i64>& shard_rows) {
  const Range rows{shard_rows[team.rank()], shard_rows[team.rank() + 1]};
  check_slot_count(rows.size(), "rows");
  const int column_bits = bits_below(shard_rows.back());
  const int bits = bits_below(rows.size()) + column_bits;
  if (bits > 64) {
    throw InputError(message("a shard cannot sort ", rows.size(), " rows of a graph with ", shard_rows.back(),
                             " vertices: use more shards"));
  }
  return {rows.begin, column_bits, bits};
}

Rows sort_into_rows(Communicator& team, const Plan& plan, SlottedEdges slotted, Numbering numbering,
                    Payload payload, const StoreEdges& store) {
  const KeyLayout layout = KeyLayout::of(team, numbering.shard_rows);
  Rows rows{std::move(numbering), layout, {team.device(), payload.width(), layout.bits}};
  i64 own_batches = 0;
  for (const Epoch& epoch : slotted.epochs) own_batches += divide_up(epoch.edges.size(), slotted.batch_edges);
  const i64 batches = greater<i64>(1, team.max(own_batches));

  i64 dealt = 0;
  const auto deal = [&](EdgeRecords edges, Buffer<u32> owners) {
    team.report("sorting edges", static_cast<double>(dealt++) / static_cast<double>(batches));
    deal_records(team, std::move(edges), std::move(owners), plan.edges, batches == 1, rows.edges);
  };
  for (const Epoch& epoch : slotted.epochs) {
    if (epoch.edges.size() == 0) continue;
    SlotVertices vertices;
    if (Buffer<u64> of_slots = slotted.take_vertices(epoch); !slotted.words_are_keys)
      vertices = {std::move(of_slots), layout.column_bits};
    for (const Range batch : pieces_of(epoch.edges, slotted.batch_edges)) {
      EdgeRecords edges = store(batch, slotted.words.take(batch), slotted.word_layout);
      Buffer<u32> owners;
      if (!slotted.words_are_keys) owners = vertices.make_keys(team, rows, edges.keys, slotted.word_layout);
      if (batch.end == epoch.edges.end) vertices = {};
      deal(std::move(edges), std::move(owners));
    }
  }
  while (dealt < batches) deal({}, {});
  return rows;
}

}  // namespace shardwork::graph
