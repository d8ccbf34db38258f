#include "knn/index/answer.hpp"

#include "device/algorithms/add_up.hpp"
#include "device/message.hpp"
#include "knn/index/lookup.hpp"
#include "knn/request.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::knn {
namespace {

// From here on a sample of the queries is searched exactly, in case they are unlike the vectors.
constexpr i64 least_checked_queries = 256;
constexpr i64 queries_per_sampled_one = 16;
constexpr Range sampled_queries{64, 512};
// The vectors' own sample then serves every usual k.
constexpr int least_coverage_width = 32;

struct IsAllowed {
  const u8* mask;

  SW_HD u64 operator()(i64 id) const { return mask[id] != 0 ? 1 : 0; }
};

/// The caller's mask, whole, on this shard's device.
class LoadedMask {
 public:
  LoadedMask(Communicator& team, const Source& source, i64 vectors) : allowed_(vectors) {
    const SourceFormat format = agree_on_format(team, source);
    if (format.columns == 0) return;
    if (format.columns != 1 || !format.holds_only(Dtype::uint8))
      throw InputError("the mask must be one column of booleans");
    if (source.rows() != vectors)
      throw InputError(message("the mask has ", source.rows(), " entries, for ", vectors, " vectors"));
    input_.emplace(team, source, Range{0, vectors}, Dtype::uint8, 1);
    mask_.allows = static_cast<const u8*>(input_->read({0, vectors}));
    allowed_ = static_cast<i64>(add_up(team.device(), vectors, IsAllowed{mask_.allows}));
    if (!team.all_equal(allowed_)) throw InputError("the ranks were given different masks");
    mask_.is_sparse = allowed_ <= vectors / 4;
  }

  Mask mask() const { return mask_; }
  i64 allowed() const { return allowed_; }

 private:
  std::optional<ShardInput> input_;
  Mask mask_;
  i64 allowed_;
};

/// Exact search has no probes.
struct Effort {
  int probes = 0;
  double recall = 1;
  i64 sampled_rows = 0;
};

class EffortChoice {
 public:
  // Beyond a third of the cells, exact search costs no more.
  EffortChoice(const Job& job, const IndexPart& part, Mask mask, double wanted)
      : job_(job),
        part_(part),
        mask_(mask),
        wanted_(wanted),
        most_useful_(static_cast<int>(lesser<i64>(part.cells() / 3, most_probes))) {}

  Effort for_queries(const RowTable<float>& queries) const {
    const i64 count = queries.total_rows();
    const bool is_checked = count >= least_checked_queries;
    const bool is_masked = mask_.allows != nullptr;
    // The vectors' own sample says nothing about the neighbours under a mask.
    if (most_useful_ == 0 || count == 0 || mask_.is_sparse || (is_masked && !is_checked)) return {};
    Coverage& usual = coverage_of_vectors();
    Effort effort = effort_from(usual);
    if (effort.probes == 0 || !is_checked) return effort;

    const i64 sampled =
        std::clamp(count / queries_per_sampled_one, sampled_queries.begin, sampled_queries.end);
    Coverage actual = coverage_of(draw_shared_rows(job_, queries, Draw::recall_sample, sampled),
                                  part_.segments, mask_, job_.k);
    const Recall found = actual.recall_with(effort.probes, job_.k);
    if (found.mean - found.standard_error < wanted_) return effort_from(actual);
    return {effort.probes, lesser(effort.recall, found.mean), effort.sampled_rows + sampled};
  }

 private:
  Effort effort_from(Coverage& coverage) const {
    const int probes = coverage.probes_for(wanted_, job_.k);
    if (probes == 0) return {};
    return {probes, coverage.recall_with(probes, job_.k).mean, coverage.queries()};
  }

  std::vector<i32> ranks_of(const Window<float>& sample, std::span<const std::shared_ptr<Segment>> segments,
                            Mask mask, int width) const {
    const Lookup lookup(job_, segments, part_.training->centres, mask, width);
    std::vector<i32> ranks;
    for (const Range rows : pieces_of(sample.rows, lookup.most_queries(most_useful_))) {
      job_.team.report("sampling", static_cast<double>(rows.begin) / static_cast<double>(sample.rows.size()));
      const CodedWindow queries = encode(job_, {sample.data + (rows.begin * job_.shape.pitch()), rows, {}});
      const std::vector<i32> found = lookup.ranks_of_cells(queries, lookup.exactly(queries), most_useful_);
      ranks.insert(ranks.end(), found.begin(), found.end());
    }
    return ranks;
  }

  Coverage coverage_of(const Window<float>& sample, std::span<const std::shared_ptr<Segment>> segments,
                       Mask mask, int width) const {
    return {ranks_of(sample, segments, mask, width), width, most_useful_};
  }

