"""A scikit-learn transformer over `knn_graph` and `VectorIndex`."""

from typing import Any, Literal, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import Array, Home, as_array
from ._core import InputError
from ._host_arrays import holds_vectors
from ._vectors import metric_named
from .index import VectorIndex
from .knn import KNN_DEFAULTS, KnnGraph, knn_graph

_MINKOWSKI_METRICS: dict[float, str] = {1: "manhattan", 2: "euclidean"}


def _is_foreign(vectors: Array) -> bool:
    """Whether scikit-learn could not read them. Data frames are left to it, for their columns' names."""
    if Home.of(vectors).gpu >= 0 or (hasattr(vectors, "__dlpack__") and not isinstance(vectors, np.ndarray)):
        return True
    if str(getattr(vectors, "dtype", "")) == "bfloat16":
        return True
    is_column = hasattr(vectors, "__array__") and getattr(vectors, "shape", ())[1:] in ((), (1,))
    return is_column and holds_vectors(np.asarray(vectors))


def _exceeds_float32(vectors: Array) -> bool:
    return str(getattr(vectors, "dtype", "")).endswith(("64", "int32"))


class _KeptIndex:
    """Built by the first search that needs it, which `fit_transform` does not. A pickle leaves it out."""

    def __init__(self) -> None:
        self._index: VectorIndex | None = None
        self._options: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _KeptIndex, ()

    def of(self, vectors: Array, options: dict[str, Any]) -> VectorIndex:
        if self._index is None or options != self._options:
            self._index, self._options = VectorIndex(vectors, **options), options
        return self._index


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for scikit-learn's transformer of this name, in pipelines and in scanpy.

    As there, a fitted row is its own first neighbour, and in "distance" mode a row holds n_neighbors + 1
    entries. `fit_transform` and `kneighbors` follow `exact` and `recall`; `transform` is exact. `algorithm`,
    `leaf_size` and `n_jobs` are accepted and change nothing.
    """

    def __init__(
        self,
        *,
        mode: Literal["distance", "connectivity"] = "distance",
        n_neighbors: int = 5,
        metric: str = KNN_DEFAULTS.metric.name,
        exact: bool = KNN_DEFAULTS.exact,
        recall: float = KNN_DEFAULTS.recall,
        seed: int = KNN_DEFAULTS.seed,
        device: str = "auto",
        shards: int | None = None,
        memory: int | str | None = None,
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
    ) -> None:
        self.mode, self.n_neighbors, self.metric = mode, n_neighbors, metric
        self.exact, self.recall, self.seed = exact, recall, seed
        self.device, self.shards, self.memory = device, shards, memory
        self.p, self.metric_params = p, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle may be older than some of the parameters, and than the index.
        index = {"_index": _KeptIndex()} if "vectors_" in state else {}
        super().__setstate__(vars(KNeighborsTransformer()) | index | state)

    def _checked(self, vectors: Array, reset: bool) -> Array:
        if _is_foreign(vectors):
            vectors = as_array(vectors)
        return validate_data(self, vectors, reset=reset, skip_check_array=Home.of(vectors).gpu >= 0)

    def _metric(self) -> str:
        if self.metric_params:
            raise InputError("no metric takes metric_params")
        if str(self.metric).lower() != "minkowski":
            return metric_named(self.metric).name
        if self.p not in _MINKOWSKI_METRICS:
            raise InputError(f"the Minkowski metric takes p 1 or 2, not {self.p!r}")
        return _MINKOWSKI_METRICS[self.p]

    def _search(self, queries: Array | None, k: int, exact: bool, include_self: bool = False) -> KnnGraph:
        options = {name: getattr(self, name) for name in ("seed", "device", "shards", "memory")}
        options["metric"] = self._metric()
        # The index would round such queries to float32.
        if queries is None or (_exceeds_float32(queries) and not _exceeds_float32(self.vectors_)):
            return knn_graph(
                self.vectors_,
                k,
                exact=exact,
                recall=self.recall,
                include_self=include_self,
                queries=queries,
                **options,
            )
        return self._index.of(self.vectors_, options).search(queries, k, exact=exact, recall=self.recall)

    def _matrix(self, queries: Array | None) -> Any:
        if self.mode not in ("distance", "connectivity"):
            raise InputError(f"mode must be distance or connectivity, not {self.mode!r}")
        k = self.n_neighbors + (self.mode == "distance")
        graph = self._search(None, k, self.exact, True) if queries is None else self._search(queries, k, True)
        matrix = scipy.sparse.csr_matrix(graph.to_scipy(), dtype=float)
        if self.mode == "connectivity":
            matrix.data[:] = 1
        return matrix

    def fit(self, X: Array, y: object = None) -> Self:
        """Keep the rows to search among."""
        self.vectors_ = self._checked(X, reset=True)
        self.n_samples_fit_ = self._n_features_out = len(self.vectors_)
        self._index = _KeptIndex()
        return self

    def transform(self, X: Array) -> Any:
        """A sparse matrix of each row's exact neighbours among the fitted rows."""
        check_is_fitted(self)
        return self._matrix(self._checked(X, reset=False))

    def fit_transform(self, X: Array, y: object = None) -> Any:
        self.fit(X)
        # Under the inner product a row need not be its own nearest.
        return self.transform(X) if self._metric() == "inner_product" else self._matrix(None)

    def kneighbors(
        self, X: Array | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The float64 distances and the int64 rows of each query's nearest fitted rows, as NumPy arrays.

        Without X, those of each fitted row, which is then not its own neighbour.
        """
        check_is_fitted(self)
        queries = None if X is None else self._checked(X, reset=False)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        found = self._search(queries, k, self.exact).on_host()
        indices = found.indices.astype(np.int64)
        return (found.distances.astype(np.float64), indices) if return_distance else indices
