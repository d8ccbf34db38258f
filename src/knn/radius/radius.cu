// The public searches within a radius.
#include "shardwork/radius.hpp"

#include "device/algorithms/add_up.hpp"
#include "device/algorithms/select.hpp"
#include "device/cpu/host_limits.hpp"
#include "device/message.hpp"
#include "knn/output.hpp"
#include "knn/radius/pairs.hpp"
#include "knn/request.hpp"
#include "knn/vectors/bulk.hpp"
#include "knn/vectors/copies.hpp"
#include "knn/vectors/scale.hpp"
#include "team/exchange/forest.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

using namespace knn;

Request check_radius_request(Communicator& team, const Source& vectors, const RadiusOptions& options) {
  if (!(options.radius >= 0 && options.radius <= DBL_MAX))
    throw InputError(message("the radius must be finite and not negative, not ", options.radius));
  if (options.metric == Metric::inner_product)
    throw InputError("the inner product is no distance, so it has no radius: use cosine");
  if (!team.all_equal(options.radius)) throw InputError("the ranks were given different options");
  return check_vectors(team, vectors, options.metric);
}

/// Pairs that a device has no room for end on the host.
bool host_holds(const Communicator& team, double pairs_of_shard) {
  return pairs_of_shard * sizeof(Pair) * team.in_process().size <= static_cast<double>(machine_memory());
}

struct IsNearInSample {
  Shape shape;
  const float* rows;
  i64 count;
  float limit;

  SW_HD u64 operator()(i64 index) const {
    const i64 one = index / count;
    const i64 other = index % count;
    if (one >= other) return 0;
    return distance_between(shape, rows + (one * shape.pitch()), rows + (other * shape.pitch())) <= limit ? 1
                                                                                                          : 0;
  }
};

/// The rows of a job, loaded and scaled.
class RadiusSearch {
 public:
  RadiusSearch(Communicator& team, const Source& vectors, const RadiusOptions& options,
               const Request& request, i64 fixed_bytes_per_row)
      : job_{request.sizes, team, 0, plan_for(team, request.sizes, fixed_bytes_per_row), {}},
        rows_(load_rows(job_, vectors, request.vectors, "row", loaded_)),
        distance_factor_(distance_factor(job_.shape.metric, scale_tables(job_, {&rows_}, loaded_))),
        limit_(options.radius == 0
                   ? 0
                   : static_cast<float>(lesser<double>(options.radius / distance_factor_, FLT_MAX))) {}

  const Job& job() const { return job_; }
  const std::vector<i64>& starts() const { return rows_.starts(); }
  double to_callers_units() const { return distance_factor_; }

  Thinning drop_copies() {
    Thinning thinning = thin_copies(job_, rows_, 1);
    job_.rows = rows_.total_rows();
    return thinning;
  }

  /// A radius in the wrong unit would otherwise take hours to fill the memory.
  void refuse_if_pairs_cannot_fit() const {
    constexpr u64 least_telling_pairs = 100;
    if (job_.rows <= most_rows_searched_exactly) return;
    const Window<float> sample = draw_sample(job_, rows_);
    const i64 count = sample.rows.size();
    const u64 near =
        add_up(job_.device(), count * count, IsNearInSample{job_.shape, sample.data, count, limit_});
    if (near < least_telling_pairs) return;
    const double scale = static_cast<double>(job_.rows) / static_cast<double>(count);
    const double pairs = static_cast<double>(near) * scale * scale;
    if (host_holds(job_.team, pairs / 2 / job_.team.size())) return;  // the sample may overstate them
    throw BudgetError(message("a row has about ", std::llround(2 * pairs / static_cast<double>(job_.rows)),
                              " others within this radius, and the memory cannot hold so many pairs"));
  }

  /// It uses the rows up.
  void find_pairs(const PairSink& sink) {
    RowTable<float> rows = std::move(rows_);
    if (job_.shape.is_spatial()) return find_pairs_by_tree(job_, rows, limit_, sink);
    fit_codes_to_bulk(job_, draw_sample(job_, rows));
    find_pairs_by_codes(job_, Vectors(job_, std::move(rows)), limit_, sink);
  }

 private:
  static Plan plan_for(Communicator& team, const Sizes& sizes, i64 fixed_bytes_per_row) {
    Needs needs = needs_of(sizes, team.size());
    needs.fixed_bytes += fixed_bytes_per_row * sizes.rows;
    needs.resident_bytes += sizes.most_own_rows * sizes.value_bytes();
    return make_plan(team, sizes, needs);
  }

  Job job_;
  Magnitudes loaded_;
  RowTable<float> rows_;
  double distance_factor_;
  float limit_;
};

struct SplitPair {
  const Pair* pairs;
  double factor;
  i32* lower_rows;
  i32* upper_rows;
  float* distances;

  SW_HD void operator()(i64 index) const {
    lower_rows[index] = static_cast<i32>(pairs[index].query);
    upper_rows[index] = static_cast<i32>(pairs[index].row);
    distances[index] = static_cast<float>(pairs[index].distance * factor);
  }
};

