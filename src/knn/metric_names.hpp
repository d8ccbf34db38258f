// The metrics as our files name them.
#pragma once

#include <array>
#include <string_view>

namespace shardwork::knn {

/// In the order of their enum.
inline constexpr std::array<std::string_view, 7> metric_names{
    "euclidean", "sqeuclidean", "cosine", "inner_product", "manhattan", "hamming", "correlation"};

}  // namespace shardwork::knn
