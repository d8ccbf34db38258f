// A graph to and from its .npz file, which holds the arrays under our names and again under SciPy's.
#include <array>
#include <set>

#include "device/message.hpp"
#include "graph/graph_part.hpp"
#include "shardwork/files.hpp"
#include "team/results/npz_reader.hpp"
#include "team/results/npz_writer.hpp"

namespace shardwork {
namespace {

// Version 2 has packed strings. A file that needs none stays version 1, which the first release opens too.
constexpr int padded_version = 1;
constexpr int packed_version = 2;
constexpr std::size_t longest_name = 10000;
// The first two head the columns of a table of the vertices.
constexpr std::array<std::string_view, 14> own_names{
    "label",     "degree", "offsets", "neighbors", "labels", "weights", "positions",
    "shardwork", "indptr", "indices", "data",      "format", "shape",   "_is_array"};
constexpr i64 ones_per_piece = i64{1} << 20;
constexpr const char* not_a_graph = "its offsets, neighbors and labels do not make a graph";

void check_vertex_values(const std::vector<VertexValues>& all, i64 vertices) {
  std::set<std::string> names;
  for (const auto& [name, values] : all) {
    check_vertex_values_name(name);
    if (!names.insert(name).second) throw InputError("two arrays have the name " + name);
    i64 count = 0;
    if (const auto* strings = std::get_if<Strings>(&values)) {
      const std::vector<i64>& offsets = strings->offsets;
      if (offsets.empty() || offsets.front() < 0 || offsets.back() > std::ssize(strings->bytes) ||
          !std::ranges::is_sorted(offsets))
        throw InputError("the offsets of " + name + " do not ascend within its bytes");
      count = strings->size();
    } else if (const auto* packed = std::get_if<NumpyValues>(&values)) {
      const i64 item_bytes = npy_item_bytes(packed->type);
      if (item_bytes == 0 || std::ssize(packed->bytes) % item_bytes != 0)
        throw InputError("the bytes of " + name + " are no values of the type " + printable(packed->type));
      count = std::ssize(packed->bytes) / item_bytes;
    } else {
      for (const Slice& slice : std::get<ShardedArray>(values).slices) count += slice.rows * slice.columns;
    }
    if (count != vertices)
      throw InputError(
          message(name, " must have one value for each vertex: it has ", count, ", for ", vertices));
  }
}

/// The first shard of a process writes what the process holds in one piece.
class GraphWriter {
 public:
  GraphWriter(Communicator& team, const graph::GraphPart& part) : team_(team), part_(part), file_(team) {}

  void add(const std::string& name, const Strings& strings) {
    static const Strings none;
    if (!file_.add_padded_or_packed(name, is_first() ? strings : none)) version_ = packed_version;
  }

  void add(const std::string& name, const NumpyValues& values) {
    const i64 bytes = is_first() ? std::ssize(values.bytes) : 0;
    file_.add_column(name, values.type, bytes / npy_item_bytes(values.type),
                     {{values.bytes.data(), bytes, Location::host()}});
  }

  void add(const std::string& name, const ShardedArray& values) {
    Slice rows{.dtype = values.slices.empty() ? Dtype::uint8 : values.slices.front().dtype,
               .location = {},
               .owner = {}};
    if (is_first()) rows = joined_.emplace_back(values.joined(Location::host()));
    file_.add_column(name, npy_type(rows.dtype), rows.rows * rows.columns,
                     {{rows.data, rows.bytes(), rows.location}});
  }

  void add_graph(const std::optional<Strings>& string_labels) {
    const GraphInfo& info = part_.info;
    // The next shard's first offset is the end of this one's last row.
    Slice offsets = part_.offsets;
    if (team_.rank() + 1 < team_.size()) --offsets.rows;
    file_.add_column("offsets", offsets);
    file_.add_column("neighbors", part_.neighbors);
    if (string_labels) {
      add("labels", *string_labels);
    } else {
      file_.add_column("labels", part_.labels);
    }
    if (info.weighted) file_.add_column("weights", part_.weights);
    if (info.has_positions) file_.add_column("positions", part_.positions);

    file_.add_column("indptr", offsets);
    file_.add_column("indices", part_.neighbors);
    if (info.weighted) {
      file_.add_column("data", part_.weights);
    } else {
      add_ones("data", part_.neighbors.rows);
    }
    const std::array shape{info.vertices, info.vertices};
    file_.add_whole("format", "|S3", {}, "csr");
    file_.add_whole("shape", npy_type(Dtype::int64), {2},
                    {reinterpret_cast<const char*>(shape.data()), sizeof shape});
    file_.add_whole("_is_array", "|b1", {}, "\1");
  }

