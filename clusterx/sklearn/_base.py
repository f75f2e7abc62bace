"""What the estimators share."""

import dataclasses
import numbers
import warnings
from typing import Any, ClassVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from clusterx._base import arguments, frames
from clusterx._base.gate import as_weights
from clusterx._base.job import MAX_THREADS, Job
from clusterx._base.threads import thread_count
from clusterx._base.types import Array

_FLOATS = [np.dtype(np.float64), np.dtype(np.float32)]


@dataclass_transform()
def with_parameters[Class: type](kind: Class) -> Class:
    """Its fields become the arguments of `__init__`, which only stores them."""
    dataclasses.dataclass(eq=False, repr=False)(kind)
    return kind


class Estimator(BaseEstimator):
    _takes_sparse: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        metric = getattr(self, "metric", None)
        tags.input_tags.pairwise = isinstance(metric, str) and metric == "precomputed"
        tags.input_tags.positive_only = tags.input_tags.pairwise
        tags.input_tags.sparse = self._takes_sparse
        if tags.transformer_tags is not None:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, *, is_fit: bool, least_rows: int = 1) -> Any:
        """Our gate looks for NaN. Plain tables skip scikit-learn's, which takes 50 us or more."""
        own = self.__dict__
        if not is_fit and "n_features_in_" not in own:
            check_is_fitted(self)
        cells, names = (X, []) if type(X) is np.ndarray else _cells_and_names(X)
        is_plain = cells is not None and cells.ndim == 2 and cells.dtype in _FLOATS and cells.size
        if is_plain and len(cells) >= least_rows:
            if is_fit:
                self.n_features_in_ = cells.shape[1]
                own.pop("feature_names_in_", None)
            if is_fit and names:
                self.feature_names_in_ = np.array(names, object)
            known = own["feature_names_in_"].tolist() if "feature_names_in_" in own else []
            if own.get("n_features_in_") == cells.shape[1] and names == known:
                return cells
        return validate_data(
            self, X, reset=is_fit, accept_sparse="csr" if self._takes_sparse else False,
            dtype=_FLOATS, ensure_all_finite=False, ensure_min_samples=least_rows,
        )  # fmt: skip


def _cells_and_names(X: Any) -> tuple[Any, list[str]]:
    """The cells are None unless it is a pandas frame of numbers, whose names are all text."""
    if frames.is_frame(X) and (cells := frames.plain_pandas_cells(X)) is not None:
        names = list(X.columns)
        if all(type(name) is str for name in names):
            return cells, names
    return None, []


def seed_of(random_state: Any) -> int:
    """None draws from NumPy's global state, as in scikit-learn."""
    if isinstance(random_state, int | np.integer):
        return arguments.whole_number(random_state, "random_state", 0, 2**32 - 1)
    return int(check_random_state(random_state).randint(2**31 - 1))


def threads_of(n_jobs: int | None) -> int | None:
    if n_jobs is None:
        return None
    if arguments.whole_number(n_jobs, "n_jobs", -MAX_THREADS, MAX_THREADS) == 0:
        raise ValueError("n_jobs must not be 0")
    return n_jobs if n_jobs > 0 else max(thread_count() + 1 + n_jobs, 1)


def weights_of(sample_weight: Any, n: int) -> Array | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n, sample_weight)
    if np.shape(sample_weight := np.asarray(sample_weight)) != (n,):
        raise ValueError(f"sample_weight.shape == {sample_weight.shape}, expected {(n,)}")
    if not sample_weight.any():
        raise ValueError("sample_weight must hold a weight that is not zero")
    return as_weights(sample_weight, "sample_weight", n, "row", Job())


def cluster_count(count: Any, n: int, name: str = "n_clusters") -> int:
    if arguments.whole_number(count, name, 1) > n:
        raise ValueError(f"n_samples={n} should be >= {name}={count}")
    return int(count)


def warn_unconverged(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def warn_of_fewer(n_found: int, n_clusters: int) -> None:
    warn_unconverged(f"X has only {n_found} distinct rows, fewer than n_clusters={n_clusters}")
