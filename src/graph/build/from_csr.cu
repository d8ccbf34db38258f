// Takes a graph whose vertices are numbered already. Each shard checks its rows, and then copies them; only
// rows whose neighbours do not ascend make it sort.
#include "device/algorithms/atomics.hpp"
#include "device/message.hpp"
#include "graph/build/csr.hpp"
#include "team/exchange/rendezvous.hpp"

namespace shardwork {
namespace {

using namespace graph;

template <class Test>
struct NoteFirst {
  Test holds;
  u64* inverted_first;

  SW_HD void operator()(i64 index) const {
    if (holds(index)) atomic_max(inverted_first, ~static_cast<u64>(index));
  }
};

// The first index in [0, count) that passes the test.
template <class Test>
std::optional<i64> find_first(Device& device, i64 count, const Test& holds) {
  const auto inverted_first = Buffer<u64>::zeroed(device, 1);
  for_each(device, greater<i64>(0, count), NoteFirst<Test>{holds, inverted_first.data()});
  const u64 found = inverted_first.read(0);
  return found == 0 ? std::nullopt : std::optional(static_cast<i64>(~found));
}

template <class T>
struct Descends {
  const T* values;

  SW_HD bool operator()(i64 index) const { return values[index + 1] < values[index]; }
};

struct Repeats {
  const u64* sorted;

  SW_HD bool operator()(i64 index) const { return sorted[index + 1] == sorted[index]; }
};

struct ExceedsOne {
  const u32* counts;

  SW_HD bool operator()(i64 index) const { return counts[index] > 1; }
};

struct DegreeRises {
  const i64* offsets;

  SW_HD bool operator()(i64 row) const {
    return offsets[row + 2] - offsets[row + 1] > offsets[row + 1] - offsets[row];
  }
};

struct IsNoVertex {
  const i64* neighbors;
  i64 vertices;

  SW_HD bool operator()(i64 edge) const { return neighbors[edge] < 0 || neighbors[edge] >= vertices; }
};

struct KeyOfEdge {
  CsrView csr;
  i64 first_row;
  const i64* neighbors;
  int column_bits;
  u64* keys;

  SW_HD void operator()(i64 edge) const {
    keys[edge] = static_cast<u64>(first_row + csr.row_of(edge)) << column_bits | neighbors[edge];
  }
};

// All of one of this process's arrays, of which a shard reads what its rows need.
class IntegerArray {
 public:
  /// Collective.
  IntegerArray(Communicator& team, const Source& source, const char* name)
      : device_(team.device()), input_(team, source, checked_rows(team, source, name), Dtype::int64, 1) {}

  i64 size() const { return input_.rows(); }
  /// Valid until the next read.
  const i64* read(Range range) { return static_cast<const i64*>(input_.read(range)); }
  i64 at(i64 index) { return download_one(device_, read({index, index + 1})); }
  void drop_copy() { input_.drop_copy(); }

 private:
  static Range checked_rows(Communicator& team, const Source& source, const char* name) {
    id_type(team, source, name);
    return {0, source.rows()};
  }

  Device& device_;
  ShardInput input_;
};

// A shard's rows. Rows and edges count from this process's first.
class CsrReader {
 public:
  /// Collective. Checks the ends of the offsets, and cuts the rows by edges.
  CsrReader(Communicator& team, const CsrArrays& arrays)
      : team_(team),
        offsets_(team, arrays.offsets, "offsets"),
        neighbors_(team, arrays.neighbors, "neighbors") {
    if (offsets_.size() == 0) throw InputError("there are no offsets: even a graph with no rows has one");
    const auto [shard, shards] = team.in_process();
    edges_before_ = team.offsets(shard + 1 == shards ? neighbors_.size() : 0)[team.rank()];
    first_offset_ = offsets_.at(0);
    if (first_offset_ != 0 && first_offset_ != edges_before_) {
      throw InputError(message("the offsets must start at 0",
                               edges_before_ > 0 ? message(" or ", edges_before_) : "", ", not at ",
                               first_offset_));
    }
    if (const i64 last = offsets_.at(offsets_.size() - 1); last != first_offset_ + neighbors_.size()) {
      throw InputError(message("the offsets run from ", first_offset_, " to ", last, ", but there are ",
                               neighbors_.size(), " neighbors"));
    }
    const Range share = even_share(neighbors_.size(), shard, shards);
    rows_ = {shard == 0 ? 0 : first_row_from(share.begin),
             shard + 1 == shards ? offsets_.size() - 1 : first_row_from(share.end)};
    shard_rows_ = team.offsets(rows_.size());
  }

  Range rows() const { return rows_; }
  const std::vector<i64>& shard_rows() const { return shard_rows_; }
  /// The offsets must have been checked.
  Range edges_of(Range rows) {
    return {offsets_.at(rows.begin) - first_offset_, offsets_.at(rows.end) - first_offset_};
  }