  // A vector's first neighbour is itself, or under the inner product a row like the next ones.
  Coverage& coverage_of_vectors() const {
    Training& training = *part_.training;
    if (job_.team.min(training.coverage.width()) >= job_.k) return training.coverage;
    const int width = greater(job_.k, least_coverage_width);
    const std::vector<i32> with_self = ranks_of(training.sample, {part_.segments.data(), 1}, {}, width + 1);
    std::vector<i32> ranks;
    for (std::size_t index = 0; index < with_self.size(); ++index) {
      if (index % (width + 1) != 0) ranks.push_back(with_self[index]);
    }
    return training.coverage = Coverage(std::move(ranks), width, most_useful_);
  }

  const Job& job_;
  const IndexPart& part_;
  Mask mask_;
  double wanted_;
  int most_useful_;
};

SourceFormat check_queries(Communicator& team, const IndexPart& part, const Source& source,
                           const SearchOptions& options) {
  check_recall(options.recall);
  if (!team.all_equal(
          std::array<u64, 3>{static_cast<u64>(options.k), options.exact, bits_as<u64>(options.recall)}))
    throw InputError("the ranks were given different options");
  const SourceFormat format = agree_on_format(team, source);
  if (format.columns != part.shape.length)
    throw InputError(
        message("the queries are ", format.columns, " long, and the vectors ", part.shape.length));
  if (const i64 count = team.sum(share_of(team, source).size()); count > max_vectors)
    throw InputError(message("there are ", count, " queries, and the limit is ", max_vectors));
  return format;
}

/// Whether the queries, their lists and the result fit beside the index and a batch.
bool queries_fit(const Job& job, const IndexPart& part, i64 own_queries) {
  const i64 bytes = own_queries * (job.value_bytes() + (16 * i64{job.k}));
  if (job.team.max(bytes) <= job.plan.batch_bytes / 8) return true;
  const i64 held = (part.held_rows() * job.coded_bytes()) + job.plan.batch_bytes;
  return part.plan.resident && job.team.all_budgets_allow((held + bytes) / 2 * 3);
}

RowTable<Key> find_lists(const Job& job, const Lookup& lookup, const RowTable<float>& queries, int probes) {
  Communicator& team = job.team;
  const i64 pitch = job.shape.pitch();
  RowTable<Key> lists(team, queries.starts(), job.k, job.plan.resident);
  const std::vector<Range> batches = queries.batches(divide_up(lookup.most_queries(probes), team.size()));
  for (std::size_t batch = 0; batch < batches.size(); ++batch) {
    team.report("searching", static_cast<double>(batch) / static_cast<double>(batches.size()));
    const Range rows = batches[batch];
    const std::vector<i64> starts = team.offsets(rows.size());
    if (starts.back() == 0) continue;
    const Buffer<float> values = all_gather(team, queries.read(rows).data, rows.size() * pitch);
    const CodedWindow all = encode_unless_spatial(job, {values.data(), {0, starts.back()}, {}});
    const Buffer<Key> found = probes == 0 ? lookup.exactly(all) : lookup.by_cells(all, probes);
    const Window<Key> window = lists.blank(rows);
    job.device().copy_in(window.data, found.data() + (starts[team.rank()] * job.k), job.device().location(),
                         rows.size() * job.k * i64{sizeof(Key)});
    lists.write(window);
  }
  return lists;
}

}  // namespace

KnnPart answer_queries(Communicator& team, const IndexPart& part, const Source& source,
                       const SearchOptions& options) {
  const SourceFormat format = check_queries(team, part, source, options);
  const LoadedMask loaded(team, options.mask, part.rows());
  const bool is_masked = loaded.mask().allows != nullptr;
  check_k(options.k, loaded.allowed(),
          message(is_masked ? "the mask's " : "the index's ", loaded.allowed(), " vectors"));
  Job job = part.job_in(team);
  job.k = static_cast<int>(options.k);
  job.plan.resident = queries_fit(job, part, share_of(team, source).size());
  Magnitudes stored = part.stored;
  const RowTable<float> queries = load_like_index(job, part, source, format, "query", stored);

  const bool is_exact = options.exact || options.recall == 1;
  const Effort effort =
      is_exact ? Effort{} : EffortChoice(job, part, loaded.mask(), options.recall).for_queries(queries);
  KnnInfo info{queries.total_rows(),
               part.rows(),
               job.shape.length,
               options.k,
               effort.probes == 0 ? KnnMethod::exact : KnnMethod::cells,
               effort.recall,
               effort.sampled_rows,
               effort.probes};
  info.metric = part.metric;
  info.answers_queries = true;
  const Lookup lookup(job, part.segments, part.training->centres, loaded.mask(), job.k);
  return part_from(info, write_output(job, queries, find_lists(job, lookup, queries, effort.probes), {},
                                      {false, part.factor, "query"}));
}

}  // namespace shardwork::knn
