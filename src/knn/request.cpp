#include "knn/request.hpp"

#include <array>

#include "device/message.hpp"
#include "knn/vectors/load.hpp"

namespace shardwork::knn {
namespace {

void check_options(Communicator& team, const KnnOptions& options) {
  check_recall(options.recall);
  if (options.metric > Metric::correlation) throw InputError("the metric is unknown");
  const std::array<u64, 7> given{static_cast<u64>(options.k),
                                 static_cast<u64>(options.metric),
                                 options.exact,
                                 options.include_self,
                                 options.seed,
                                 bits_as<u64>(options.recall),
                                 options.random_start};
  if (!team.all_equal(given)) throw InputError("the ranks were given different options");
}

}  // namespace

void check_recall(double wanted) {
  if (!(wanted >= 0 && wanted <= 1))
    throw InputError(message("the wanted recall must be between 0 and 1, not ", wanted));
}

void check_k(i64 k, i64 available, const std::string& of_what) {
  if (k < 1 || k > max_neighbors) throw InputError(message("k must be between 1 and ", max_neighbors));
  if (k > available) throw InputError(message("k is ", k, ", but ", of_what, " allow at most ", available));
}

void check_ids(const SourceFormat& format, const std::string& name) {
  for (const Dtype dtype : {Dtype::float16, Dtype::bfloat16, Dtype::float32, Dtype::float64}) {
    if (format.holds(dtype)) throw InputError(name + " must be integers, not " + name_of(dtype));
  }
}

Request check_request(Communicator& team, const Source& vectors, const KnnOptions& options) {
  check_options(team, options);
  Request request{{},
                  agree_on_format(team, vectors),
                  agree_on_format(team, options.queries),
                  agree_on_format(team, options.start)};
  const i64 own_rows = share_of(team, vectors).size();
  const i64 own_queries = share_of(team, options.queries).size();
  const i64 rows = team.sum(own_rows);
  const i64 length = request.vectors.columns;
  const bool has_queries = request.queries.columns > 0;
  const bool has_start = request.start.columns > 0 || options.random_start;

  if (rows == 0) throw InputError("there are no vectors");
  if (const i64 most = greater(rows, team.sum(own_queries)); most > max_vectors)
    throw InputError(message("there are ", most, " vectors, and the limit is ", max_vectors));
  if (length > max_vector_length)
    throw InputError(message("the vectors are ", length, " long, and the limit is ", max_vector_length));
  if (has_queries && request.queries.columns != length)
    throw InputError(message("the queries are ", request.queries.columns, " long, and the vectors ", length));
  if (has_queries && options.include_self)
    throw InputError("queries are not among the vectors, so include_self has no meaning");
  if (has_start && (has_queries || options.exact))
    throw InputError("exact search, which answers queries too, takes no start");
  if (request.start.columns > 0) {
    if (options.random_start) throw InputError("give either a graph to start from or a random start");
    check_ids(request.start, "the ids of the start graph");
    if (options.start.rows() != vectors.rows())
      throw InputError(
          message("the start graph has ", options.start.rows(), " rows, for ", vectors.rows(), " vectors"));
  }
  const bool may_list_self = has_queries || options.include_self;
  check_k(options.k, may_list_self ? rows : rows - 1,
          message(rows, rows == 1 ? " vector would" : " vectors"));

  const int k = static_cast<int>(options.k) - (options.include_self ? 1 : 0);
  const Shape shape =
      Shape::of(options.metric, length, exceeds_float32(request.vectors) || exceeds_float32(request.queries));
  const bool is_exact = options.exact || has_queries || k == 0 || options.recall == 1 ||
                        ((rows <= most_rows_searched_exactly || shape.is_spatial()) && !has_start);
  request.sizes = {
      shape, rows,     team.max(own_rows), has_queries ? greater<i64>(1, team.max(own_queries)) : 0,
      k,     !is_exact};
  return request;
}

Request check_vectors(Communicator& team, const Source& vectors, Metric metric, u64 seed) {
  KnnOptions itself_alone;
  itself_alone.k = 1;
  itself_alone.include_self = true;
  itself_alone.metric = metric;
  itself_alone.seed = seed;
  return check_request(team, vectors, itself_alone);
}

}  // namespace shardwork::knn