  /// Collective.
  void check_offsets(i64 batch) {
    for (const Range rows : pieces_of(rows_, batch)) {
      team_.report("checking rows", 0);
      const i64* offsets = offsets_.read({rows.begin, rows.end + 1});
      if (const auto row = find_first(team_.device(), rows.size(), Descends<i64>{offsets}))
        throw InputError(
            message("the offsets must not descend, as they do in row ", vertex_at(rows.begin + *row)));
    }
    team_.barrier();
  }

  /// Collective.
  void check_degree_order(i64 batch) {
    const auto refuse = [](i64 vertex) {
      return InputError(
          message("the rows are not in degree order: row ", vertex, " is longer than the one before"));
    };
    const auto degree_of = [&](i64 row) { return rows_.size() == 0 ? -1 : edges_of({row, row + 1}).size(); };
    const std::vector<i64> last_degrees = team_.gather(degree_of(rows_.end - 1));
    const i64 first_degree = degree_of(rows_.begin);
    for (int shard = 0; shard < team_.rank(); ++shard) {
      if (last_degrees[shard] >= 0 && last_degrees[shard] < first_degree)
        throw refuse(vertex_at(rows_.begin));
    }
    for (const Range rows : pieces_of({rows_.begin, rows_.end - 1}, batch)) {
      const i64* offsets = offsets_.read({rows.begin, rows.end + 2});
      if (const auto row = find_first(team_.device(), rows.size(), DegreeRises{offsets}))
        throw refuse(vertex_at(rows.begin + *row + 1));
    }
  }

  /// Calls take(edges, keys) on each batch of edges, once their neighbours are known to be vertices.
  void for_batches(i64 batch, int column_bits, const std::function<void(Range, Buffer<u64>)>& take) {
    Device& device = team_.device();
    const i64 vertices = shard_rows_.back();
    for (const Range rows : pieces_of(rows_, batch)) {
      const i64* offsets = offsets_.read({rows.begin, rows.end + 1});
      for (const Range edges : pieces_of(edges_of(rows), batch)) {
        team_.report("reading rows",
                     static_cast<double>(edges.begin) / static_cast<double>(neighbors_.size()));
        const i64* neighbors = neighbors_.read(edges);
        if (const auto edge = find_first(device, edges.size(), IsNoVertex{neighbors, vertices})) {
          throw InputError(message("edge ", edges_before_ + edges.begin + *edge, " leads to the vertex ",
                                   neighbors_.at(edges.begin + *edge), ", but the graph has ", vertices,
                                   " rows"));
        }
        Buffer<u64> keys(device, edges.size());
        for_each(device, keys.size(),
                 KeyOfEdge{{offsets, rows.size(), first_offset_ + edges.begin},
                           rows.begin - rows_.begin,
                           neighbors,
                           column_bits,
                           keys.data()});
        take(edges, std::move(keys));
      }
    }
    offsets_.drop_copy();
    neighbors_.drop_copy();
  }

 private:
  i64 vertex_at(i64 row) const { return shard_rows_[team_.rank()] + row - rows_.begin; }

  // The first row that does not start before this edge. It ascends with the edge, whatever the offsets hold.
  i64 first_row_from(i64 edge) {
    Range rows{0, offsets_.size() - 1};
    while (rows.size() > 0) {
      const i64 middle = rows.begin + (rows.size() / 2);
      rows = offsets_.at(middle) < first_offset_ + edge ? Range{middle + 1, rows.end}
                                                        : Range{rows.begin, middle};
    }
    return rows.begin;
  }

