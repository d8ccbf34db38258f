#include "knn/method.hpp"

#include <functional>
#include <optional>

#include "knn/descent/descent.hpp"
#include "knn/descent/stragglers.hpp"
#include "knn/request.hpp"
#include "knn/search/sample.hpp"
#include "knn/search/search.hpp"
#include "knn/spatial/nearest.hpp"
#include "knn/vectors/bulk.hpp"
#include "knn/vectors/chosen_rows.hpp"
#include "knn/vectors/components.hpp"
#include "knn/vectors/copies.hpp"
#include "knn/vectors/scale.hpp"

namespace shardwork::knn {
namespace {

constexpr int most_rounds = 200;

// Beyond a third of all rows, exact search costs no more.
i64 most_useful_probes(const Job& job, const InvertedLists& inverted) {
  const std::vector<u32> starts = inverted.starts.to_vector();
  u64 pairs_in_cells = 0;
  for (i64 cell = 0; cell < job.cell_count(); ++cell) {
    const u64 size = starts[cell + 1] - starts[cell];
    pairs_in_cells += size * size;
  }
  const auto probes = static_cast<i64>(static_cast<u64>(job.rows * job.rows) / 3 / pairs_in_cells);
  return lesser<i64>(probes, most_probes);
}

/// The probes to begin with, or 0 if the cells say too little about the neighbours.
i64 first_probes(const std::vector<double>& coverage, i64 most, double wanted) {
  // Descent finds about two thirds of what a scan misses.
  const double hopeful = 1 - (4 * (1 - wanted));
  if (most == 0 || coverage[most] < hopeful) return 0;
  i64 probes = 1;
  while (probes < most && coverage[probes] < (probes < 128 ? wanted : hopeful)) ++probes;
  return probes;
}

/// Makes the output from lists that are numbered as the job's rows are, or by place if there are inverted
/// lists.
using Writer = std::function<Output(const RowTable<Key>&, const InvertedLists*)>;

/// The approximate methods. Each gives nothing if it falls short of the wanted recall.
class Approximation {
 public:
  Approximation(const Job& job, const Vectors& vectors, Window<float> sampled, double wanted,
                const Writer& write, KnnInfo& info)
      : job_(job),
        vectors_(vectors),
        sample_(job, vectors, std::move(sampled)),
        wanted_(wanted),
        write_(write),
        info_(info) {}

  std::optional<Output> from_random_lists() {
    const Vectors::KeepVisitors visitors(vectors_);
    RowTable<Key> lists = empty_lists(job_, vectors_);
    fill_lists(job_, vectors_, lists, Lists::short_ones);
    return by_descent(lists, nullptr);
  }

  std::optional<Output> from_start(const Source& start, Range share, i64 columns) {
    const Vectors::KeepVisitors visitors(vectors_);
    RowTable<Key> lists = empty_lists(job_, vectors_);
    {
      ShardInput ids(job_.team, start, share, Dtype::int64, columns);
      offer_ids(job_, vectors_, ids, columns, lists);
    }
    Stragglers stragglers(job_, vectors_, lists);
    // Random rows hardly ever beat a good list, but they lead rows out that list only each other.
    fill_lists(job_, vectors_, lists, Lists::all);
    return by_descent(lists, &stragglers);
  }

  std::optional<Output> by_inverted_lists() {
    const InvertedLists inverted = build_inverted_lists(job_, vectors_);
    const i64 most = most_useful_probes(job_, inverted);
    Range ranks{0, first_probes(sample_.coverage_of(inverted), most, wanted_)};
    if (ranks.size() == 0) return std::nullopt;
    const Vectors sorted(job_, reorder(job_, vectors_.table(), inverted.order));
    const Vectors::KeepVisitors visitors(sorted);
    RowTable<Key> lists = empty_lists(job_, sorted);
    for (; ranks.size() > 0; ranks = {ranks.end, lesser(2 * ranks.end, most)}) {
      scan_inverted_lists(job_, inverted, sorted, ranks, lists);
      if (ranks.begin == 0 && sample_.has_hubs())
        ChosenRows(job_, sorted, sample_.hubs_among(inverted, lists.own())).offer_to_all(lists);
      info_.probes = static_cast<int>(ranks.end);
      fill_lists(job_, sorted, lists, Lists::short_ones);
      if (!descend(sorted, lists, &inverted, nullptr, 1 - wanted_)) continue;
      info_.method = KnnMethod::cells;
      return write_(lists, &inverted);
    }
    return std::nullopt;
  }

 private:
  std::optional<Output> by_descent(RowTable<Key>& lists, Stragglers* stragglers) {
    if (!descend(vectors_, lists, nullptr, stragglers, lesser(1 - wanted_, 0.01))) return std::nullopt;
    info_.method = KnnMethod::descent;
    return write_(lists, nullptr);
  }

  /// Succeeds once a round replaces only the share `few` of the entries and the recall is there; gives up at
  /// a tenth.
  bool descend(const Vectors& vectors, RowTable<Key>& lists, const InvertedLists* inverted,
               Stragglers* stragglers, double few) {
    const auto entries = static_cast<double>(job_.rows * lists.width());
    while (true) {
      const double replaced =
          static_cast<double>(descend_once(job_, vectors, info_.rounds++, lists)) / entries;
      if (stragglers != nullptr) {
        const Stragglers::Outcome outcome = stragglers->catch_up(lists);
        if (outcome == Stragglers::Outcome::too_many && wanted_ > 0) return false;
        // A row that was given half of its neighbours takes two rounds to find the rest.
        const bool needs_another_round = outcome == Stragglers::Outcome::more_may_come || info_.rounds < 2;
        if (needs_another_round && info_.rounds < most_rounds) continue;
      }
      const bool has_stalled = replaced <= few / 10 || info_.rounds >= most_rounds;
      if (replaced > few && !has_stalled) continue;
      const Recall recall = sample_.recall_of(lists, inverted);
      if (recall.reaches(wanted_) || wanted_ == 0) {
        info_.recall = recall.mean;
        info_.sampled_rows = sample_.size();
        return true;
      }
      if (has_stalled) return false;
    }
  }