/// Gathers pairs on the device while they are few, and spills the rest.
class PairStore {
 public:
  explicit PairStore(const Job& job)
      : job_(job), most_held_(greater<i64>(1, job.plan.batch_bytes / 8 / pair_bytes)) {}

  void add(Buffer<Pair> pairs) {
    if (pairs.size() == 0) return;
    count_ += pairs.size();
    if (count_ <= most_held_) return held_.push_back(std::move(pairs));
    if (!host_holds(job_.team, static_cast<double>(count_)))
      throw BudgetError("more pairs lie within this radius than the memory can hold");
    if (!spill_) spill_ = std::make_unique<Spill>(job_.device());
    spill_->append(std::move(pairs).as<u8>());
  }

  /// Collective. The lower rows, the upper rows and the distances.
  std::array<Slice, 3> columns(double factor) const {
    Communicator& team = job_.team;
    const std::vector<i64> starts = team.offsets(count_);
    auto lower_rows = RowTable<i32>::result(team, starts, 1, !spill_);
    auto upper_rows = RowTable<i32>::result(team, starts, 1, !spill_);
    auto distances = RowTable<float>::result(team, starts, 1, !spill_);
    Range rows{0, starts[team.rank()]};
    const auto write = [&](const Buffer<Pair>& pairs) {
      team.report("writing pairs", 0);
      rows = {rows.end, rows.end + pairs.size()};
      const Window<i32> lower = lower_rows.blank(rows);
      const Window<i32> upper = upper_rows.blank(rows);
      const Window<float> lengths = distances.blank(rows);
      for_each(job_.device(), rows.size(),
               SplitPair{pairs.data(), factor, lower.data, upper.data, lengths.data});
      lower_rows.write(lower);
      upper_rows.write(upper);
      distances.write(lengths);
    };
    for (const Buffer<Pair>& pairs : held_) write(pairs);
    for (const Range piece : pieces_of({0, spill_ ? spill_->size() / pair_bytes : 0}, most_held_))
      write(spill_->items<Pair>(piece));
    return {std::move(lower_rows).to_slice(), std::move(upper_rows).to_slice(),
            std::move(distances).to_slice()};
  }

 private:
  static constexpr i64 pair_bytes = sizeof(Pair);

  const Job& job_;
  i64 most_held_;
  i64 count_ = 0;
  std::vector<Buffer<Pair>> held_;
  std::unique_ptr<Spill> spill_;
};

struct UnitePair {
  Forest<u32> forest;
  const Pair* pairs;

  SW_HD void operator()(i64 index) const { forest.unite(pairs[index].query, pairs[index].row); }
};

struct WriteGroup {
  const u32* stand_ins;
  const u32* roots;
  const u32* kept;
  i64* groups;

  SW_HD void operator()(i64 row) const { groups[row] = kept[roots[stand_ins[row]]]; }
};

}  // namespace

NearPairs near_pairs(const Source& vectors, const RadiusOptions& options) {
  Team shards(options.execution, vectors);
  NearPairs found;
  const auto find = [&](Communicator& team) {
    RadiusSearch search(team, vectors, options, check_radius_request(team, vectors, options), 0);
    search.refuse_if_pairs_cannot_fit();
    PairStore store(search.job());
    search.find_pairs([&](Buffer<Pair> pairs) { store.add(std::move(pairs)); });
    std::array<Slice, 3> columns = store.columns(search.to_callers_units());
    const i64 total = team.sum(columns[0].rows);
    if (team.in_process().rank == 0) {
      found.vectors = search.job().rows;
      found.lower_rows.total_rows = found.upper_rows.total_rows = found.distances.total_rows = total;
    }
    return columns;
  };
  for (const std::array<Slice, 3>& columns : shards.collect(find, &found.report)) {
    found.lower_rows.slices.push_back(columns[0]);
    found.upper_rows.slices.push_back(columns[1]);
    found.distances.slices.push_back(columns[2]);
  }
  found.execution = shards.execution_for_results();
  return found;
}

ShardedArray duplicate_groups(const Source& vectors, const RadiusOptions& options) {
  return Team(options.execution, vectors).collect_slices([&](Communicator& team) {
    Device& device = team.device();
    RadiusSearch search(team, vectors, options, check_radius_request(team, vectors, options),
                        thinning_bytes_per_row);
    const Range own{search.starts()[team.rank()], search.starts()[team.rank() + 1]};
    // Without this, n equal rows would be n^2 pairs.
    const Thinning thinning = search.drop_copies();
    const Buffer<u32> parents = sequence<u32>(device, thinning.kept.size());
    search.find_pairs([&](Buffer<Pair> pairs) {
      for_each(device, pairs.size(), UnitePair{{parents.data()}, pairs.data()});
    });
    join_forests(team, parents);
    auto groups = Buffer<i64>::result(device, own.size());
    for_each(device, own.size(),
             WriteGroup{thinning.stand_ins.data() + own.begin, parents.data(), thinning.kept.data(),
                        groups.data()});
    return to_slice(std::move(groups), own.begin);
  });
}

}  // namespace shardwork
