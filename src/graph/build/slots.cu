#include "graph/build/slots.hpp"

#include "device/algorithms/add_up.hpp"
#include "device/algorithms/scatter_add.hpp"
#include "graph/build/dense_ids.hpp"
#include "graph/build/rows.hpp"
#include "team/exchange/rendezvous.hpp"

namespace shardwork::graph {
namespace {

struct CountSource {
  const u64* words;
  WordLayout layout;

  SW_HD u32 place(i64 edge) const { return layout.source_of(words[edge]); }
  SW_HD static u32 amount(i64 /*edge*/) { return 1; }
};

// Counts the stored edges that leave one end: the first copy leaves the source, and a mirror the target.
struct CountCopy {
  const u64* words;
  WordLayout layout;
  Shaping shaping;
  int copy;

  SW_HD u32 place(i64 edge) const {
    return copy == 0 ? layout.source_of(words[edge]) : layout.target_of(words[edge]);
  }
  SW_HD u32 amount(i64 edge) const { return copy < shaping.copies(layout.is_loop(words[edge])) ? 1 : 0; }
};

struct AddDegree {
  const u64* before;
  i64 slots_before;
  const u32* counts;
  u64* degrees;

  SW_HD void operator()(i64 slot) const {
    degrees[slot] = (slot < slots_before ? before[slot] : 0) + counts[slot];
  }
};

struct DegreeOf {
  const u64* degrees;

  SW_HD u64 operator()(i64 slot) const { return degrees[slot]; }
};

// Degrees decide an order by degree, and the shards' rows.
bool needs_degrees(const Communicator& team, bool by_degree) { return by_degree || team.size() > 1; }

class SlotWriter {
 public:
  struct Form {
    i64 edges;
    i64 most_ids;  ///< repeats included
    int id_bits;
    Shaping shaping;
    bool by_degree;
  };

  SlotWriter(Communicator& team, const Plan& plan, const Form& form, std::optional<DenseIds> dense = {})
      : team_(team),
        device_(team.device()),
        slot_limit_(plan.ids),
        form_(form),
        ids_to_come_(form.most_ids),
        slotted_(device_, plan.edges / form.shaping.edge_copies, form.id_bits,
                 needs_degrees(team, form.by_degree)),
        dense_(std::move(dense)),
        table_(dense_ ? nullptr : std::make_unique<IdTable>(device_, ids_to_come_, slot_limit_)) {
    if (dense_) slotted_.word_layout = dense_->layout();
  }

  i64 batch_edges() const { return slotted_.batch_edges; }

  /// `for_ends` gives the targets and sources of the next `count` edges in turn.
  void add_edges(i64 count, const std::function<void(const EdgeReader::TakeIds&)>& for_ends) {
    Buffer<u64> words(device_, count);
    i64 filled = 0;
    i64 counted = 0;
    const auto count_until = [&](i64 end) {
      count_degrees(words.data() + counted, end - counted);
      epoch_.edges.end += end - std::exchange(counted, end);
    };
    for_ends([&](const IdBatch& ends) {
      team_.report("reading edges",
                   static_cast<double>(slotted_.words.size() + filled) / static_cast<double>(form_.edges));
      if (dense_) {
        dense_->write_words(ends, words.data() + filled);
      } else {
        add(ends, reinterpret_cast<u32*>(words.data() + filled),
            [&](i64 done) { count_until(filled + (done / 2)); });
      }
      filled += ends.count / 2;
    });
    count_until(count);
    if (count == form_.edges) {
      slotted_.words.hold(std::move(words));
    } else {
      slotted_.words.append(std::move(words));
    }
  }

  void add_vertices(const IdBatch& ids) {
    team_.report("reading vertices", 0);
    if (!dense_) add(ids, nullptr, [](i64 /*done*/) {});
  }

  /// Collective.
  SlottedEdges finish() && {
    end_epoch(team_.max(slotted_.epochs.size()) == 0);
    if (slotted_.epochs.front().edges.size() < form_.edges) slotted_.words.spill();
    return std::move(slotted_);
  }

