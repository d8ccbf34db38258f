// Graphs past 2^31 edges and vertices, made and checked in full on the device. They need 80 GB.
#include <cstdlib>

#include "device/algorithms/atomics.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "shardwork/graph.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

class HugeGraphTest : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("SHARDWORK_HUGE_TESTS") == nullptr)
      GTEST_SKIP() << "set SHARDWORK_HUGE_TESTS=1, on a GPU with 80 GB";
    device = Device::open(Location::cuda());
  }

  template <class Rule>
  Graph build(i64 edges, VertexOrder order) {
    const Buffer<i32> sources(*device, edges);
    const Buffer<i32> targets(*device, edges);
    for_each(*device, edges, Rule{sources.data(), targets.data()});
    device->synchronize();
    EdgeList list;
    list.sources = view_of(sources.data(), edges, 1, Location::cuda());
    list.targets = view_of(targets.data(), edges, 1, Location::cuda());
    GraphOptions options;
    options.order = order;
    options.execution.device = "cuda:0";
    return build_graph(list, options);
  }

  std::shared_ptr<Device> device;
};

template <class Check>
struct CountFailure {
  Check holds;
  u64* failures;

  SW_HD void operator()(i64 index) const {
    if (!holds(index)) atomic_add(failures, 1);
  }
};

template <class Check>
u64 count_failures(Device& device, i64 count, const Check& holds) {
  const auto failures = Buffer<u64>::zeroed(device, 1);
  for_each(device, count, CountFailure<Check>{holds, failures.data()});
  return failures.read(0);
}

template <class T>
const T* data_of(const ShardedArray& array) {
  return static_cast<const T*>(array.slices.front().data);
}

// Edge i joins the pair i % 10^6 of 1,000 vertices.
constexpr i64 pairs = 1'000'000;

struct CyclePairs {
  i32* sources;
  i32* targets;

  SW_HD void operator()(i64 edge) const {
    sources[edge] = static_cast<i32>(edge % pairs / 1000);
    targets[edge] = static_cast<i32>(edge % 1000);
  }
};

// Low pairs have one copy more, so degree order is id order.
struct PairIsInPlace {
  i64 edges;
  const i64* offsets;
  const i64* labels;
  const i32* neighbors;

  SW_HD bool operator()(i64 pair) const {
    const Range copies = even_share(edges, pair, pairs);
    bool holds =
        pair % 1000 != 0 || (offsets[pair / 1000] == copies.begin && labels[pair / 1000] == pair / 1000);
    for (i64 edge = copies.begin; edge < copies.end; ++edge) holds = holds && neighbors[edge] == pair % 1000;
    return holds;
  }
};

TEST_F(HugeGraphTest, MoreThan2To31Edges) {
  constexpr i64 edges = (i64{1} << 31) + 1;
  const Graph graph = build<CyclePairs>(edges, VertexOrder::degree);
  ASSERT_EQ(graph.info().vertices, 1000);
  EXPECT_EQ(graph.offsets().to_vector<i64>().back(), 2'147'483'649);
  EXPECT_EQ(count_failures(*device, pairs,
                           PairIsInPlace{edges, data_of<i64>(graph.offsets()), data_of<i64>(graph.labels()),
                                         data_of<i32>(graph.neighbors())}),
            0U);
}

// Vertex v has the label INT32_MIN + v, and each even v an edge to its mirror image, in a scattered order.
constexpr i64 matched_edges = (i64{1} << 30) + 1;
constexpr i64 matched_vertices = 2 * matched_edges;

struct MatchVertices {
  i32* sources;
  i32* targets;

  SW_HD void operator()(i64 edge) const {
    const i64 vertex = 2 * (edge * 1'000'003 % matched_edges);
    sources[edge] = static_cast<i32>(INT32_MIN + vertex);
    targets[edge] = static_cast<i32>(INT32_MIN + (matched_vertices - 1 - vertex));
  }
};

struct VertexIsInPlace {
  const i64* offsets;
  const i64* labels;
  const i64* neighbors;

  SW_HD bool operator()(i64 vertex) const {
    return labels[vertex] == INT32_MIN + vertex && offsets[vertex] == (vertex + 1) / 2 &&
           offsets[vertex + 1] == (vertex / 2) + 1 &&
           (vertex % 2 == 1 || neighbors[vertex / 2] == matched_vertices - 1 - vertex);
  }
};

TEST_F(HugeGraphTest, MoreThan2To31Vertices) {
  const Graph graph = build<MatchVertices>(matched_edges, VertexOrder::id);
  ASSERT_EQ(graph.info().vertices, matched_vertices);
  ASSERT_EQ(graph.neighbors().slices.front().dtype, Dtype::int64);
  EXPECT_EQ(count_failures(*device, matched_vertices,
                           VertexIsInPlace{data_of<i64>(graph.offsets()), data_of<i64>(graph.labels()),
                                           data_of<i64>(graph.neighbors())}),
            0U);
}

}  // namespace
}  // namespace shardwork
