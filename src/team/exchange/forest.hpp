// Union-find, with a whole forest on each shard. A root is the lowest vertex of its tree, so the order of the
// unions changes nothing.
#pragma once

#include "device/algorithms/combine.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "team/communicator.hpp"

namespace shardwork {

// A parent only ever falls, so a stale one is still an ancestor.
template <class Vertex>
struct Forest {
  Vertex* parents;

  SW_HD Vertex root_of(Vertex vertex) const {
    Vertex parent = peek(parents + vertex);
    for (Vertex above = peek(parents + parent); above != parent; above = peek(parents + parent)) {
      atomic_min(parents + vertex, above);
      vertex = parent;
      parent = above;
    }
    return parent;
  }

  SW_HD void unite(i64 one, i64 other) const {
    Vertex left = root_of(static_cast<Vertex>(one));
    Vertex right = root_of(static_cast<Vertex>(other));
    while (left != right) {
      const Vertex high = greater(left, right);
      right = lesser(left, right);
      left = compare_and_swap(parents + high, high, right);
      if (left == high) return;
    }
  }
};

template <class Vertex>
struct Flatten {
  Forest<Vertex> forest;

  SW_HD void operator()(i64 vertex) const {
    atomic_min(forest.parents + vertex, forest.root_of(static_cast<Vertex>(vertex)));
  }
};

template <class Vertex>
struct UniteWithParent {
  Forest<Vertex> forest;
  const Vertex* other_parents;

  SW_HD void operator()(i64 vertex) const { forest.unite(vertex, static_cast<i64>(other_parents[vertex])); }
};

/// Collective. Afterwards every shard has all shards' unions, and each parent is a root.
template <class Vertex>
void join_forests(Communicator& team, const Buffer<Vertex>& parents) {
  Device& device = team.device();
  const Forest<Vertex> forest{parents.data()};
  for (int distance = 1; distance < team.size(); distance *= 2) {
    const Buffer<Vertex> others(device, parents.size());
    const Send send{(team.rank() + distance) % team.size(), parents.data(), parents.bytes()};
    const Receive receive{(team.rank() + team.size() - distance) % team.size(), others.data(),
                          others.bytes()};
    team.exchange({&send, 1}, {&receive, 1});
    for_each(device, parents.size(), UniteWithParent<Vertex>{forest, others.data()});
  }
  for_each(device, parents.size(), Flatten<Vertex>{forest});
}

}  // namespace shardwork
