// An index to and from its .npz file, which holds the stored rows in the order of their ids, and their cells.
// docs/search.md describes it.
#include "device/algorithms/add_up.hpp"
#include "device/algorithms/digest.hpp"
#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "knn/index/index_state.hpp"
#include "knn/metric_names.hpp"
#include "knn/vectors/scale.hpp"
#include "team/exchange/collectives.hpp"
#include "team/results/npz_reader.hpp"
#include "team/results/npz_writer.hpp"

namespace shardwork {
namespace {

using namespace knn;

constexpr int file_version = 1;

/// This shard's even share of each array of the file.
struct Contents {
  Slice rows;
  Slice cells;
  Slice centres;

  u64 digest_terms(Device& device) const {
    return digest_term(device, 0, rows) + digest_term(device, 1, cells) + digest_term(device, 2, centres);
  }
};

template <class T>
Slice share_as_slice(Communicator& team, const T* all, i64 rows, i64 columns) {
  const Range own = even_share(rows, team.rank(), team.size());
  Buffer<T> copy(team.device(), own.size() * columns);
  team.device().copy_in(copy.data(), all + (own.begin * columns), copy.location(), copy.bytes());
  return to_slice(std::move(copy), own.begin, columns);
}

Contents contents_of(Communicator& team, const IndexPart& part) {
  Job job = part.job_in(team);
  job.plan.resident = false;  // a GPU need not have room for a second copy
  auto rows =
      RowTable<float>::result(team, even_boundaries(part.rows(), team.size()), job.shape.pitch(), false);
  join_segments(job, part, 0, rows);
  const Buffer<u32> cells(team.device(), part.rows());
  for (const auto& segment : part.segments) {
    const Buffer<u32>& own = segment->own_cells();
    all_gather_into(team, own.data(), team.offsets(own.size()), cells.data() + segment->ids().begin);
  }
  return {std::move(rows).to_slice(), share_as_slice(team, cells.data(), part.rows(), 1),
          share_as_slice(team, part.training->centres.values, part.cells(), job.shape.pitch())};
}

Figures figures_of(const IndexPart& part, Digest digest) {
  std::vector<i64> ends;
  ends.reserve(part.segments.size());
  for (const auto& segment : part.segments) ends.push_back(segment->ids().end);
  Figures figures;
  figures.add_text("job", "index")
      .add_integer("version", file_version)
      .add_integer("vectors", part.rows())
      .add_integer("length", part.shape.length)
      .add_text("metric", metric_names.at(static_cast<std::size_t>(part.metric)))
      .add_flag("precise", part.shape.has_residuals)
      .add_integer("cells", part.cells())
      .add_integer("seed", static_cast<i64>(part.seed))
      .add_integers("segments", ends)
      .add_number("factor", part.factor)
      .add_number("least", lesser(part.stored.least, part.stored.largest))
      .add_number("largest", part.stored.largest)
      .add_flag("has_negative", part.stored.has_negative)
      .add_text("digest", digest.text());
  return figures;
}

/// Counts the rows that no index could have stored.
struct IsImpossibleRow {
  Shape shape;
  const float* rows;

  SW_HD u64 operator()(i64 index) const {
    const float* row = rows + (index * shape.pitch());
    for (int column = 0; column < shape.stride(); ++column) {
      if (!(fabs(row[column] + shape.residual(row, column)) <= 2 * largest_value)) return 1;
    }
    return 0;
  }
};

struct IsNoCell {
  const u32* cells;
  i64 count;

  SW_HD u64 operator()(i64 row) const { return cells[row] >= count ? 1 : 0; }
};

class IndexReader {
 public:
  IndexReader(Communicator& team, const std::filesystem::path& path)
      : team_(team), file_(team, path, "index", file_version) {}

  IndexPart read() {
    IndexPart part = part_in_figures();
    const std::vector<i64> ends = file_.figures().integers("segments").value_or(std::vector<i64>{});
    file_.require("segments", !ends.empty() && ends.front() > 0 && ends.back() <= max_vectors &&
                                  std::ranges::adjacent_find(ends, std::greater_equal<>()) == ends.end());
    file_.require("vectors", file_.figures().integer("vectors") == ends.back());
    const i64 cells = cells_of_index(part.shape, ends.front());
    file_.require("cells", file_.figures().integer("cells") == cells);
    const NpyArray rows = table("rows", Dtype::float32, ends.back(), part.shape.pitch());
    const NpyArray cell_of_row = table("cells", Dtype::uint32, ends.back(), 1);
    const NpyArray centres = table("centres", Dtype::float32, cells, part.shape.pitch());

    plan_growth(team_, part, ends.back(), divide_up(ends.back(), team_.size()) + std::ssize(ends));
    Job job = part.job_in(team_);
    for (const i64 end : ends) {
      const i64 first_id = part.rows();
      RowTable<float> table(team_, even_boundaries(end - first_id, team_.size()), job.shape.pitch(),
                            job.plan.resident);
      for (const Range batch : table.batches(job.batch_rows(0))) {
        team_.report("reading",
                     static_cast<double>(first_id + batch.begin) / static_cast<double>(ends.back()));
        const Window<float> window = table.blank(batch);
        read_rows(job.shape, rows, 0, {first_id + batch.begin, first_id + batch.end}, window.data);
        table.write(window);
      }
      if (first_id == 0) {
        part.training = fit_codes(job, table);
        part.training->centres = read_centres(job, centres, cells);
      }
      Buffer<u32> own_cells =
          read_cells(cell_of_row, {first_id + table.own().begin, first_id + table.own().end}, cells);
      part.segments.push_back(
          std::make_shared<Segment>(job, first_id, std::move(table), std::move(own_cells), cells));
    }
    file_.check_digest(sum_of_terms(team_, terms_));
    return part;
  }

