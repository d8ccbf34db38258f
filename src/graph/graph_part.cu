#include "graph/graph_part.hpp"

#include "device/launch.hpp"
#include "device/message.hpp"

namespace shardwork::graph {
namespace {

struct MatchLabel {
  const i64* labels;
  i64 first_row;
  const i64* wanted;
  i64 count;
  i64* found;  // the vertex plus one, or 0

  SW_HD void operator()(i64 row) const {
    const i64 index = lower_bound(wanted, {0, count}, labels[row]);
    if (index < count && wanted[index] == labels[row]) found[index] = first_row + row + 1;
  }
};

}  // namespace

std::vector<i64> require_vertices(Communicator& team, const GraphPart& part, const std::vector<i64>& labels) {
  const auto wanted = Buffer<i64>::copy_of(team.device(), labels);
  const auto found = Buffer<i64>::zeroed(team.device(), wanted.size());
  for_each(team.device(), part.labels.rows,
           MatchLabel{static_cast<const i64*>(part.labels.data), part.first_row(), wanted.data(),
                      wanted.size(), found.data()});
  std::vector<i64> vertices(labels.size(), -1);
  for (std::size_t index = 0; const i64 vertex : team.gather_all(found.to_vector()))
    vertices[index++ % labels.size()] += vertex;
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (vertices[index] < 0)
      throw InputError(message("the graph has no vertex with the label ", labels[index]));
  }
  return vertices;
}

}  // namespace shardwork::graph
