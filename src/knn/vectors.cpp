#include "knn/vectors.hpp"

#include "device/atomics.hpp"
#include "device/launch.hpp"
#include "device/message.hpp"
#include "device/pack.hpp"
#include "team/collectives.hpp"

namespace shardwork::knn {
namespace {

// The unit in which rows are copied.
struct alignas(16) Octet {
  float values[8];
};

constexpr u32 infinity_bits = 0x7f800000;
constexpr i64 octets_per_segment = 2048;

struct Extremes {
  u64 largest_bits;
  u64 first_invalid;

  SW_HD static Extremes identity() { return {0, ~u64{0}}; }
  SW_HD void merge(const Extremes& other) {
    largest_bits = greater(largest_bits, other.largest_bits);
    first_invalid = lesser(first_invalid, other.first_invalid);
  }
};

template <class T>
struct ConvertRows {
  using Value = Extremes;
  const T* from;
  Shape shape;
  i64 octets;
  Octet* to;
  Extremes* extremes;

  SW_HD Range items(i64 segment) const {
    return {segment * octets_per_segment, lesser(octets, (segment + 1) * octets_per_segment)};
  }
  SW_HD Extremes load(i64 index) const {
    const i64 row = index / (shape.stride() / 8);
    const auto first = static_cast<int>((8 * index) - (row * shape.stride()));
    Octet octet{};
    Extremes seen = Extremes::identity();
    for (int column = 7; column >= 0; --column) {
      if (first + column >= shape.length) continue;
      octet.values[column] = static_cast<float>(from[(row * shape.length) + first + column]);
      const u32 bits = bits_as<u32>(octet.values[column]) & 0x7fffffffU;
      seen.largest_bits = greater<u64>(seen.largest_bits, bits);
      if (bits >= infinity_bits) seen.first_invalid = (8 * index) + column;
    }
    to[index] = octet;
    return seen;
  }
  SW_HD void store(i64 /*segment*/, Extremes seen) const {
    atomic_max(&extremes->largest_bits, seen.largest_bits);
    atomic_min(&extremes->first_invalid, seen.first_invalid);
  }
};

struct Scale {
  double factor;
  Octet* octets;

  SW_HD void operator()(i64 index) const {
    Octet octet = octets[index];
    for (float& value : octet.values) value = static_cast<float>(value * factor);
    octets[index] = octet;
  }
};

struct NormalizeRow {
  Shape shape;
  float* rows;

  SW_HD void operator()(i64 index) const {
    float* row = rows + (index * shape.stride());
    if (!normalize(row, shape.length, row)) row[0] = zero_vector_mark;
  }
};

// Copies the rows of a window that are wanted: row r of `to` is row wanted(r).
template <class Wanted>
struct TakeRows {
  Wanted wanted;
  const Octet* from;
  Range from_rows;
  Octet* to;
  i64 first;
  int octets;

  SW_HD void operator()(i64 index) const {
    const i64 row = wanted(first + (index / octets));
    if (from_rows.contains(row)) to[index] = from[((row - from_rows.begin) * octets) + (index % octets)];
  }
};

template <class Wanted>
void take_rows(const Job& job, const Wanted& wanted, const Window<float>& from, const Window<float>& to) {
  const int octets = job.shape.stride() / 8;
  for_each(job.device(), to.rows.size() * octets,
           TakeRows<Wanted>{wanted, reinterpret_cast<const Octet*>(from.data), from.rows,
                            reinterpret_cast<Octet*>(to.data), to.rows.begin, octets});
}

struct Listed {
  const u32* rows;

  SW_HD i64 operator()(i64 index) const { return rows[index]; }
};

// The first draw that gives `row` or a later one.
i64 first_draw_from(const DrawnRows& drawn, i64 row) {
  Range draws{0, drawn.count};
  while (draws.size() > 0) {
    const i64 middle = draws.begin + (draws.size() / 2);
    draws = drawn(middle) < row ? Range{middle + 1, draws.end} : Range{draws.begin, middle};
  }
  return draws.begin;
}

struct ColumnMean {
  Shape shape;
  const float* rows;
  i64 count;
  float* means;

