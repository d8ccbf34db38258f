#include "device/algorithms/scatter_add.hpp"
#include "device/message.hpp"
#include "graph/build/passes.hpp"
#include "graph/build/rendezvous.hpp"

namespace shardwork::graph {
namespace {

struct DescribeSlot {
  u64 first_slot;
  const u64* degrees;
  u64* ids;
  WordPair* payload;

  SW_HD void operator()(i64 slot) const {
    ids[slot] = sortable(ids[slot]);
    payload[slot] = {degrees[slot], first_slot + slot};
  }
};

struct KeyFromSlots {
  const u64* numbers;
  int column_bits;
  u64* words;

  SW_HD void operator()(i64 edge) const {
    words[edge] = numbers[source_slot(words[edge])] << column_bits | numbers[target_slot(words[edge])];
  }
};

}  // namespace

Room room_for(Communicator& team, i64 id_count, Payload layout) {
  constexpr i64 fixed = 128 << 10;
  const i64 budget = team.least_budget();
  // With less there would be over a thousand runs, and the time grows with their square.
  require_budget((2 * fixed) + (team.max(id_count) / 6), budget);
  const i64 spare = budget - fixed;
  return {lesser(spare / 128, i64{1} << 30), spare / (Runs::bytes_to_sort(layout.width()) + 40)};
}

Epochs::Epochs(Communicator& team, Room room, Payload layout)
    : team_(team),
      room_(room),
      layout_(layout),
      words_(team.device()),
      payload_(team.device()),
      ids_(team.device(), 2, 64) {}

IdTable& Epochs::table_with_room(i64 ids) {
  if (table_ && table_->size() + ids > room_.ids) close();
  if (table_) return *table_;
  degrees_ = Buffer<u64>::zeroed(team_.device(), room_.ids);
  return table_.emplace(IdTable::of_fixed_size(team_.device(), room_.ids));
}

Buffer<u64> Epochs::slots_of(const IdBatch& ends) {
  IdTable& table = table_with_room(ends.count);
  Buffer<u64> words(team_.device(), ends.count / 2);
  table.add(ends, reinterpret_cast<u32*>(words.data()));
  return words;
}

void Epochs::keep(const Edges& edges) {
  scatter_add(team_.device(), edges.words.size(), CountSource<u64>{edges.words.data()}, degrees_.data());
  words_.append(edges.words);
  payload_.append(edges.payload);
}

void Epochs::add_vertices(IdBatch ids) {
  for (i64 left = ids.count; left > 0; left -= ids.count) {
    ids.count = lesser(left, 2 * batch_edges());
    table_with_room(ids.count).add(ids, nullptr);
    ids.start += ids.count;
    if (ids.first != nullptr) ids.first = static_cast<const i64*>(ids.first) + ids.count;
  }
}

std::pair<i64, i64> Epochs::close() {
  if (!table_) return extremes_;
  Records records{table_->take_ids(), {}};
  table_.reset();
  const i64 count = records.keys.size();
  records.payload = Buffer<u64>(team_.device(), 2 * count);
  for_each(team_.device(), count,
           DescribeSlot{(static_cast<u64>(team_.rank()) << slot_bits) + slot_starts_.back(), degrees_.data(),
                        records.keys.data(), reinterpret_cast<WordPair*>(records.payload.data())});
  degrees_ = {};
  sort_records(records.keys, records.payload, 64);
  if (count > 0) {
    extremes_ = {lesser(extremes_.first, static_cast<i64>(sortable(records.keys.read(0)))),
                 greater(extremes_.second, static_cast<i64>(sortable(records.keys.read(count - 1))))};
  }
  ids_.add_sorted(records);
  slot_starts_.push_back(slot_starts_.back() + count);
  edge_starts_.push_back(words_.size() / 8);
  return extremes_;
}

Epochs::Sorted Epochs::sort(bool by_degree, const std::optional<Relabelling>& relabelling) && {
  close();
  Device& device = team_.device();
  Splitters by_label = relabelling ? row_splitters(relabelling->shard_rows) : ids_.balance(team_);
  for (u64& splitter : by_label) splitter = relabelling ? sortable(splitter) : splitter;
  SpilledNumbering numbering = number_spilled(team_, std::move(ids_).dealt(team_, by_label), room_.ids,
                                              by_degree, relabelling ? relabelling->labels : nullptr);
  const int column_bits = bits_below(numbering.vertices);
  if (column_bits > 32)
    throw BudgetError(
        "a graph of over 2^32 vertices cannot be built in passes: it needs more shards or memory");

  Splitters by_slot;
  for (u64 shard = 1; shard < static_cast<u64>(team_.size()); ++shard) by_slot.push_back(shard << slot_bits);
  Spill numbers(device);
  std::move(numbering.numbers).dealt(team_, by_slot).for_chunks(room_.ids, 0, [&](const Records& chunk) {
    numbers.append(chunk.payload);
  });

  const int width = layout_.width();
  Runs keys(device, width, 2 * column_bits);
  for (std::size_t epoch = 0; epoch + 1 < slot_starts_.size(); ++epoch) {
    const Buffer<u64> of_slots = numbers.items<u64>({slot_starts_[epoch], slot_starts_[epoch + 1]});
    for (const Range edges : pieces_of({edge_starts_[epoch], edge_starts_[epoch + 1]}, room_.edges)) {
      team_.report("sorting edges",
                   static_cast<double>(edges.begin) / static_cast<double>(edge_starts_.back()));
      Records run{words_.items<u64>(edges), payload_.items<u64>({edges.begin * width, edges.end * width})};
      for_each(device, edges.size(), KeyFromSlots{of_slots.data(), column_bits, run.keys.data()});
      words_.forget_before(8 * edges.end);
      payload_.forget_before(8 * edges.end * width);
      keys.add(std::move(run));
    }
  }

  std::vector<i64> shard_rows{0};
  Splitters by_row = keys.balance(team_);
  for (u64& splitter : by_row) {
    shard_rows.push_back(static_cast<i64>(splitter >> column_bits));
    splitter &= ~column_mask(column_bits);
  }
  shard_rows.push_back(numbering.vertices);
  return {shard_rows, column_bits, std::move(numbering.labels).dealt(team_, row_splitters(shard_rows)),
          std::move(keys).dealt(team_, by_row)};
}

}  // namespace shardwork::graph
