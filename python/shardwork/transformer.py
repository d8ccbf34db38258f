"""A scikit-learn transformer over `knn_graph`."""

from typing import Any, Literal, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import Array, Home, as_array
from ._core import InputError
from ._host_arrays import holds_vectors
from .knn import KNN_DEFAULTS, knn_graph, metric_named


def _is_foreign(vectors: Array) -> bool:
    """Whether scikit-learn could not read them. Data frames are left to it, for their columns' names."""
    if Home.of(vectors).gpu >= 0 or (hasattr(vectors, "__dlpack__") and not isinstance(vectors, np.ndarray)):
        return True
    if str(getattr(vectors, "dtype", "")) == "bfloat16":
        return True
    is_column = hasattr(vectors, "__array__") and getattr(vectors, "shape", ())[1:] in ((), (1,))
    return is_column and holds_vectors(np.asarray(vectors))


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for scikit-learn's transformer of this name, in pipelines and in scanpy.

    As there, a fitted row is its own first neighbour, and in "distance" mode a row holds n_neighbors + 1
    entries. `fit_transform` is as `knn_graph` with these options; `transform` is exact.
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
    ) -> None:
        self.mode, self.n_neighbors, self.metric = mode, n_neighbors, metric
        self.exact, self.recall, self.seed = exact, recall, seed
        self.device, self.shards, self.memory = device, shards, memory

    def _checked(self, vectors: Array, reset: bool) -> Array:
        if _is_foreign(vectors):
            vectors = as_array(vectors)
        return validate_data(self, vectors, reset=reset, skip_check_array=Home.of(vectors).gpu >= 0)

    def _matrix(self, **options: Any) -> Any:
        if self.mode not in ("distance", "connectivity"):
            raise InputError(f"mode must be distance or connectivity, not {self.mode!r}")
        options |= {
            name: value for name, value in self.get_params().items() if name not in ("mode", "n_neighbors")
        }
        graph = knn_graph(self.vectors_, self.n_neighbors + (self.mode == "distance"), **options)
        matrix = scipy.sparse.csr_matrix(graph.to_scipy(), dtype=float)
        if self.mode == "connectivity":
            matrix.data[:] = 1
        return matrix

    def fit(self, X: Array, y: object = None) -> Self:
        self.vectors_ = self._checked(X, reset=True)
        self.n_samples_fit_ = self._n_features_out = len(self.vectors_)
        return self

    def transform(self, X: Array) -> Any:
        check_is_fitted(self)
        return self._matrix(queries=self._checked(X, reset=False))

    def fit_transform(self, X: Array, y: object = None) -> Any:
        self.fit(X)
        # Under the inner product a row need not be its own nearest.
        return (
            self.transform(X)
            if metric_named(self.metric).name == "inner_product"
            else self._matrix(include_self=True)
        )
