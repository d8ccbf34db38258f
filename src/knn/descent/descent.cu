#include "knn/descent/descent.hpp"

#include "device/algorithms/add_up.hpp"
#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

static_assert(candidates_per_row <= most_offered && max_neighbors < most_offered);

// The low half of a key: a row, and whether it is new.
using Link = u32;
constexpr Link no_link = ~Link{0};

struct alignas(16) FourLinks {
  Link links[4];
};

// Takes the nearest new entries, which are then old, and fills up with old ones from a random place on.
struct PickForwardLinks {
  u64 seed;
  int round;
  i64 first_row;
  Key* lists;
  int width;
  Link* forward;

  SW_HD void operator()(i64 row) const {
    Key* list = lists + (row * width);
    Link* links = forward + (row * links_each_way);
    int fresh = 0;
    for (int place = 0; place < width; ++place) fresh += static_cast<int>(list[place] & new_flag);
    int count = lesser(fresh, links_each_way);
    auto at = static_cast<int>(static_cast<u32>(draw(seed, Draw::links, first_row + row, round)) % width);
    for (int step = 0; step < width && count < links_each_way; ++step) {
      if ((list[at] & new_flag) == 0) links[count++] = static_cast<Link>(list[at]);
      at = at + 1 == width ? 0 : at + 1;
    }
    while (count < links_each_way) links[count++] = no_link;
    for (int place = 0, taken = 0; place < width && taken < links_each_way; ++place) {
      if ((list[place] & new_flag) == 0) continue;
      links[taken++] = static_cast<Link>(list[place]);
      list[place] &= ~new_flag;
    }
  }
};

// Each reverse link draws a slot of its target, and the least bid wins: a new link before an old one.
struct BidForSlot {
  u64 salt;
  const Link* forward;
  i64 first_source;
  Range targets;
  u64* bids;

  SW_HD void operator()(i64 index) const {
    const Link link = forward[index];
    if (!targets.contains(row_of(link))) return;
    const auto source = static_cast<u64>(first_source + (index / links_each_way));
    const u64 word = mix_bits(salt + (source << 32) + link);
    const u64 bid = ((~link & new_flag) << 63) | (word >> 33 << 32) | (source << 1) | (link & new_flag);
    atomic_min(bids + ((row_of(link) - targets.begin) * links_each_way) + (word % links_each_way), bid);
  }
};

struct JoinLinks {
  const Link* forward;
  const u64* bids;
  Link* links;

  SW_HD void operator()(i64 index) const {
    const i64 at = (index / links_per_row * links_each_way) + (index % links_each_way);
    links[index] = index % links_per_row < links_each_way ? forward[at] : static_cast<Link>(bids[at]);
  }
};

RowTable<Link> pick_links(const Job& job, int round, RowTable<Key>& lists) {
  RowTable<Link> forward(job.team, lists.starts(), links_each_way, job.plan.resident);
  const std::vector<Range> batches =
      lists.batches(job.batch_rows((8 * lists.width()) + (10 * links_per_row)));
  for (const Range rows : batches) {
    const Window<Key> window = lists.read(rows);
    const Window<Link> picked = forward.blank(rows);
    for_each(job.device(), rows.size(),
             PickForwardLinks{job.seed, round, rows.begin, window.data, job.list_width(), picked.data});
    lists.write(window);
    forward.write(picked);
  }
  RowTable<Link> links(job.team, lists.starts(), links_per_row, job.plan.resident);
  const u64 salt = draw(job.seed, Draw::links, ~u64{0}, round);
  for (const Range rows : batches) {
    const Buffer<u64> bids = filled(job.device(), rows.size() * links_each_way, ~u64{0});
    forward.visit(job.plan.block_rows, 0, [&](const Window<Link>& block) {
      for_each(job.device(), block.rows.size() * links_each_way,
               BidForSlot{salt, block.data, block.rows.begin, rows, bids.data()});
    });
    const Window<Link> joined = links.blank(rows);
    for_each(job.device(), rows.size() * links_per_row,
             JoinLinks{forward.read(rows).data, bids.data(), joined.data});
    links.write(joined);
  }
  return links;
}

