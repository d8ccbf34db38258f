// Graphs and neighbours as .npz files, which NumPy opens too. A file does not depend on the split, and
// appears whole or not at all. With ranks every call is collective, and all of them must see the file's
// folder.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "shardwork/graph.hpp"
#include "shardwork/knn.hpp"

namespace shardwork {

/// Packed values on the host, of any type that NumPy has.
struct NumpyValues {
  std::string type;  ///< as NumPy spells it: "|b1" is bool
  std::span<const std::byte> bytes;
};

/// An array to store beside a graph, with a value for each vertex of this process.
struct VertexValues {
  std::string name;
  std::variant<ShardedArray, Strings, NumpyValues> values;
};

/// Throws unless a saved graph can hold an array of this name beside its own.
void check_vertex_values_name(const std::string& name);

/// SciPy's `load_npz` opens the file as a CSR array.
void save_graph(const Graph& graph, const std::filesystem::path& path,
                const std::vector<VertexValues>& vertex_values = {});
/// On any split. Refuses a file whose arrays do not match its digest. It leaves out the vertex values.
Graph load_graph(const std::filesystem::path& path, const Execution& execution = {});

void save_knn(const KnnGraph& graph, const std::filesystem::path& path);
/// Shards take equal runs of the rows. Refuses a file whose arrays do not match its digest.
KnnGraph load_knn(const std::filesystem::path& path, const Execution& execution = {});

/// Writes a file of any other format: the sections in turn, and in each the ranks' bytes in their order.
void write_file(const std::filesystem::path& path, const std::vector<std::span<const std::byte>>& sections,
                const std::shared_ptr<Ranks>& ranks = nullptr);

}  // namespace shardwork
