// A k-NN graph to and from its .npz file, and from arrays that were kept in some other way.
#include <array>

#include "device/message.hpp"
#include "knn/knn_state.hpp"
#include "knn/metric_names.hpp"
#include "shardwork/files.hpp"
#include "team/results/npz_reader.hpp"
#include "team/results/npz_writer.hpp"

namespace shardwork {
namespace {

constexpr int file_version = 1;
// In the order of their enum.
constexpr std::array<std::string_view, 3> method_names{"exact", "cells", "descent"};
constexpr i64 ids_per_report = i64{1} << 24;

Figures figures_of(const KnnGraph& graph) {
  const KnnInfo& info = graph.info();
  Figures figures;
  figures.add_text("job", "knn")
      .add_integer("version", file_version)
      .add_integer("rows", info.rows)
      .add_integer("vectors", info.vectors)
      .add_integer("k", info.k)
      .add_integer("length", info.length)
      .add_text("metric", knn::metric_names.at(static_cast<std::size_t>(info.metric)))
      .add_flag("include_self", info.include_self)
      .add_text("method", method_names.at(static_cast<std::size_t>(info.method)))
      .add_number("recall", info.recall)
      .add_integer("sampled_rows", info.sampled_rows)
      .add_integer("probes", info.probes)
      .add_integer("rounds", info.rounds)
      .add_text("digest", graph.digest().text())
      .add_flag("answers_queries", info.answers_queries);
  return figures;
}

// The digest covers the arrays alone, so each figure is checked.
KnnInfo info_in(const NpzReader& file) {
  const Figures& figures = file.figures();
  const auto count = [&](const char* name, i64 least = 0) {
    const i64 value = figures.integer(name).value_or(-1);
    file.require(name, value >= least && value <= max_vectors);
    return value;
  };
  const auto choice = [&](const char* name, std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, figures.text(name).value_or(""));
    file.require(name, found != names.end());
    return found - names.begin();
  };
  KnnInfo info;
  info.rows = count("rows");
  info.vectors = count("vectors");
  info.k = count("k", 1);
  info.length = count("length");
  info.sampled_rows = count("sampled_rows");
  info.probes = static_cast<int>(count("probes"));
  info.rounds = static_cast<int>(count("rounds"));
  info.metric = static_cast<Metric>(choice("metric", knn::metric_names));
  info.method = static_cast<KnnMethod>(choice("method", method_names));
  file.require("include_self", figures.flag("include_self").has_value());
  info.include_self = figures.flag("include_self").value_or(false);
  info.recall = figures.number("recall").value_or(-1);
  file.require("recall", info.recall >= 0 && info.recall <= 1);
  // The earliest files do not say.
  info.answers_queries = figures.flag("answers_queries").value_or(info.rows != info.vectors);
  file.require("answers_queries", info.answers_queries || info.rows == info.vectors);
  return info;
}

/// The ids are int32 on the host, and need not be aligned. `owner` is what the error calls their graph.
void check_neighbors(Communicator& team, const void* ids, i64 count, i64 vectors, const std::string& owner) {
  for (const Range piece : pieces_of({0, count}, ids_per_report)) {
    team.report("checking", static_cast<double>(piece.begin) / static_cast<double>(count));
    for (i64 index = piece.begin; index < piece.end; ++index) {
      i32 id = 0;
      std::memcpy(&id, static_cast<const char*>(ids) + (index * sizeof id), sizeof id);
      if (id < 0 || id >= vectors)
        throw InputError(message(owner, " lists the id ", id, ", and there are ", vectors, " vectors"));
    }
  }
}

const char* first_byte(const NpyArray& table, Range rows) {
  return table.bytes.data() + (rows.begin * table.shape[1] * table.item_bytes);
}

template <class T>
Slice read_rows(Communicator& team, const NpyArray& table, Range rows) {
  const i64 columns = table.shape[1];
  auto values = Buffer<T>::result(team.device(), rows.size() * columns);
  for (const Range piece : pieces_of({0, values.size()}, ids_per_report)) {
    team.report("reading", static_cast<double>(piece.begin) / static_cast<double>(values.size()));
    team.device().copy_in(values.data() + piece.begin, first_byte(table, rows) + (piece.begin * sizeof(T)),
                          Location::host(), piece.size() * table.item_bytes);
  }
  return to_slice(std::move(values), rows.begin, columns);
}

knn::KnnPart read_part(Communicator& team, const NpzReader& file, const std::filesystem::path& path) {
  const KnnInfo info = info_in(file);
  const NpyArray indices = file.array("indices");
  const NpyArray distances = file.array("distances");
  if (indices.shape != std::vector{info.rows, info.k} || distances.shape != indices.shape)
    throw file.refusal("its indices and distances do not have the shape that it records");
  if (indices.dtype() != Dtype::int32 || distances.dtype() != Dtype::float32)
    throw file.refusal("its indices and distances are not int32 and float32");
  const Range rows = even_share(info.rows, team.rank(), team.size());
  check_neighbors(team, first_byte(indices, rows), rows.size() * info.k, info.vectors,
                  path.string() + ": it");
  return {info, {read_rows<i32>(team, indices, rows), read_rows<float>(team, distances, rows)}};
}

Slice share_of_rows(Communicator& team, const Slice& all) {
  const Range rows = even_share(all.rows, team.in_process().rank, team.in_process().size);
  Slice own = all;
  own.data = static_cast<std::byte*>(all.data) + (rows.begin * all.columns * size_of(all.dtype));
  own.rows = rows.size();
  own.offset = team.offsets(own.rows)[team.rank()];
  return own;
}

}  // namespace