// A row's candidates are its links, and then theirs. Two old links were followed in an earlier round.
struct FollowLinks {
  static constexpr int fours = links_per_row / 4;
  const Link* own;
  const FourLinks* block;
  Range block_rows;
  FourLinks* candidates;

  SW_HD void operator()(i64 index) const {
    const i64 row = index / (candidates_per_row / 4);
    const auto four = static_cast<int>(index % (candidates_per_row / 4));
    const Link* links = own + (row * links_per_row);
    const Link first = four < fours ? 0 : links[(four / fours) - 1];
    FourLinks found{{no_link, no_link, no_link, no_link}};
    if (four < fours) {
      found = reinterpret_cast<const FourLinks*>(links)[four];
    } else if (block_rows.contains(row_of(first))) {
      found = block[((row_of(first) - block_rows.begin) * fours) + (four % fours)];
    } else if (first != no_link) {
      return;  // another block has them
    }
    for (Link& link : found.links) link = ((first | link) & new_flag) != 0 ? row_of(link) : no_row;
    candidates[index] = found;
  }
};

struct WishForLinked {
  const Link* links;
  Wishes wishes;

  SW_HD void operator()(i64 index) const { wishes.add(row_of(links[index])); }
};

struct WasReplaced {
  const Key* before;
  const Key* after;
  int width;

  SW_HD u64 operator()(i64 index) const {
    return before[index] > (after[index - (index % width) + width - 1] | new_flag) ? 1 : 0;
  }
};

struct DrawCandidates {
  u64 seed;
  i64 total_rows;
  i64 first_row;
  const Key* lists;
  int width;
  Lists which;
  u32* candidates;

  SW_HD void operator()(i64 index) const {
    const i64 row = index / (width + 1);
    const bool draws = which == Lists::all || lists[(row * width) + width - 1] == no_key;
    const DrawnRows drawn{seed, Draw::random_rows, total_rows, width + 1, static_cast<u64>(first_row + row)};
    candidates[index] = draws ? static_cast<u32>(drawn(index % (width + 1))) : no_row;
  }
};

struct FlagShortList {
  const Key* lists;
  int width;
  u32* flag;

  SW_HD void operator()(i64 row) const {
    if (lists[(row * width) + width - 1] == no_key) atomic_max(flag, 1);
  }
};

struct TakeIds {
  const i64* ids;
  i64 columns;
  Range taken;
  i64 total_rows;
  u32* candidates;

  SW_HD void operator()(i64 index) const {
    const i64 id = ids[(index / taken.size() * columns) + taken.begin + (index % taken.size())];
    candidates[index] = id >= 0 && id < total_rows ? static_cast<u32>(id) : no_row;
  }
};

}  // namespace

void offer_candidates(const Job& job, const Vectors& vectors, const Window<Key>& lists,
                      const Buffer<u32>& candidates, i64 count) {
  const CodedWindow queries = vectors.read(lists.rows);
  const auto offer = [&](const CodedRows& block) {
    run_kernel(job.device(), Offer{{job.shape, queries, block, lists.data, job.list_width(), true},
                                   candidates.data(),
                                   static_cast<int>(count)});
  };
  vectors.visit(lists.rows.begin, offer, wish_for_listed(job.device(), candidates.data(), candidates.size()));
}

RowTable<Key> empty_lists(const Job& job, const Vectors& vectors) {
  RowTable<Key> lists(job.team, vectors.table().starts(), job.list_width(), job.plan.resident);
  for (const Range rows : lists.batches(job.plan.block_rows)) {
    const Window<Key> window = lists.blank(rows);
    for_each(job.device(), rows.size() * lists.width(), Fill<Key>{no_key, window.data});
    lists.write(window);
  }
  return lists;
}