  SW_HD void operator()(i64 column) const {
    double sum = 0;
    for (i64 row = 0; row < count; ++row) {
      const float* values = rows + (row * shape.stride());
      sum += shape.is_zero_vector(values) ? 0 : values[column];
    }
    means[column] = static_cast<float>(sum / static_cast<double>(count));
  }
};

}  // namespace

CodedWindow encode(const Job& job, Window<float> window) {
  const i64 padded = window.rows.size() + tile_padding;
  CodedWindow coded{{window.data, nullptr, nullptr, window.rows},
                    std::move(window.staged),
                    {job.device(), padded * job.shape.code_stride()},
                    {job.device(), padded}};
  coded.codes = coded.own_codes.data();
  coded.summaries = coded.own_summaries.data();
  run_kernel(job.device(), Encoding{job.shape, coded, job.centre.data()});
  return coded;
}

Vectors::Vectors(const Job& job, RowTable<float> table) : job_(job), table_(std::move(table)) {
  if (table_.is_resident()) resident_ = encode(job, table_.read(table_.own()));
}

CodedWindow Vectors::with_codes(Window<float> window) const {
  if (!table_.is_resident() || window.staged.size() > 0) return encode(job_, std::move(window));
  const i64 skipped = window.rows.begin - resident_.rows.begin;
  return {{window.data, resident_.codes + (skipped * job_.shape.code_stride()), resident_.summaries + skipped,
           window.rows},
          {},
          {},
          {}};
}

CodedWindow Vectors::read(Range rows) const { return with_codes(table_.read(rows)); }

void Vectors::visit(i64 first, const std::function<void(const CodedRows&)>& see) const {
  table_.visit(job_.plan.block_rows, first, [&](Window<float> block) { see(with_codes(std::move(block))); });
}

RowTable<float> load_rows(const Job& job, ShardInput& input, const std::string& noun, float& largest) {
  RowTable<float> table(job.team, job.team.offsets(input.rows()), job.shape.stride(), job.plan.resident);
  const i64 most_rows =
      lesser(job.batch_rows(3 * job.value_bytes()), divide_up(256 << 20, job.value_bytes()));
  const i64 first = table.own().begin;
  for (const Range rows : table.batches(most_rows)) {
    job.team.report("reading",
                    static_cast<double>(rows.begin - first) / static_cast<double>(input.rows() + 1));
    const Window<float> window = table.blank(rows);
    const auto extremes = Buffer<Extremes>::copy_of(job.device(), {Extremes::identity()});
    const void* data = input.read({rows.begin - first, rows.end - first});
    const i64 octets = rows.size() * job.shape.stride() / 8;
    with_type(input.dtype(), [&]<class T>(T /*type*/) {
      reduce_segments(job.device(), divide_up(octets, octets_per_segment),
                      ConvertRows<T>{static_cast<const T*>(data), job.shape, octets,
                                     reinterpret_cast<Octet*>(window.data), extremes.data()});
    });
    const Extremes seen = extremes.read(0);
    if (seen.largest_bits >= infinity_bits) {
      const auto at = static_cast<i64>(seen.first_invalid);
      throw InputError(message(input.describe(rows.begin - first + (at / job.shape.stride()), noun),
                               ", column ", at % job.shape.stride(), " is ",
                               std::isnan(download_one(job.device(), window.data + at))
                                   ? "NaN"
                                   : "infinite, or too large for float32"));
    }
    largest = greater(largest, bits_as<float>(static_cast<u32>(seen.largest_bits)));
    table.write(window);
  }
  largest = job.team.max(largest);
  return table;
}

void rescale(const Job& job, RowTable<float>& table, double factor) {
  for (const Range rows : table.batches(job.batch_rows(0))) {
    const Window<float> window = table.read(rows);
    if (job.shape.metric == Metric::cosine) {
      for_each(job.device(), rows.size(), NormalizeRow{job.shape, window.data});
    } else {
      for_each(job.device(), rows.size() * job.shape.stride() / 8,
               Scale{factor, reinterpret_cast<Octet*>(window.data)});
    }
    table.write(window);
  }
}

RowTable<float> draw_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count,
                          bool resident) {
  const DrawnRows drawn{job.seed, purpose, table.total_rows(), count};
  std::vector<i64> starts;
  for (const i64 start : table.starts()) starts.push_back(first_draw_from(drawn, start));
  RowTable<float> taken(job.team, starts, table.width(), resident);
  for (const Range rows : table.batches(table.is_resident() ? job.rows : job.batch_rows(job.value_bytes()))) {
    const Window<float> to =
        taken.blank({first_draw_from(drawn, rows.begin), first_draw_from(drawn, rows.end)});
    take_rows(job, drawn, table.read(rows), to);
    taken.write(to);
  }
  return taken;
}

Window<float> draw_shared_rows(const Job& job, const RowTable<float>& table, Draw purpose, i64 count) {
  const RowTable<float> taken = draw_rows(job, table, purpose, count, true);
  Buffer<float> all = all_gather(job.team, taken.read(taken.own()).data, taken.own().size() * taken.width());
  return {all.data(), {0, count}, std::move(all)};
}

RowTable<float> reorder(const Job& job, const RowTable<float>& table, const u32* order) {
  RowTable<float> ordered(job.team, even_boundaries(job.rows, job.team.size()), table.width(),
                          job.plan.resident);
  for (const Range rows : ordered.batches(job.plan.resident ? job.rows : job.batch_rows(0))) {
    const Window<float> to = ordered.blank(rows);
    table.visit(job.plan.block_rows, 0, [&](const Window<float>& from) {
      job.team.report("sorting into cells", 0);
      take_rows(job, Listed{order}, from, to);
    });
    ordered.write(to);
  }
  return ordered;
}

Buffer<float> centre_for(const Job& job, const Window<float>& sample) {
  auto centre = Buffer<float>::zeroed(job.device(), job.shape.stride());
  if (!job.shape.is_dot()) {
    for_each(job.device(), job.shape.length,
             ColumnMean{job.shape, sample.data, sample.rows.size(), centre.data()});
  }
  return centre;
}

}  // namespace shardwork::knn