  void write(const std::filesystem::path& path, bool has_string_labels, Digest digest) {
    const GraphInfo& info = part_.info;
    Figures figures;
    figures.add_text("job", "graph")
        .add_integer("version", version_)
        .add_integer("vertices", info.vertices)
        .add_integer("edges", info.edges)
        .add_integer("loops", info.loops)
        .add_integer("max_degree", info.max_degree);
    if (info.degree_segments) {
      figures.add_integers("degree_segments", *info.degree_segments);
    } else {
      figures.add_null("degree_segments");
    }
    figures.add_text("ids", has_string_labels ? "strings" : "integers")
        .add_flag("weighted", info.weighted)
        .add_text("digest", digest.text());
    file_.write(path, figures);
  }

 private:
  bool is_first() const { return team_.in_process().rank == 0; }

  void add_ones(const std::string& name, i64 count) {
    ones_.assign(lesser(count, ones_per_piece), 1);
    std::vector<NpzWriter::Piece> pieces;
    for (const Range piece : pieces_of({0, count}, ones_per_piece))
      pieces.push_back({ones_.data(), piece.size() * size_of(Dtype::float32), Location::host()});
    file_.add_column(name, npy_type(Dtype::float32), count, std::move(pieces));
  }

  Communicator& team_;
  const graph::GraphPart& part_;
  NpzWriter file_;
  int version_ = padded_version;
  std::vector<Slice> joined_;
  std::vector<float> ones_;
};

/// What a process takes from a file. The sources read the file, which must stay open.
struct SavedRows {
  CsrArrays arrays;
  std::optional<Strings> string_labels;
};

bool is_column(const NpyArray& array, i64 rows) { return array.shape == std::vector{rows}; }

Source source_of(const NpzReader& file, const NpyArray& array, i64 total_rows, Range rows) {
  const std::optional<Dtype> dtype = array.dtype();
  if (!dtype || !is_column(array, total_rows)) throw file.refusal(not_a_graph);
  const auto read = [start = array.bytes.data() + (rows.begin * array.item_bytes),
                     item_bytes = array.item_bytes](i64 first, i64 count, void* out) {
    std::memcpy(out, start + (first * item_bytes), count * item_bytes);
  };
  return Source().add(*dtype, rows.size(), 1, read);
}

/// Processes take runs of rows with about as many edges each.
Range rows_of_process(const NpyArray& offsets, i64 edges, Ranks::Place process) {
  const i64 vertices = offsets.shape.front() - 1;
  const auto first_row_of = [&](int rank) {
    if (rank == process.size) return vertices;
    const i64 first_edge = even_share(edges, rank, process.size).begin;
    Range rows{0, vertices};
    while (rows.size() > 0) {
      const i64 middle = rows.begin + (rows.size() / 2);
      rows =
          offsets.integer_at(middle) < first_edge ? Range{middle + 1, rows.end} : Range{rows.begin, middle};
    }
    return rows.begin;
  };
  return {process.rank == 0 ? 0 : first_row_of(process.rank), first_row_of(process.rank + 1)};
}

Strings take_strings(const Strings& all, Range rows) {
  Strings taken;
  for (i64 row = rows.begin; row < rows.end; ++row) taken.push_back(all[row]);
  return taken;
}

// It checks what it takes to stay within the file. graph_from_csr checks the rest.
SavedRows find_rows(const NpzReader& file, Ranks::Place process) {
  const NpyArray offsets = file.array("offsets");
  const NpyArray neighbors = file.array("neighbors");
  if (!offsets.holds_signed_integers() || offsets.shape.size() != 1 || offsets.bytes.empty() ||
      neighbors.shape.size() != 1)
    throw file.refusal(not_a_graph);
  const i64 vertices = offsets.shape.front() - 1;
  const i64 edges = neighbors.shape.front();
  const Range rows = rows_of_process(offsets, edges, process);
  const Range own_edges{offsets.integer_at(rows.begin), offsets.integer_at(rows.end)};
  if (offsets.integer_at(0) != 0 || offsets.integer_at(vertices) != edges || own_edges.begin < 0 ||
      own_edges.end < own_edges.begin || own_edges.end > edges)
    throw file.refusal(not_a_graph);

  SavedRows saved;
  saved.arrays.offsets = source_of(file, offsets, vertices + 1, {rows.begin, rows.end + 1});
  saved.arrays.neighbors = source_of(file, neighbors, edges, own_edges);
  if (file.has("weights")) saved.arrays.weights = source_of(file, file.array("weights"), edges, own_edges);
  if (file.has("positions"))
    saved.arrays.positions = source_of(file, file.array("positions"), edges, own_edges);
  if (!file.has("labels") || file.array("labels").holds_text()) {
    const Strings labels = file.strings("labels");
    if (labels.size() != vertices) throw file.refusal(not_a_graph);
    saved.string_labels = take_strings(labels, rows);
  } else {
    NpyArray labels = file.array("labels");
    // No label is so large that the types differ, or else the digest shows it.
    if (labels.dtype() == Dtype::uint64) labels.type = npy_type(Dtype::int64);
    saved.arrays.labels = source_of(file, labels, vertices, rows);
  }
  return saved;
}

}  // namespace

void check_vertex_values_name(const std::string& name) {
  if (std::ranges::count(own_names, name) > 0 || name.ends_with(".bytes") || name.ends_with(".offsets"))
    throw InputError("the file uses the name " + name + " itself: choose another");
  const std::u32string letters = code_points_of(name);
  if (letters.size() > longest_name ||
      std::ranges::any_of(letters, [](char32_t letter) { return letter == 0 || !is_scalar_value(letter); }))
    throw InputError(
        message("the name '", printable(name), "' is not UTF-8 text of at most ", longest_name, " letters"));
}

void save_graph(const Graph& graph, const std::filesystem::path& path,
                const std::vector<VertexValues>& vertex_values) {
  Graph::State& state = graph.state();
  const Digest digest = graph.digest();
  std::optional<Strings> string_labels;
  if (state.names) string_labels = state.names->decode(graph.labels().to_vector<i64>());
  i64 own_vertices = 0;
  for (const graph::GraphPart& part : state.parts) own_vertices += part.labels.rows;

  state.team.run([&](Communicator& team) {
    check_vertex_values(vertex_values, own_vertices);
    if (!team.all_equal(vertex_values.size()))
      throw InputError("the ranks were given different vertex values");
    GraphWriter writer(team, state.part_of(team));
    for (const VertexValues& each : vertex_values)
      std::visit([&](const auto& values) { writer.add(each.name, values); }, each.values);
    writer.add_graph(string_labels);
    writer.write(path, string_labels.has_value(), digest);
  });
}

Graph load_graph(const std::filesystem::path& path, const Execution& execution) {
  const std::shared_ptr<Ranks>& ranks = ranks_of(execution);
  std::unique_ptr<NpzReader> file;
  SavedRows saved;
  Team(execution).run([&](Communicator& team) {
    auto opened = std::make_unique<NpzReader>(team, path, "graph", packed_version);
    if (team.in_process().rank > 0) return;
    file = std::move(opened);
    saved = find_rows(*file, ranks ? ranks->in_job() : Ranks::Place());
  });

  Dictionary::Encoded encoded;
  if (saved.string_labels) {
    encoded = Dictionary::encode(std::array<const Strings*, 1>{&*saved.string_labels}, ranks);
    saved.arrays.names = encoded.dictionary;
    saved.arrays.labels = encoded.codes.front().view();
  }
  const CsrOptions options{.in_degree_order = file->figures().integers("degree_segments").has_value(),
                           .allows_nan = true,
                           .execution = execution};
  const auto copy_rows = [&] {
    try {
      return graph_from_csr(saved.arrays, options);
    } catch (const InputError& cause) {
      throw file->refusal(message(not_a_graph, ": ", cause.what()));
    }
  };
  Graph graph = copy_rows();
  file->check_digest(graph.digest());
  return graph;
}

}  // namespace shardwork
