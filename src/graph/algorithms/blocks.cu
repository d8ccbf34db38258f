// Cuts a graph into a 2D grid of blocks. Edges reach their block's owner in CSR order, so a stable sort by
// block is all the sorting there is.
#include "graph/graph_part.hpp"
#include "team/exchange/rendezvous.hpp"
#include "team/exchange/route.hpp"

namespace shardwork {
namespace {

using namespace graph;

struct FindBlock {
  Adjacency graph;
  const u64* row_splitters;
  const u64* column_splitters;
  int rows;
  int columns;
  u64* edge_rows;
  u64* blocks;

  SW_HD void operator()(i64 edge) const {
    edge_rows[edge] = graph.first_row + graph.csr.row_of(edge);
    blocks[edge] = (u64{owner_of(edge_rows[edge], row_splitters, rows)} * columns) +
                   owner_of(graph.neighbor(edge), column_splitters, columns);
  }
};

struct FindBlockRow {
  const u64* edge_rows;
  i64 edges;
  i64 first_row;
  i64* offsets;

  SW_HD void operator()(i64 row) const {
    offsets[row] = lower_bound(edge_rows, {0, edges}, static_cast<u64>(first_row + row));
  }
};

// Moves per-edge arrays to the blocks' owners, grouped by block.
class BlockMove {
 public:
  BlockMove(Communicator& team, Buffer<u64> blocks, i64 block_count)
      : device_(team.device()),
        route_(team, blocks.data(), blocks.size(), bounded_splitters(block_count, team.size())) {
    blocks = route_.send(blocks.data());
    order_ = sequence<u64>(device_, blocks.size());
    sort_buffers(blocks, order_, bits_below(block_count));
    starts_ = find_boundaries(device_, blocks.data(), blocks.size(),
                              even_splitters(block_count, static_cast<int>(block_count)));
  }

  // Collective. Items of either size travel as 32-bit words.
  Slice carry(const void* items, Dtype dtype) const {
    const i64 words = size_of(dtype) / 4;
    const Buffer<u32> arrived = route_.send(static_cast<const u32*>(items), words);
    Slice slice =
        to_slice(result_from<u32>(gather_rows(device_, arrived.data(), order_.data(), order_.size(), words)),
                 0, words);
    slice.dtype = dtype;
    slice.columns = 1;
    return slice;
  }

  Slice within(Slice all, i64 block) const {
    all.data = static_cast<u8*>(all.data) + (starts_[block] * size_of(all.dtype));
    all.rows = starts_[block + 1] - starts_[block];
    return all;
  }

 private:
  Device& device_;
  Route route_;
  Buffer<u64> order_;
  std::vector<i64> starts_;
};

void compress_rows(Device& device, const Slice& edge_rows, GraphBlock& block) {
  const auto* rows = static_cast<const u64*>(edge_rows.data);
  const i64 row_count = block.row_range.second - block.row_range.first;
  if (edge_rows.rows < row_count) {
    const Buffer<i64> starts = select_indices(device, edge_rows.rows, StartsRun<u64>{rows});
    block.rows = to_slice(result_from<i64>(gather_rows(device, rows, starts.data(), starts.size() - 1)), 0);
    block.offsets = to_slice(result_from<i64>(starts), 0);
    return;
  }
  auto offsets = Buffer<i64>::result(device, row_count + 1);
  for_each(device, offsets.size(), FindBlockRow{rows, edge_rows.rows, block.row_range.first, offsets.data()});
  block.offsets = to_slice(std::move(offsets), 0);
}

// What cutting may hold. No block has more edges than its range of rows.
i64 most_bytes(const Communicator& team, const GraphPart& part, int rows, int columns) {
  const GraphInfo& info = part.info;
  const i64 own_blocks = divide_up(i64{rows} * columns, team.size());
  const i64 row_ranges_met = divide_up(own_blocks, columns) + 1;
  const i64 arriving = lesser(info.edges, row_ranges_met * (divide_up(info.edges, rows) + info.max_degree));
  const i64 in_results = team.device().is_cuda() ? 48 : 0;
  return (56 * part.neighbors.rows) + ((33 + in_results) * arriving) + (32 * i64{rows} * columns);
}

std::vector<GraphBlock> cut_into_blocks(Communicator& team, const GraphPart& part, int rows, int columns) {
  Device& device = team.device();
  const i64 block_count = i64{rows} * columns;
  for (const i64 parts : {i64{rows}, i64{columns}, block_count}) check_part_count(parts);
  require_scratch(team, part, most_bytes(team, part, rows, columns));
  const std::vector<i64> row_starts = find_row_ranges(team, part, rows);
  const std::vector<i64> column_starts = find_row_ranges(team, part, columns);

  const auto row_limits = Buffer<u64>::copy_of(device, row_splitters(row_starts));
  const auto column_limits = Buffer<u64>::copy_of(device, row_splitters(column_starts));
  const Buffer<u64> my_rows(device, part.neighbors.rows);
  Buffer<u64> my_blocks(device, part.neighbors.rows);
  for_each(device, my_rows.size(),
           FindBlock{part.adjacency(), row_limits.data(), column_limits.data(), rows, columns, my_rows.data(),
                     my_blocks.data()});
  const BlockMove move(team, std::move(my_blocks), block_count);
  const Slice edge_rows = move.carry(my_rows.data(), Dtype::int64);
  const Slice neighbors = move.carry(part.neighbors.data, part.neighbors.dtype);
  const Slice weights = part.info.weighted ? move.carry(part.weights.data, part.weights.dtype) : Slice();
  const Slice positions = part.info.has_positions ? move.carry(part.positions.data, Dtype::int64) : Slice();

  std::vector<GraphBlock> blocks;
  const Range mine = even_share(block_count, team.rank(), team.size());
  for (i64 number = mine.begin; number < mine.end; ++number) {
    GraphBlock& block = blocks.emplace_back();
    const auto [row, column] =
        block.place = {static_cast<int>(number / columns), static_cast<int>(number % columns)};
    block.row_range = {row_starts[row], row_starts[row + 1]};
    block.column_range = {column_starts[column], column_starts[column + 1]};
    block.neighbors = move.within(neighbors, number);
    if (part.info.weighted) block.weights = move.within(weights, number);
    if (part.info.has_positions) block.positions = move.within(positions, number);
    compress_rows(device, move.within(edge_rows, number), block);
  }
  return blocks;
}

}  // namespace

std::vector<GraphBlock> blocks(const Graph& graph, int rows, int columns) {
  Graph::State& state = graph.state();
  const auto cut = [&](Communicator& team) {
    return cut_into_blocks(team, state.part_of(team), rows, columns);
  };
  std::vector<GraphBlock> all;
  for (const std::vector<GraphBlock>& some : state.team.collect(cut))
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

}  // namespace shardwork