 private:
  IndexPart part_in_figures() const {
    const Figures& figures = file_.figures();
    const auto number = [&](const char* name, double least) {
      const double value = figures.number(name).value_or(-1);
      file_.require(name, value >= least && value <= DBL_MAX);
      return value;
    };
    const auto flag = [&](const char* name) {
      file_.require(name, figures.flag(name).has_value());
      return figures.flag(name).value_or(false);
    };
    const auto* const metric = std::ranges::find(metric_names, figures.text("metric").value_or(""));
    file_.require("metric", metric != metric_names.end());
    const i64 length = figures.integer("length").value_or(0);
    file_.require("length", length >= 1 && length <= max_vector_length);
    file_.require("seed", figures.integer("seed").has_value());
    IndexPart part;
    part.metric = static_cast<Metric>(metric - metric_names.begin());
    part.shape = shape_of_index(part.metric, length, flag("precise"));
    part.seed = static_cast<u64>(figures.integer("seed").value_or(0));
    part.factor = number("factor", 1);
    part.stored = {number("least", 0), number("largest", 0), flag("has_negative")};
    return part;
  }

  NpyArray table(const char* name, Dtype dtype, i64 rows, i64 columns) const {
    NpyArray array = file_.array(name);
    if (array.dtype() != dtype || array.shape != std::vector{rows, columns})
      throw file_.refusal(message("its ", name, " do not have the type and shape that it records"));
    return array;
  }

  /// `number` is the array's in the digest.
  void copy_rows(const NpyArray& array, u64 number, Range rows, void* to) {
    const i64 row_bytes = array.shape[1] * array.item_bytes;
    team_.device().copy_in(to, array.bytes.data() + (rows.begin * row_bytes), Location::host(),
                           rows.size() * row_bytes);
    terms_ += digest_term(team_.device(), number, rows.begin * row_bytes, to, rows.size() * row_bytes);
  }

  void read_rows(Shape shape, const NpyArray& array, u64 number, Range rows, float* to) {
    copy_rows(array, number, rows, to);
    if (add_up(team_.device(), rows.size(), IsImpossibleRow{shape, to}) > 0)
      throw file_.refusal("it holds a value that is NaN or infinite");
  }

  CodedWindow read_centres(const Job& job, const NpyArray& array, i64 cells) {
    const Range own = even_share(cells, team_.rank(), team_.size());
    Buffer<float> values(team_.device(), own.size() * job.shape.pitch());
    read_rows(job.shape, array, 2, own, values.data());
    values = all_gather(team_, values.data(), values.size());
    return encode(job, {values.data(), {0, cells}, std::move(values)});
  }

  Buffer<u32> read_cells(const NpyArray& array, Range ids, i64 cells) {
    Buffer<u32> own(team_.device(), ids.size());
    copy_rows(array, 1, ids, own.data());
    if (add_up(team_.device(), own.size(), IsNoCell{own.data(), greater<i64>(cells, 1)}) > 0)
      throw file_.refusal("it puts a vector in a cell that it does not have");
    return own;
  }

  Communicator& team_;
  NpzReader file_;
  u64 terms_ = 0;
};

}  // namespace

Digest VectorIndex::digest() const {
  const std::scoped_lock lock(state_->in_use);
  return state_->team.collect_digest([&](Communicator& team) {
    return contents_of(team, state_->part_of(team)).digest_terms(team.device());
  });
}

void save_index(const VectorIndex& index, const std::filesystem::path& path) {
  VectorIndex::State& state = index.state();
  const std::scoped_lock lock(state.in_use);
  state.team.run([&](Communicator& team) {
    const Contents contents = contents_of(team, state.part_of(team));
    NpzWriter file(team);
    file.add_table("rows", contents.rows);
    file.add_table("cells", contents.cells);
    file.add_table("centres", contents.centres);
    file.write(path,
               figures_of(state.part_of(team), sum_of_terms(team, contents.digest_terms(team.device()))));
  });
}

VectorIndex load_index(const std::filesystem::path& path, const Execution& execution) {
  const auto state = std::make_shared<VectorIndex::State>(execution, Source());
  state->build([&](Communicator& team) { return IndexReader(team, path).read(); });
  return VectorIndex(state);
}

}  // namespace shardwork
