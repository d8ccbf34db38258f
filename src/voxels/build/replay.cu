#include "voxels/build/replay.hpp"

#include <bit>

#include "voxels/build/point_passes.hpp"
#include "voxels/operations/lookup.hpp"

namespace shardwork::voxels {
namespace {

constexpr i64 least_spare = 128 << 10;
// The set, the sorting of its keys, and later the nodes' summaries.
constexpr i64 bytes_per_lower = 256;
constexpr i64 bytes_per_batch_row = 160;

template <class T, class Action>
struct ActOnPoint {
  const Triple<T>* points;
  i64 first_row;
  Quantizer quantizer;
  Action action;

  SW_HD void operator()(i64 index) const {
    Coord voxel{};
    if (quantizer.voxel_of(points[index], voxel)) {
      action(voxel, index);
    } else {
      action.reject(is_finite(points[index]), first_row + index, index);
    }
  }
};

template <class Action>
void act_on(Device& device, const PointBatch& batch, const Action& action) {
  batch.with_points([&]<class T>(const Triple<T>* points) {
    for_each(device, batch.rows.size(),
             ActOnPoint<T, Action>{points, batch.rows.begin, batch.quantizer, action});
  });
}

// With `thinning` it adds one node in 2^thinning, which is enough to count them.
struct AddLower {
  LeafTableView set;
  int thinning;
  MarkLeaves checks;

  SW_HD void operator()(Coord voxel, i64 /*index*/) const {
    const WordPair key = lower_key(voxel);
    if ((mix_bits(mix_bits(key.first) + key.second) & ((u64{1} << thinning) - 1)) == 0)
      set.hashed_slot_of<true>(voxel);
  }
  SW_HD void reject(bool finite, i64 row, i64 /*index*/) const { checks.reject(finite, row); }
};

struct ListLower {
  LeafTableView set;
  WordPair* keys;

  SW_HD void operator()(i64 slot) const {
    if (set.hash_keys[slot].first != 0)
      keys[atomic_add(&set.status->lowers, 1)] = lower_key(set.origin_of(static_cast<i32>(slot)));
  }
};

struct NumberLower {
  LeafTableView set;
  const WordPair* keys;
  u32* numbers;

  SW_HD void operator()(i64 lower) const {
    numbers[set.hashed_slot_of<true>(lower_origin(keys[lower]))] = static_cast<u32>(lower);
  }
};

struct FindWord {
  LeafTableView set;
  const u32* numbers;
  u64* words;

  SW_HD Hit operator()(Coord voxel) const {
    const i32 slot = set.hashed_slot_of<false>(voxel);
    if (slot == no_slot) return {};  // only if a source gave other points on replay
    const u32 child = offset_in_lower(voxel);
    u64* address = words + (i64{numbers[slot]} * lower_words) + (child / 32);
    return {address, peek(address), 1U << (child % 32), offset_in_leaf(voxel)};
  }
};

struct AddLeaf {
  FindWord find;

  SW_HD void operator()(Coord voxel, i64 index) const { MarkLeaves::finish(find(voxel), index); }
  SW_HD static void reject(bool /*finite*/, i64 /*row*/, i64 /*index*/) {}
};

constexpr u64 unwanted = ~u64{0};

struct KeyIfWanted {
  FindWord find;
  const u64* splitters;
  const Range* wanted;
  int shard;
  int shards;
  u64* keys;

  SW_HD void operator()(Coord voxel, i64 index) const {
    const u64 place = LocatePoints<u64>{nullptr, 0, unwanted}.begin(find(voxel));
    const auto leaf = static_cast<i64>(place / leaf_voxels);
    keys[index] =
        wanted[owner_of(leaf, splitters, shards)].contains(leaf) ? (place * shards) + shard : unwanted;
  }
  SW_HD void reject(bool /*finite*/, i64 /*row*/, i64 index) const { keys[index] = unwanted; }
};

struct IsWanted {
  const u64* keys;