void save_knn(const KnnGraph& graph, const std::filesystem::path& path) {
  const Figures figures = figures_of(graph);
  graph.state().team.run([&](Communicator& team) {
    const knn::Output& output = graph.state().part_of(team).output;
    NpzWriter file(team);
    file.add_table("indices", output.indices);
    file.add_table("distances", output.distances);
    file.write(path, figures);
  });
}

KnnGraph load_knn(const std::filesystem::path& path, const Execution& execution) {
  const auto state = std::make_shared<KnnGraph::State>(execution, Source());
  std::unique_ptr<NpzReader> first_file;
  state->build([&](Communicator& team) {
    auto file = std::make_unique<NpzReader>(team, path, "knn", file_version);
    knn::KnnPart part = read_part(team, *file, path);
    if (team.in_process().rank == 0) first_file = std::move(file);
    return part;
  });
  KnnGraph graph(state);
  first_file->check_digest(graph.digest());
  return graph;
}

KnnGraph knn_from_arrays(const Slice& indices, const Slice& distances, const KnnInfo& info,
                         const Execution& execution) {
  const auto state = std::make_shared<KnnGraph::State>(execution, Source());
  state->build([&](Communicator& team) {
    if (indices.location.is_cuda() || distances.location.is_cuda())
      throw InputError("the indices and distances must lie on the host");
    if (indices.dtype != Dtype::int32 || distances.dtype != Dtype::float32)
      throw InputError("the indices and distances are not int32 and float32");
    if (info.metric > Metric::correlation || info.method > KnnMethod::descent)
      throw InputError("the metric or the method is unknown");
    const knn::Output own{share_of_rows(team, indices), share_of_rows(team, distances)};
    if (team.sum(own.indices.rows) != info.rows || distances.rows != indices.rows || info.k < 1 ||
        indices.columns != info.k || distances.columns != info.k)
      throw InputError(message("the indices and distances must have ", info.rows, " rows of ", info.k));
    check_neighbors(team, own.indices.data, own.indices.rows * info.k, info.vectors, "the graph");
    return knn::KnnPart{info, own};
  });
  return KnnGraph(state);
}

}  // namespace shardwork
