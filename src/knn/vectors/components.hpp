// Rows that lie close to a subspace get shorter codes: those of their components in it. A projection brings
// no two rows farther apart, so the filter still holds, and no result changes.
#pragma once

#include "knn/job.hpp"
#include "knn/kernels/kernels.hpp"
#include "team/tables/row_table.hpp"

namespace shardwork::knn {

/// Gives the job a basis, if the sample shows one that loses next to nothing of the distance to a neighbour.
/// It suits only queries that are the job's own rows. All shards decide alike.
void fit_components(Job& job, const Window<float>& sample);

/// Fills the codes and summaries, for a job that has a basis.
void encode_components(const Job& job, const CodedRows& rows);

}  // namespace shardwork::knn
