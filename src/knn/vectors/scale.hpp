// From loaded rows to those that distances are made of.
#pragma once

#include "knn/vectors/load.hpp"

namespace shardwork::knn {

/// What the values are stored times.
double factor_for(Shape shape, const Magnitudes& seen);

/// Collective. Scales a loaded table, or under cosine normalises its rows. `loaded` covers its values, and
/// the result the stored ones.
Magnitudes scale_rows(const Job& job, RowTable<float>& table, double factor, const Magnitudes& loaded);

/// Notes in the job what the sums of such stored values must be checked for.
void expect_values(Job& job, const Magnitudes& stored);

/// Collective. The three above, for all tables of a job. Returns the factor.
double scale_tables(Job& job, const std::vector<RowTable<float>*>& tables, const Magnitudes& loaded);

}  // namespace shardwork::knn