void fill_lists(const Job& job, const Vectors& vectors, RowTable<Key>& lists, Lists which) {
  const int width = job.list_width();
  for (const Range rows : lists.batches(job.batch_rows((12 * width) + 4))) {
    const Window<Key> window = lists.read(rows);
    const auto has_short = Buffer<u32>::zeroed(job.device(), 1);
    for_each(job.device(), rows.size(), FlagShortList{window.data, width, has_short.data()});
    if (which == Lists::short_ones && job.team.max(has_short.read(0)) == 0) continue;
    const Buffer<u32> candidates(job.device(), rows.size() * (width + 1));
    for_each(job.device(), candidates.size(),
             DrawCandidates{job.seed, job.rows, rows.begin, window.data, width, which, candidates.data()});
    offer_candidates(job, vectors, window, candidates, width + 1);
    lists.write(window);
  }
}

void offer_ids(const Job& job, const Vectors& vectors, ShardInput& ids, i64 columns, RowTable<Key>& lists) {
  const i64 first_row = lists.own().begin;
  for (const Range rows : lists.batches(job.batch_rows((8 * lists.width()) + (28 * columns)))) {
    const Window<Key> window = lists.read(rows);
    const auto* data = static_cast<const i64*>(ids.read({rows.begin - first_row, rows.end - first_row}));
    for (i64 column = 0; column < columns; column += most_offered) {
      const Range taken = overlap({column, column + most_offered}, {0, columns});
      const Buffer<u32> candidates(job.device(), rows.size() * taken.size());
      for_each(job.device(), candidates.size(), TakeIds{data, columns, taken, job.rows, candidates.data()});
      offer_candidates(job, vectors, window, candidates, taken.size());
    }
    lists.write(window);
  }
}

i64 descend_once(const Job& job, const Vectors& vectors, int round, RowTable<Key>& lists) {
  Device& device = job.device();
  const RowTable<Link> links = pick_links(job, round, lists);
  std::optional<Replica> linked;
  const auto wish_for_linked = [&](const Window<Link>& own) -> MakeWishes {
    return [&device, data = own.data, count = own.rows.size() * links_per_row](Wishes wishes) {
      for_each(device, count, WishForLinked{data, wishes});
    };
  };
  if (job.plan.has_replicas) linked.emplace(job.team, links).fetch(wish_for_linked(links.read(links.own())));
  // Each block costs a pass over all candidates, and links are shorter than the rows that blocks are planned
  // for.
  const i64 block_rows = job.plan.block_rows * (1 + (job.coded_bytes() / ((4 * links_per_row) + 8)));
  u64 replaced = 0;
  const i64 small_batch = device.is_cuda() ? 1 << 17 : 2048 * device.threads();
  const i64 batch_rows = job.batch_rows((4 * (candidates_per_row + links_per_row)) + (16 * lists.width()));
  const std::string stage = "descent, round " + std::to_string(round + 1);
  for (const Range rows :
       lists.batches(job.visits_are_free() ? lesser(batch_rows, small_batch) : batch_rows)) {
    job.team.report(stage, static_cast<double>(rows.begin - lists.own().begin) /
                               static_cast<double>(lists.own().size() + 1));
    const Buffer<u32> candidates(device, rows.size() * candidates_per_row);
    const Window<Link> own = links.read(rows);
    const auto follow = [&](const Window<Link>& block) {
      for_each(device, candidates.size() / 4,
               FollowLinks{own.data, reinterpret_cast<const FourLinks*>(block.data), block.rows,
                           reinterpret_cast<FourLinks*>(candidates.data())});
    };
    if (linked) {
      follow(linked->window<Link>());
    } else {
      visit_wished(job, links, block_rows, 0, wish_for_linked(own), follow);
    }
    const Window<Key> window = lists.read(rows);
    const Buffer<Key> before(device, rows.size() * lists.width());
    device.copy_in(before.data(), window.data, device.location(), before.bytes());
    offer_candidates(job, vectors, window, candidates, candidates_per_row);
    replaced += add_up(device, before.size(), WasReplaced{before.data(), window.data, job.list_width()});
    lists.write(window);
  }
  return job.team.sum(static_cast<i64>(replaced));
}

}  // namespace shardwork::knn