  Communicator& team_;
  IntegerArray offsets_;
  IntegerArray neighbors_;
  i64 edges_before_ = 0;  // in earlier processes
  i64 first_offset_ = 0;
  Range rows_;
  std::vector<i64> shard_rows_;
};

bool neighbors_ascend(CsrReader& reader, i64 batch, int column_bits) {
  bool ascend = true;
  u64 last_key = 0;
  reader.for_batches(batch, column_bits, [&](Range /*edges*/, const Buffer<u64>& keys) {
    ascend = ascend && last_key <= keys.read(0) &&
             !find_first(keys.device(), keys.size() - 1, Descends<u64>{keys.data()});
    last_key = keys.read(keys.size() - 1);
  });
  return ascend;
}

[[noreturn]] void refuse_repeated(u64 sortable_label) {
  throw InputError(message("two rows have the label ", static_cast<i64>(sortable(sortable_label))));
}

void check_distinct(Communicator& team, const Plan& plan, const Buffer<i64>& labels) {
  Device& device = team.device();
  const bool is_one_batch = team.max(labels.size()) <= plan.ids;
  Runs runs(device, 0, 64);
  if (is_one_batch) runs.hold({{device, 0}, {}});
  for (const Range rows : pieces_of({0, labels.size()}, plan.ids)) {
    team.report("checking labels", 0);
    Records batch{{device, rows.size()}, {}};
    flip_labels(device, labels.data() + rows.begin, rows.size(), batch.keys.data());
    sort_records(batch, 64);
    if (const auto index = find_first(device, rows.size() - 1, Repeats{batch.keys.data()}))
      refuse_repeated(batch.keys.read(*index));
    if (is_one_batch) {
      runs.hold(std::move(batch));
    } else {
      runs.start_run(std::move(batch));
    }
  }
  if (is_one_batch && team.size() == 1) return;
  runs.for_rounds(team, plan.ids, [&](Records& round) {
    team.report("checking labels", 0);
    const Rendezvous owners = Rendezvous::by_key(team, round.keys, 64, false);
    const auto counts = Buffer<u32>::zeroed(device, round.keys.size());
    owners.push(filled<u32>(device, owners.slots(), 1).data(), counts.data(), AtomicAdd{});
    if (const auto index = find_first(device, counts.size(), ExceedsOne{counts.data()}))
      refuse_repeated(round.keys.read(*index));
  });
}

Buffer<i64> copy_labels(Communicator& team, const Plan& plan, const CsrArrays& arrays,
                        const CsrReader& reader) {
  Device& device = team.device();
  const Range mine = reader.rows();
  auto copy = Buffer<i64>::result(device, mine.size());
  if (agree_on_format(team, arrays.labels).dtypes == 0) {
    for_each(device, copy.size(), FillSequence<i64>{reader.shard_rows()[team.rank()], 1, copy.data()});
    return copy;
  }
  IntegerArray labels(team, arrays.labels, "labels");
  if (labels.size() != arrays.offsets.rows() - 1)
    throw InputError(
        message("there are ", arrays.offsets.rows() - 1, " rows but ", labels.size(), " labels"));
  for (const Range rows : pieces_of(mine, plan.staged_rows))
    shift(device, labels.read(rows), rows.size(), 0, copy.data() + (rows.begin - mine.begin));
  labels.drop_copy();
  check_distinct(team, plan, copy);
  return copy;
}

// A batch has as many rows as edges: copies of their offsets and neighbours, keys and payload to sort, and on
// a GPU the results, if that batch is all.
Sizes sizes_of(const Communicator& team, const CsrArrays& arrays, Payload payload) {
  const i64 rows = divide_up(arrays.offsets.rows(), team.in_process().size);
  const i64 edges = divide_up(arrays.neighbors.rows(), team.in_process().size);
  return {greater(rows, edges), rows, 57 + (3 * payload.bytes()), 0};
}

GraphPart copy_part(Communicator& team, const CsrArrays& arrays, const CsrOptions& options) {
  if (!team.all_equal(std::array{options.in_degree_order, options.allows_nan}))
    throw InputError("the ranks were given different graph options");
  const Payload layout{agree_on_format(team, arrays.positions).dtypes != 0,
                       agree_on_format(team, arrays.weights).dtypes != 0};
  const Plan plan = make_plan(team, sizes_of(team, arrays, layout));
  CsrReader reader(team, arrays);
  reader.check_offsets(plan.edges);
  if (options.in_degree_order) reader.check_degree_order(plan.edges);
  const Range edges = reader.edges_of(reader.rows());
  PayloadReader payload(team, {arrays.weights, arrays.positions, arrays.neighbors.rows(), options.allows_nan},
                        edges, layout.has_positions);
  const KeyLayout keys = KeyLayout::of(team, reader.shard_rows());
  const bool is_sorted = neighbors_ascend(reader, plan.edges, keys.column_bits);

  if (team.max(edges.size()) > plan.edges || team.max(reader.rows().size()) > lesser(plan.edges, plan.ids))
    put_results_on_host(team.device());
  CsrWriter writer(team, {reader.shard_rows(), copy_labels(team, plan, arrays, reader)}, edges.size(),
                   payload.layout(), payload.weight_type());
  EdgeRuns unsorted(team.device(), payload.layout().width(), keys.bits);
  reader.for_batches(plan.edges, keys.column_bits, [&](Range some, Buffer<u64> some_keys) {
    const Range own{some.begin - edges.begin, some.end - edges.begin};
    EdgeRecords batch{std::move(some_keys), payload.read(own, nullptr, own.size(), plan.staged_rows)};
    if (is_sorted) {
      writer.add_edges(batch);
    } else {
      unsorted.add(std::move(batch), own.size() == edges.size());
    }
  });
  std::move(unsorted).for_chunks(plan.edges, 1, [&](const EdgeRecords& chunk) {
    team.report("writing rows", 0);
    writer.add_edges(chunk);
  });
  return std::move(writer).finish(options.in_degree_order);
}

}  // namespace

Graph graph_from_csr(const CsrArrays& arrays, const CsrOptions& options) {
  auto state = std::make_shared<Graph::State>(options.execution, arrays.neighbors);
  state->names = arrays.names;
  state->build([&](Communicator& team) { return copy_part(team, arrays, options); });
  return Graph(std::move(state));
}

}  // namespace shardwork