 private:
  void add(const IdBatch& ids, u32* slots, const std::function<void(i64 done)>& when_full) {
    for (i64 done = 0; (done = table_->add_until_full(ids, done, slots)) < ids.count;) {
      when_full(done);
      end_epoch(false);
      table_ = std::make_unique<IdTable>(device_, ids_to_come_ - done, slot_limit_);
    }
    ids_to_come_ -= ids.count;
  }

  // The counters are narrow, so that twice as many stay in cache.
  void count_degrees(const u64* words, i64 count) {
    if (!slotted_.has_degrees) return;
    for (const Range edges : pieces_of({0, count}, UINT32_MAX)) {
      const auto counts = Buffer<u32>::zeroed(device_, dense_ ? dense_->size() : table_->size());
      if (form_.shaping.changes_edges()) {
        for (int copy = 0; copy < form_.shaping.edge_copies; ++copy)
          scatter_add(device_, edges.size(),
                      CountCopy{words + edges.begin, slotted_.word_layout, form_.shaping, copy},
                      counts.data());
      } else {
        scatter_add(device_, edges.size(), CountSource{words + edges.begin, slotted_.word_layout},
                    counts.data());
      }
      add_to_degrees(counts);
    }
  }

  void add_to_degrees(const Buffer<u32>& counts) {
    Buffer<u64> degrees(device_, counts.size());
    for_each(device_, degrees.size(),
             AddDegree{degrees_.data(), degrees_.size(), counts.data(), degrees.data()});
    degrees_ = std::move(degrees);
  }

  void end_epoch(bool is_only_epoch) {
    Buffer<u64> ids = dense_ ? std::move(*dense_).take_ids() : std::move(*table_).take_ids();
    flip_labels(device_, ids.data(), ids.size(), ids.data());
    const bool has_payload = slotted_.has_degrees || !is_only_epoch;
    if (has_payload && degrees_.size() < ids.size()) add_to_degrees(Buffer<u32>::zeroed(device_, ids.size()));
    Records records{std::move(ids), std::move(degrees_)};
    if (slotted_.has_degrees && form_.shaping.changes_edges()) {
      slotted_.degree_sum +=
          static_cast<i64>(add_up(device_, records.keys.size(), DegreeOf{records.payload.data()}));
    } else {
      slotted_.degree_sum += epoch_.edges.size();
    }
    epoch_.ids.end += records.keys.size();
    slotted_.epochs.push_back(epoch_);
    epoch_ = {{epoch_.edges.end, epoch_.edges.end}, {epoch_.ids.end, epoch_.ids.end}};
    if (is_only_epoch) return slotted_.ids.hold(std::move(records));

    Buffer<u32> order = sort_with_order(records.keys, form_.id_bits);
    records.payload = gather_rows(device_, records.payload.data(), order.data(), order.size());
    slotted_.ids.start_run(std::move(records));
    slotted_.slots.append(std::move(order));
  }

  Communicator& team_;
  Device& device_;
  i64 slot_limit_;
  Form form_;
  i64 ids_to_come_;
  SlottedEdges slotted_;
  std::optional<DenseIds> dense_;
  std::unique_ptr<IdTable> table_;  // unless the ids are dense
  Epoch epoch_;
  Buffer<u64> degrees_;
};

struct SplitKey {
  const u64* keys;
  KeyLayout layout;
  u64* ends;

  SW_HD void operator()(i64 edge) const {
    ends[2 * edge] = layout.column_of(keys[edge]);
    ends[(2 * edge) + 1] = layout.row_of(keys[edge]);
  }
};

struct KeyToSlots {
  KeyLayout layout;
  u64* words;

  SW_HD void operator()(i64 edge) const {
    const u64 key = words[edge];
    words[edge] =
        WordLayout{}.join(static_cast<u32>(layout.row_of(key)), static_cast<u32>(layout.column_of(key)));
  }
};

struct CountRowKeys {
  const u64* keys;
  i64 edges;
  KeyLayout layout;
  u64* degrees;