  SW_HD bool operator()(i64 index) const { return keys[index] != unwanted; }
};

}  // namespace

LowerSet::LowerSet(Device& device, i64 room)
    : keys_(Buffer<WordPair>::zeroed(device,
                                     static_cast<i64>(std::bit_ceil(static_cast<u64>((2 * room) + 2))))),
      status_(Buffer<TableStatus>::zeroed(device, 1)) {}

// One shard may be sent every shard's batch.
std::vector<Range> Replay::batches() const {
  const i64 rows = std::clamp<i64>(spare_ / 2 / bytes_per_batch_row / team_.size(), 1,
                                   team_.device().is_cuda() ? 1 << 26 : 1 << 22);
  std::vector<Range> ranges = pieces_of({0, input_.rows()}, rows);
  ranges.resize(team_.max(ranges.size()));
  return ranges;
}

template <class Action>
void Replay::pass_over(const char* stage, const Action& action) {
  for (const Range rows : pieces_of({0, input_.rows()}, lesser<i64>(spare_ / 4 / 24, 1 << 24))) {
    team_.report(stage, static_cast<double>(rows.begin) / static_cast<double>(input_.rows()));
    act_on(team_.device(), input_.batch(rows), action);
  }
  input_.drop_copy();
}

Buffer<WordPair> Replay::find_lower_nodes(bool skip_invalid) {
  Device& device = team_.device();
  const i64 most_room = std::clamp<i64>(budget_ / bytes_per_lower, 1024, i64{1} << 28);
  for (i64 room = lesser<i64>(most_room, 1 << 16), thinning = 0;;) {
    const LowerSet set(device, room);
    pass_over("finding nodes",
              AddLower{set.view(), static_cast<int>(thinning), {set.view().status, skip_invalid}});
    const TableStatus status = set.status();
    const auto found = static_cast<i64>(status.hashed);
    if (status.inverted_bad != 0) input_.refuse(static_cast<i64>(~status.inverted_bad));
    device.check_result_fits((found << thinning) / team_.size() * nanovdb::lower_bytes);
    if (set.view().is_overfull(status.hashed)) {
      thinning += room == most_room ? 2 : 0;
      room = lesser(most_room, 16 * room);
      continue;
    }
    // Shards may share nodes, so this is a bound. A count from a thinned set gets a margin.
    const i64 lowers = team_.sum(thinning == 0 ? found : (found << thinning) / 4 * 5);
    for_lowers_ = lowers * bytes_per_lower;
    require_budget(for_lowers_ + least_spare, budget_);
    spare_ = budget_ - for_lowers_;
    skipped_ = team_.sum(static_cast<i64>(status.skipped));
    Buffer<WordPair> keys(device, found);
    for_each(device, set.view().hash_slots, ListLower{set.view(), keys.data()});
    return keys;
  }
}

Replay::Replay(Communicator& team, PointInput& input, bool skip_invalid, Topology& topology)
    : team_(team),
      input_(input),
      topology_(topology),
      budget_(team.least_budget()),
      spare_(greater(budget_, least_spare)) {
  Device& device = team.device();
  device.leave_for_scratch(budget_);
  {
    // Even a budget that is too small must learn how much would do.
    const Device::Overdraft overdraft(device, least_spare);
    topology.lower_keys = unite_keys(team, find_lower_nodes(skip_invalid));
  }
  device.leave_for_scratch(budget_ - (spare_ / 8));
  spare_ -= spare_ / 8;
  lowers_ = LowerSet(device, topology.lowers());
  const LeafTableView set = lowers_.view();
  numbers_ = Buffer<u32>(device, set.hash_slots);
  for_each(device, topology.lowers(), NumberLower{set, topology.lower_keys.data(), numbers_.data()});
  topology.words = Buffer<u64>::result(device, topology.word_count() + 1);
  topology.words.zero();
  pass_over("finding leaves", AddLeaf{{set, numbers_.data(), topology.words.data()}});
  topology.unite_and_number(team, spare_ / 32);
}

void Replay::require(i64 bytes) const {
  const i64 most = team_.max(bytes);
  if (most > spare_bytes()) require_budget(for_lowers_ + (3 * most), budget_);
}

void Replay::deliver(Range leaves, bool with_points, const std::function<void(const Arrivals&)>& take) {
  Device& device = team_.device();
  const auto wanted = Buffer<Range>::copy_of(device, team_.gather(leaves));
  const auto by_leaf = Buffer<u64>::copy_of(device, even_splitters(topology_.leaves, team_.size()));
  Splitters by_key = place_splitters(topology_.leaves, team_.size());
  for (u64& splitter : by_key) splitter *= team_.size();
  const i64 point_words = 3 * size_of(input_.dtype()) / 4;
  const Range owned = even_share(topology_.leaves, team_.rank(), team_.size());

  for (const Range rows : batches()) {
    team_.report("filling leaves",
                 static_cast<double>(leaves.begin - owned.begin) / static_cast<double>(owned.size() + 1));
    const PointBatch batch = input_.batch(rows);
    Buffer<u64> keys(device, rows.size());
    act_on(device, batch,
           KeyIfWanted{{lowers_.view(), numbers_.data(), topology_.words.data()},
                       by_leaf.data(),
                       wanted.data(),
                       team_.rank(),
                       team_.size(),
                       keys.data()});
    const Buffer<i64> chosen = select_indices(device, rows.size(), IsWanted{keys.data()});
    keys = gather_rows(device, keys.data(), chosen.data(), chosen.size() - 1);
    Buffer<u32> points = gather_rows(device, static_cast<const u32*>(batch.data), chosen.data(),
                                     with_points ? keys.size() : 0, point_words);
    if (team_.size() > 1) {
      const Route route(team_, keys.data(), keys.size(), by_key);
      if (with_points) points = route.send(points.data(), point_words);
      keys = route.send(keys.data());
    }
    take({std::move(keys), std::move(points).as<u8>()});
  }
  input_.drop_copy();
}

}  // namespace shardwork::voxels