  const Job& job_;
  const Vectors& vectors_;
  Sample sample_;
  double wanted_;
  const Writer& write_;
  KnnInfo& info_;
};

/// The vectors' own neighbours, where the tree does not serve.
Output search_among(const Job& job, const Vectors& vectors, Window<float> sampled, const Source& source,
                    const KnnOptions& options, i64 start_columns, const Writer& write, KnnInfo& info) {
  const bool has_start = options.random_start || start_columns > 0;
  if (job.may_approximate && (has_start || job.rows > most_rows_searched_exactly)) {
    Approximation approximation(job, vectors, std::move(sampled), options.recall, write, info);
    std::optional<Output> output;
    if (options.random_start) output = approximation.from_random_lists();
    if (start_columns > 0)
      output = approximation.from_start(options.start, share_of(job.team, source), start_columns);
    if (!output && job.rows > most_rows_searched_exactly) output = approximation.by_inverted_lists();
    if (output) return std::move(*output);
  }
  return write(search_exactly(job, vectors, vectors, job.k), nullptr);
}

/// A row past the first k + 1 copies is in no list, and has the list of the last of those.
Output search_without_copies(Job& job, RowTable<float> rows, const KnnOptions& options, OutputForm form,
                             KnnInfo& info) {
  const RowTable<float> given_rows(job.team, rows.starts(), 0, true);
  const Thinning thinning = thin_copies(job, rows, job.k + 1);
  job.rows = rows.total_rows();
  Window<float> sampled = draw_sample(job, rows);
  fit_codes_to_bulk(job, sampled);
  fit_components(job, sampled);
  const Writer write = [&](const RowTable<Key>& lists, const InvertedLists* inverted) {
    if (inverted == nullptr)
      return write_output(job, given_rows, lists, {thinning.stand_ins.data(), thinning.kept.data()}, form);
    const Buffer<u32> places = composed(inverted->places, thinning.stand_ins);
    const Buffer<u32> order = composed(thinning.kept, inverted->order);
    return write_output(job, given_rows, lists, {places.data(), order.data()}, form);
  };
  return search_among(job, Vectors(job, std::move(rows)), std::move(sampled), {}, options, 0, write, info);
}

}  // namespace

KnnPart part_from(KnnInfo info, Output output) {
  info.underflowed_rows = output.underflowed_rows;
  if (output.unresolved_rows > 0) {
    const double unresolved = static_cast<double>(output.unresolved_rows) / static_cast<double>(info.rows);
    info.recall = greater(0.0, info.recall - unresolved);
  }
  return {info, std::move(output)};
}

KnnPart find_neighbors(Communicator& team, const Source& source, const KnnOptions& options) {
  const Request request = check_request(team, source, options);
  Job job{request.sizes, team, options.seed, make_plan(team, request.sizes), {}};
  KnnInfo info{job.rows, job.rows, job.shape.length, options.k};
  info.metric = options.metric;
  info.include_self = options.include_self;
  info.answers_queries = request.queries.columns > 0;

  Magnitudes seen;
  RowTable<float> rows = load_rows(job, source, request.vectors, "row", seen);
  std::vector<RowTable<float>*> tables{&rows};
  std::optional<RowTable<float>> query_rows;
  if (request.queries.columns > 0)
    tables.push_back(&query_rows.emplace(load_rows(job, options.queries, request.queries, "query", seen)));
  const OutputForm form{options.include_self, scale_tables(job, tables, seen), query_rows ? "query" : "row"};
  const RowTable<float>& asking = query_rows ? *query_rows : rows;
  info.rows = asking.total_rows();
  if (job.shape.is_spatial() && !job.may_approximate)
    return part_from(info, write_output(job, asking, search_spatially(job, rows, asking, job.k), {}, form));

  Window<float> sampled = draw_sample(job, rows);
  const bool has_start = options.random_start || request.start.columns > 0;
  const bool writes_own_products = job.shape.is_dot() && options.include_self;
  if (job.may_approximate && !has_start && !writes_own_products && has_many_copies(job, sampled)) {
    sampled = {};
    Output output = search_without_copies(job, std::move(rows), options, form, info);
    return part_from(info, std::move(output));
  }
  fit_codes_to_bulk(job, sampled);
  if (!query_rows) fit_components(job, sampled);
  const Vectors vectors(job, std::move(rows));
  if (query_rows) {
    const Vectors queries(job, std::move(*query_rows));
    return part_from(
        info, write_output(job, queries.table(), search_exactly(job, vectors, queries, job.k), {}, form));
  }
  const Writer write = [&](const RowTable<Key>& lists, const InvertedLists* inverted) {
    const Numbering numbering =
        inverted == nullptr ? Numbering{} : Numbering{inverted->places.data(), inverted->order.data()};
    return write_output(job, vectors.table(), lists, numbering, form);
  };
  Output output =
      search_among(job, vectors, std::move(sampled), source, options, request.start.columns, write, info);
  return part_from(info, std::move(output));
}

}  // namespace shardwork::knn
