// Graphs and neighbours through their files.
#include "shardwork/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <numeric>

#include "io/mapped_file.hpp"
#include "io/npz/crc32.hpp"
#include "io/npz/zip.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(Files);

class Folder {
 public:
  Folder() { std::filesystem::create_directories(path_); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const char* name) const { return path_ / name; }
  i64 file_count() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

 private:
  std::filesystem::path path_ = testing::TempDir() + "shardwork-files-" + std::to_string(getpid());
};

std::string bytes_of(const std::filesystem::path& path) { return std::string(MappedFile(path).bytes()); }

Graph random_graph(const Execution& execution) {
  std::vector<i64> ends(4000);
  std::ranges::generate(
      ends, [draw = 0]() mutable { return (static_cast<i64>(random_word(1, 0, draw++) % 300) - 100) << 33; });
  std::vector<float> weights(ends.size() / 2);
  std::iota(weights.begin(), weights.end(), 0.5F);
  const i64 count = std::ssize(weights);
  EdgeList edges;
  edges.sources = view_of(ends.data(), count);
  edges.targets = view_of(ends.data() + count, count);
  edges.weights = view_of(weights.data(), count);
  GraphOptions options;
  options.order = VertexOrder::degree;
  options.positions = true;
  options.execution = execution;
  return build_graph(edges, options);
}

KnnGraph random_neighbors(const Execution& execution) {
  std::vector<u32> values(600);
  std::ranges::generate(values, [draw = 0]() mutable { return random_word(2, 0, draw++) % 1000; });
  KnnOptions options;
  options.k = 7;
  options.metric = Metric::cosine;
  options.include_self = true;
  options.execution = execution;
  return knn_graph(view_of(values.data(), 200, 3), options);
}

TEST_P(Files, AGraphComesBackOnAnySplit) {
  const Folder folder;
  const Graph graph = random_graph(one_cpu());
  save_graph(graph, folder / "first.npz");
  for (const int shards : {1, 3}) {
    const Graph loaded = load_graph(folder / "first.npz", on_shards(shards));
    EXPECT_EQ(loaded.report().shards, shards);
    EXPECT_EQ(loaded.labels().to_vector<i64>(), graph.labels().to_vector<i64>());
    EXPECT_EQ(loaded.neighbors().to_vector<i32>(), graph.neighbors().to_vector<i32>());
    EXPECT_EQ(loaded.positions().to_vector<i64>(), graph.positions().to_vector<i64>());
    EXPECT_EQ(loaded.info().degree_segments, graph.info().degree_segments);
    save_graph(loaded, folder / "again.npz");
    EXPECT_TRUE(bytes_of(folder / "again.npz") == bytes_of(folder / "first.npz"));
  }
}

TEST_P(Files, NeighborsComeBackOnAnySplit) {
  const Folder folder;
  const KnnGraph graph = random_neighbors(one_cpu());
  save_knn(graph, folder / "first.npz");
  for (const int shards : {1, 3}) {
    const KnnGraph loaded = load_knn(folder / "first.npz", on_shards(shards));
    EXPECT_EQ(loaded.indices().to_vector<i32>(), graph.indices().to_vector<i32>());
    EXPECT_EQ(loaded.distances().to_vector<float>(), graph.distances().to_vector<float>());
    EXPECT_EQ(loaded.info().metric, Metric::cosine);
    EXPECT_TRUE(loaded.info().include_self);
    save_knn(loaded, folder / "again.npz");
    EXPECT_TRUE(bytes_of(folder / "again.npz") == bytes_of(folder / "first.npz"));
  }
}

TEST_P(Files, ResultsAreLoadedIntoTheContextGiven) {
  const Folder folder;
  Execution execution;
  execution.context = Context(on_shards(2));
  save_graph(random_graph(execution), folder / "graph.npz");
  save_knn(random_neighbors(execution), folder / "knn.npz");
  EXPECT_EQ(load_graph(folder / "graph.npz", execution).context(), execution.context);
  EXPECT_EQ(load_knn(folder / "knn.npz", execution).context(), execution.context);
}

TEST_P(Files, AStoppedSaveLeavesTheEarlierFile) {
  const Folder folder;
  const Graph graph = random_graph(on_shards(2));
  std::ofstream(folder / "graph.npz") << "earlier";
  const ProgressScope stop([](std::string_view stage, double /*fraction*/) {
    if (stage == "writing") throw InputError("stopped");
  });
  EXPECT_EQ(error_of<InputError>([&] { save_graph(graph, folder / "graph.npz"); }), "stopped");
  EXPECT_EQ(bytes_of(folder / "graph.npz"), "earlier");
  EXPECT_EQ(folder.file_count(), 1);
}

TEST(File, MistakesAreNamed) {
  const Folder folder;
  const auto path = folder / "a.npz";
  const Graph graph = random_graph(one_cpu());
  const auto error_of_saving = [&](const VertexValues& values) {
    return error_of<InputError>([&] { save_graph(graph, path, {values}); });
  };
  EXPECT_TRUE(mentions(error_of_saving({"weights", graph.labels()}), "uses the name weights"));
  EXPECT_TRUE(mentions(error_of_saving({"cost", graph.weights()}), "one value for each vertex"));
  EXPECT_TRUE(mentions(error_of<FileError>([&] { load_graph(path); }), "a.npz"));
  save_graph(graph, path);
  EXPECT_TRUE(mentions(error_of<InputError>([&] { load_knn(path); }), "a result of graph, not of knn"));
  std::filesystem::resize_file(path, 5000);
  EXPECT_TRUE(mentions(error_of<InputError>([&] { load_graph(path); }), "cut short"));
}

TEST(File, AChecksumFollowsFromThoseOfItsParts) {
  const std::string text = "123456789";
  constexpr u32 published_check_value = 0xcbf43926;
  for (i64 cut = 0; cut <= std::ssize(text); ++cut) {
    Crc32 checksum = Crc32::of(text.data(), cut);
    checksum.append(Crc32::of(text.data() + cut, std::ssize(text) - cut));
    EXPECT_EQ(checksum.value, published_check_value);
  }
}

// The first member is a hole, which takes no room on the disk.
TEST(File, MembersMayLieBeyond4GiB) {
  const Folder folder;
  std::vector<ZipMember> members{{.name = "hole", .bytes = i64{5} << 30}, {.name = "text", .bytes = 3}};
  members[1].header_at = std::ssize(zip_header(members[0])) + members[0].bytes;
  const std::string last = zip_header(members[1]) + "abc";
  {
    std::ofstream file(folder / "a.zip", std::ios::binary);
    file << zip_header(members[0]);
    file.seekp(members[1].header_at) << last
                                     << zip_directory(members, members[1].header_at + std::ssize(last));
  }
  const MappedFile file(folder / "a.zip");
  const std::vector<ZipMember> found = list_zip_members(file.bytes());
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].bytes, members[0].bytes);
  EXPECT_EQ(file.bytes().substr(found[1].data_at, found[1].bytes), "abc");
}

}  // namespace
}  // namespace shardwork
