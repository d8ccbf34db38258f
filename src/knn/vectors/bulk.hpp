// Where most rows lie. The codes are made for them, so that a few far rows cannot blind the filter.
#pragma once

#include "knn/job.hpp"
#include "team/tables/row_table.hpp"

namespace shardwork::knn {

/// Sets the job's centre and code factor, from a sample of its rows.
void fit_codes_to_bulk(Job& job, const Window<float>& sample);

}  // namespace shardwork::knn
