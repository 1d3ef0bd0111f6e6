"""The clustering as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from solarseg_cli.segmentation import kmeans
from solarseg_cli.segmentation.transform import Transform
from solarseg_cli.threads import in_parallel, spans


class AlphaKMeans(ClusterMixin, BaseEstimator):
    """k-means on (max(X, 0) + gamma)^beta at unit length (Stein, van Dyk and Kashyap 2016).

    Parameters
    ----------
    n_clusters : int
        The number of clusters. The default is scikit-learn's; the command's is 20.
    beta, gamma : float
        The power, above 0, and the pseudo-count, at least 0.
    metric : {"cosine", "euclidean"}
        "euclidean" clusters X as it is.
    n_init : int or "auto"
        The number of k-means++ starts.
    random_state : int, RandomState or None
        One seed gives one result, on any number of threads.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the transformed space.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre of each sample, from 0.
    inertia_ : float
        The sum of squared distances of the transformed samples to their centres.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        beta: float = 0.3,
        gamma: float = 0.5,
        metric: str = "cosine",
        n_init: int | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.beta = beta
        self.gamma = gamma
        self.metric = metric
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the centres of X, which has a row per pixel and a column per band."""
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.beta, "beta", Real, min_val=0, max_val=np.inf, include_boundaries="neither")
        check_scalar(self.gamma, "gamma", Real, min_val=0, max_val=np.inf, include_boundaries="left")
        if self.metric not in ("cosine", "euclidean"):
            raise ValueError(f"metric must be 'cosine' or 'euclidean', not {self.metric!r}")
        starts = None if self.n_init == "auto" else check_scalar(self.n_init, "n_init", Integral, min_val=1)
        points = self._points(X, reset=True)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.cluster_centers_ = kmeans.fit_centres(points, self.n_clusters, starts=starts, seed=seed)
        self.labels_, self.inertia_ = self._assign(points)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre of each row of X."""
        check_is_fitted(self)
        return self._assign(self._points(X, reset=False))[0]

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of squared distances of the transformed X to the centres."""
        check_is_fitted(self)
        return -self._assign(self._points(X, reset=False))[1]

    def _points(self, X: Any, *, reset: bool) -> np.ndarray:
        needed = {"ensure_min_samples": self.n_clusters} if reset else {}
        planes = validate_data(self, X, dtype=[np.float32, np.float64], reset=reset, **needed).T
        transform, points = Transform(self.beta, self.gamma, self.metric), np.empty(planes.shape, np.float32)

        def convert(span: slice) -> None:
            part = np.array(planes[:, span], np.float32, order="C")
            points[:, span] = transform.points(part, np.arange(part.shape[1]), np.ones(len(part)))

        in_parallel(convert, spans(planes.shape[1], kmeans.CHUNK))
        return points

    def _assign(self, points: np.ndarray) -> tuple[np.ndarray, float]:
        labels, distances = kmeans.nearest_in_parallel(points, np.array(self.cluster_centers_, np.float32, order="C"))
        return labels, float(distances.sum(dtype=np.float64))
