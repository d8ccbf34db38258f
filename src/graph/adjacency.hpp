// A shard's rows with their neighbours and weights, as kernels read them.
#pragma once

#include "device/portable.hpp"

namespace shardwork::graph {

/// Rows and edges are numbered from the shard's first.
struct CsrView {
  const i64* offsets;
  i64 rows;
  i64 first_edge;

  SW_HD Range edges_of(i64 row) const { return {offsets[row] - first_edge, offsets[row + 1] - first_edge}; }
  SW_HD i64 row_of(i64 edge) const { return row_among({0, rows}, edge); }
  /// For an edge that is known to lie in one of these rows.
  SW_HD i64 row_among(Range candidates, i64 edge) const {
    return lower_bound(offsets, {candidates.begin + 1, candidates.end}, first_edge + edge + 1) - 1;
  }
};

/// A rule for for_each.
struct WriteDegree {
  CsrView csr;
  i64* degrees;

  SW_HD void operator()(i64 row) const { degrees[row] = csr.edges_of(row).size(); }
};

struct Adjacency {
  CsrView csr;
  i64 edges;
  i64 first_row;
  i64 vertices;  ///< of the whole graph
  const void* neighbors;
  bool has_wide_neighbors;

  SW_HD i64 neighbor(i64 edge) const {
    return has_wide_neighbors ? static_cast<const i64*>(neighbors)[edge]
                              : static_cast<const i32*>(neighbors)[edge];
  }
  SW_HD void prefetch_neighbor(i64 edge) const {
    prefetch(static_cast<const i32*>(neighbors) + (has_wide_neighbors ? 2 * edge : edge));
  }
  SW_HD bool owns(i64 vertex) const { return Range{first_row, first_row + csr.rows}.contains(vertex); }
  /// Whether the edge is neither a loop nor parallel to the one before.
  SW_HD bool is_simple(i64 row, i64 edge) const {
    const i64 vertex = neighbor(edge);
    return vertex != first_row + row && (edge == csr.edges_of(row).begin || neighbor(edge - 1) != vertex);
  }
};

struct Weights {
  const void* values = nullptr;  ///< null if every edge weighs 1
  bool are_float32 = false;

  SW_HD double operator[](i64 edge) const {
    if (values == nullptr) return 1;
    return are_float32 ? static_cast<const float*>(values)[edge] : static_cast<const double*>(values)[edge];
  }
};

}  // namespace shardwork::graph
