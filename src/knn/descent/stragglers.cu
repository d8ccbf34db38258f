#include "knn/descent/stragglers.hpp"

#include "device/algorithms/add_up.hpp"
#include "device/algorithms/select.hpp"
#include "knn/vectors/chosen_rows.hpp"

namespace shardwork::knn {
namespace {

// To search more rows exactly costs more than to scan the cells for all.
i64 most_stragglers(const Job& job) { return lesser<i64>(job.rows / 8, 1 << 15); }

// A mark that no list can lose.
constexpr Key searched_mark = 0;

struct CountGiven {
  const Key* lists;
  int width;
  int k;

  SW_HD u64 operator()(i64 row) const { return lower_bound(lists + (row * width), {0, k}, no_key); }
};

struct TakeMark {
  const Key* lists;
  int width;
  i64 place;
  Key* marks;

  SW_HD void operator()(i64 row) const { marks[row] = lists[(row * width) + place]; }
};

struct EraseLostMark {
  const Key* lists;
  int width;
  int k;
  Key* marks;

  // A tie with the last neighbour is as good as it is.
  SW_HD void operator()(i64 row) const {
    if (marks[row] > (lists[(row * width) + k - 1] | no_row)) marks[row] = no_key;
  }
};

struct HasNoMark {
  const Key* marks;

  SW_HD bool operator()(i64 row) const { return marks[row] == no_key; }
};

struct MarkSearched {
  const i64* rows;
  Key* marks;

  SW_HD void operator()(i64 index) const { marks[rows[index]] = searched_mark; }
};

}  // namespace

Stragglers::Stragglers(const Job& job, const Vectors& vectors, const RowTable<Key>& lists)
    : job_(job),
      vectors_(vectors),
      marks_(job.device(), lists.own().size()),
      allowance_(most_stragglers(job)) {
  const int width = job.list_width();
  const std::vector<Range> batches = lists.batches(job.plan.block_rows);
  i64 given = 0;
  for (const Range rows : batches)
    given +=
        static_cast<i64>(add_up(job.device(), rows.size(), CountGiven{lists.read(rows).data, width, job.k}));
  const i64 place = job.team.sum(given) / job.rows / 2;
  for (const Range rows : batches) {
    for_each(job.device(), rows.size(),
             TakeMark{lists.read(rows).data, width, place, marks_.data() + (rows.begin - lists.own().begin)});
  }
}

Stragglers::Outcome Stragglers::catch_up(RowTable<Key>& lists) {
  for (const Range rows : lists.batches(job_.plan.block_rows)) {
    for_each(job_.device(), rows.size(),
             EraseLostMark{lists.read(rows).data, job_.list_width(), job_.k,
                           marks_.data() + (rows.begin - lists.own().begin)});
  }
  const Buffer<i64> chosen = select_indices(job_.device(), marks_.size(), HasNoMark{marks_.data()});
  const i64 count = chosen.size() - 1;
  const i64 total = job_.team.sum(count);
  const i64 found_before = std::exchange(last_found_, total);
  if (total == 0 || total > job_.rows / 2) return Outcome::caught_up;
  if (total > allowance_) return Outcome::too_many;
  allowance_ -= total;
  for_each(job_.device(), count, MarkSearched{chosen.data(), marks_.data()});
  const ChosenRows rows(job_, vectors_, chosen);
  rows.search(lists);
  rows.offer_to_all(lists);
  // Rows that list only each other come out round by round, until their number drops steeply.
  return 8 * total > found_before ? Outcome::more_may_come : Outcome::caught_up;
}

}  // namespace shardwork::knn