  SW_HD void operator()(i64 row) const {
    degrees[row] = layout.keys_before(keys, edges, row + 1) - layout.keys_before(keys, edges, row);
  }
};

// Where a shard has room for a slot for every vertex, it needs no table.
SlottedEdges with_vertices_as_slots(Communicator& team, const Plan& plan, Rows& rows, Column<u32>& payload) {
  Device& device = team.device();
  const i64 vertices = rows.numbering.shard_rows.back();
  SlottedEdges slotted(device, plan.edges, rows.layout.column_bits, true);
  slotted.degree_sum = rows.edges.size();
  slotted.epochs = {{{0, rows.edges.size()}, {0, vertices}}};
  auto degrees = Buffer<u64>::zeroed(device, vertices);
  std::move(rows.edges).for_chunks(plan.edges, 1, [&](EdgeRecords all) {
    for_each(
        device, rows.numbering.labels.size(),
        CountRowKeys{all.keys.data(), all.keys.size(), rows.layout, degrees.data() + rows.layout.first_row});
    for_each(device, all.keys.size(), KeyToSlots{rows.layout, all.keys.data()});
    slotted.words.hold(std::move(all.keys));
    payload.hold(std::move(all.payload));
  });
  slotted.ids.hold({sequence<u64>(device, vertices, sortable(0)), std::move(degrees)});
  return slotted;
}

}  // namespace

SlottedEdges::SlottedEdges(Device& device, i64 batch_edges, int id_bits, bool has_degrees)
    : batch_edges(batch_edges),
      words(device),
      ids(device, 1, id_bits),
      slots(device),
      id_bits(id_bits),
      has_degrees(has_degrees) {}

Buffer<u64> SlottedEdges::take_vertices(const Epoch& epoch) {
  Buffer<u64> of_records = ids.take_payload(epoch.ids);
  if (ids.is_resident()) return of_records;
  Buffer<u64> vertices(of_records.device(), of_records.size());
  scatter(of_records, slots.take(epoch.ids).data(), vertices.data());
  return vertices;
}

SlottedEdges slot_input(Communicator& team, EdgeReader& reader, bool by_degree) {
  std::optional<DenseIds> dense = DenseIds::find(team, reader);
  const bool ids_ascend = dense && team.size() == 1;
  SlotWriter writer(team, reader.plan(),
                    {reader.rows(), reader.most_ids(), ids_ascend ? 0 : 64, reader.shaping(), by_degree},
                    std::move(dense));
  for (const Range rows : pieces_of({0, reader.rows()}, writer.batch_edges()))
    writer.add_edges(rows.size(), [&](const EdgeReader::TakeIds& take) { reader.for_ends(rows, take); });
  reader.for_vertices([&](const IdBatch& ids) { writer.add_vertices(ids); });
  SlottedEdges slotted = std::move(writer).finish();
  slotted.words_are_keys = ids_ascend && !by_degree;
  return slotted;
}

SlottedEdges slot_rows(Communicator& team, const Plan& plan, Rows& rows, bool by_degree,
                       Column<u32>& payload) {
  const i64 edges = rows.edges.size();
  const i64 own_rows = rows.numbering.labels.size();
  const bool meets_most_vertices =
      rows.numbering.shard_rows.back() <= lesser(plan.ids, own_rows + (edges / 4));
  if (team.min(rows.edges.is_resident() && meets_most_vertices ? 1 : 0) == 1)
    return with_vertices_as_slots(team, plan, rows, payload);

  SlotWriter writer(team, plan, {edges, (2 * edges) + own_rows, rows.layout.column_bits, {}, by_degree});
  std::move(rows.edges).for_chunks(plan.edges, 1, [&](EdgeRecords chunk) {
    writer.add_edges(chunk.keys.size(), [&](const EdgeReader::TakeIds& take) {
      for (const Range piece : pieces_of({0, chunk.keys.size()}, plan.staged_rows)) {
        const Buffer<u64> ends(team.device(), 2 * piece.size());
        for_each(team.device(), piece.size(),
                 SplitKey{chunk.keys.data() + piece.begin, rows.layout, ends.data()});
        take(IdBatch::of(ends.data(), ends.size()));
      }
    });
    if (chunk.keys.size() == edges) {
      payload.hold(std::move(chunk.payload));
    } else {
      payload.append(std::move(chunk.payload));
    }
  });
  writer.add_vertices(IdBatch::of({rows.layout.first_row, rows.layout.first_row + own_rows}));
  SlottedEdges slotted = std::move(writer).finish();
  if (slotted.epochs.front().edges.size() < edges) payload.spill();
  return slotted;
}

}  // namespace shardwork::graph
