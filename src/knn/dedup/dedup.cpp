// dedup_neighbors: the checks, the stream of batches, and the CPU's loop.
#include "knn/dedup/dedup.hpp"

#include <array>
#include <numeric>

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/digest.hpp"
#include "device/cpu/threads.hpp"
#include "device/message.hpp"
#include "knn/pacing.hpp"
#include "knn/request.hpp"
#include "team/tables/row_table.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace knn {

template <class Id>
void run_on_cpu(Device& device, const Dedup<Id>& all) {
  constexpr i64 nanoseconds_per_id = 4;
  const i64 grain = items_per_piece(nanoseconds_per_id * all.columns, 1024);
  parallel_ranges(device.threads(), all.rows.size(), grain, [&all](Range rows) {
    const Dedup<Id> dedup = all;
    const u32 slots = 1U << dedup.set_bits();
    constexpr Id vacant = ~Id{0};  // only valid ids enter the set, and this is none
    std::array<Id, 2 * max_neighbors> set;
    u64 filled = 0;
    for (i64 row = rows.begin; row < rows.end; ++row) {
      std::fill_n(set.begin(), slots, vacant);
      int kept = 0;
      for (u32 position = 0; kept < dedup.k; ++position) {
        const Id id = dedup.id_at(row, position);
        if (!dedup.is_valid(row, id)) continue;
        u32 slot = dedup.slot_of(id);
        while (set[slot] != vacant && set[slot] != id) slot = (slot + 1) & (slots - 1);
        if (std::exchange(set[slot], id) == id) continue;
        dedup.keep(row, position, id, kept++);
        filled += position >= dedup.columns ? 1 : 0;
      }
    }
    atomic_add(dedup.filled, filled);
  });
}

namespace {

constexpr i64 most_candidates = i64{1} << 24;
// A stream needs no more to keep the bus busy.
constexpr i64 most_batch_bytes = i64{128} << 20;

struct DedupPart {
  Slice indices;
  std::optional<Slice> distances;
  i64 total_rows = 0;
  i64 filled = 0;
};

struct DedupInput {
  ShardInput candidates;
  std::optional<ShardInput> distances;
  i64 columns;
};

DedupInput check_input(Communicator& team, const Source& candidates, const Source& distances,
                       const DedupOptions& options) {
  const SourceFormat ids = agree_on_format(team, candidates);
  const SourceFormat lengths = agree_on_format(team, distances);
  if (!team.all_equal(std::array{static_cast<u64>(options.k), options.seed}))
    throw InputError("the ranks were given different options");
  check_ids(ids, "candidates");
  if (ids.columns > most_candidates)
    throw InputError(message("a row has ", ids.columns, " candidates, and the limit is ", most_candidates));
  if (lengths.columns > 0 && (lengths.columns != ids.columns || distances.rows() != candidates.rows()))
    throw InputError("the distances must have the shape of the candidates");

  const Range share = share_of(team, candidates);
  const i64 rows = team.sum(share.size());
  check_k(options.k, rows == 0 ? max_neighbors : rows - 1, message(rows, rows == 1 ? " row would" : " rows"));
  const bool stays_narrow = (ids.holds_only(Dtype::int32) && rows <= std::numeric_limits<i32>::max()) ||
                            (ids.holds_only(Dtype::uint32) && rows < std::numeric_limits<u32>::max());
  DedupInput input{
      {team, candidates, share, stays_narrow ? ids.common_or(Dtype::int64) : Dtype::int64, ids.columns},
      std::nullopt,
      ids.columns};
  if (lengths.columns > 0)
    input.distances.emplace(team, distances, share,
                            lengths.is_narrow_float() ? Dtype::float32 : Dtype::float64, ids.columns);
  return input;
}

Slice retyped(Slice slice, Dtype dtype, i64 columns) {
  slice.dtype = dtype;
  slice.columns = columns;
  return slice;
}

template <class Id>
DedupPart dedup_stream(Communicator& team, DedupInput& input, const DedupOptions& options, bool is_on_gpu) {
  Device& device = team.device();
  const Dtype distance_type = input.distances ? input.distances->dtype() : Dtype::float32;
  const i64 distance_bytes = input.distances ? size_of(distance_type) : 0;
  const i64 entry_bytes = static_cast<i64>(sizeof(Id)) + distance_bytes;
  const i64 rows = input.candidates.rows();
  const i64 budget = device.has_explicit_budget() ? device.budget() : std::numeric_limits<i64>::max();
  const bool stays = is_on_gpu && rows * options.k * entry_bytes <= budget / 2;
  const std::vector<i64> starts = team.offsets(rows);
  auto kept = RowTable<Id>::result(team, starts, options.k, stays);
  auto kept_distances = RowTable<u8>::result(team, starts, options.k * distance_bytes, stays);
  const auto filled = Buffer<u64>::zeroed(device, fill_counters);

  const bool copies =
      !(stays && input.candidates.is_resident() && (!input.distances || input.distances->is_resident()));
  const i64 row_bytes = (input.columns + options.k) * entry_bytes;
  const i64 first = kept.own().begin;
  for (const Range batch :
       kept.batches(copies ? divide_up(lesser(budget / 4, most_batch_bytes), row_bytes) : 1 << 30)) {
    if (batch.size() == 0) continue;
    team.report("removing repeats", static_cast<double>(batch.begin - first) / static_cast<double>(rows));
    const Range local{batch.begin - first, batch.end - first};
    const Window<Id> ids = kept.blank(batch);
    const Window<u8> lengths = kept_distances.blank(batch);
    run_kernel(device, Dedup<Id>{static_cast<const Id*>(input.candidates.read(local)),
                                 static_cast<u32>(input.columns), batch, static_cast<u64>(starts.back()),
                                 static_cast<int>(options.k), options.seed, ids.data,
                                 input.distances ? input.distances->read(local) : nullptr,
                                 distance_type == Dtype::float64, lengths.data, filled.data()});
    kept.write(ids);
    kept_distances.write(lengths);
  }
  const std::vector<u64> counts = filled.to_vector();
  DedupPart part{retyped(std::move(kept).to_slice(), input.candidates.dtype(), options.k), std::nullopt,
                 starts.back(),
                 team.sum(static_cast<i64>(std::accumulate(counts.begin(), counts.end(), u64{0})))};
  if (input.distances)
    part.distances = retyped(std::move(kept_distances).to_slice(), distance_type, options.k);
  return part;
}

}  // namespace
}  // namespace knn

struct NeighborLists::State : JobState<knn::DedupPart> {
  using JobState::JobState;
};

NeighborLists::NeighborLists(std::shared_ptr<State> state) : state_(std::move(state)) {}

const Report& NeighborLists::report() const { return state_->report; }
Context NeighborLists::context() const { return state_->team.context(); }
i64 NeighborLists::filled() const { return state_->parts.front().filled; }

ShardedArray NeighborLists::indices() const {
  ShardedArray array{{}, state_->parts.front().total_rows};
  for (const knn::DedupPart& part : state_->parts) array.slices.push_back(part.indices);
  return array;
}

std::optional<ShardedArray> NeighborLists::distances() const {
  ShardedArray array{{}, state_->parts.front().total_rows};
  for (const knn::DedupPart& part : state_->parts) {
    if (!part.distances) return std::nullopt;
    array.slices.push_back(*part.distances);
  }
  return array;
}

Digest NeighborLists::digest() const {
  return state_->team.collect_digest([&](Communicator& team) {
    const knn::DedupPart& part = state_->part_of(team);
    return digest_term(team.device(), 0, part.indices) +
           digest_term(team.device(), 1, part.distances.value_or(Slice()));
  });
}

NeighborLists dedup_neighbors(const Source& candidates, const DedupOptions& options,
                              const Source& distances) {
  const auto state = std::make_shared<NeighborLists::State>(options.execution, candidates);
  const bool is_on_gpu = std::ranges::any_of(
      candidates.chunks(), [](const auto& chunk) { return chunk.array.location.is_cuda(); });
  state->build([&](Communicator& team) {
    knn::DedupInput input = knn::check_input(team, candidates, distances, options);
    return input.candidates.dtype() == Dtype::int64 ? knn::dedup_stream<u64>(team, input, options, is_on_gpu)
                                                    : knn::dedup_stream<u32>(team, input, options, is_on_gpu);
  });
  return NeighborLists(state);
}

}  // namespace shardwork
