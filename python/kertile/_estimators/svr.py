"""Kernel quantile and expectile regression as in the papers, with selection built in."""

import numpy as np
from numpy.typing import ArrayLike

from kertile._estimators.column_weights import ColumnWeights
from kertile._estimators.intervals import QuantileMixin
from kertile._estimators.svr_base import BaseSVR
from kertile._losses import EXPECTILE, QUANTILE
from kertile._parameters import check_number
from kertile._types import Clip, Grid, Seed, Splits

_SHARED_DOC = """
    kernel : {"gaussian", "laplace", "matern", "manhattan"}, default="gaussian"
        The Gaussian kernel is `exp(-‖x - x'‖² / width²)`.
    lam, width : "auto", float or sequence of floats, default="auto"
        The penalty λ and the kernel's width, on the scaled data. A number is used as it is, every
        point of a sequence is validated, and "auto" searches. Each level makes its own choice.
    cv : int, "holdout", splitter or list of splits, default=5
        How to validate. "holdout" trains on half the rows, chooses on the rest, and keeps that
        model; all the others refit on every row.
    clip : "auto", None, float or (low, high), default="auto"
        Bounds on predictions, in y's units. "auto" stops where the targets pile up.
    standardize : bool, default=True
        Scale the columns of X and y inside, so that no result depends on their units.
    column_weights : "auto", None or sequence of floats, default="auto"
        A factor for each scaled column in the kernel's distance; None weighs them alike. "auto"
        learns them on over 500 rows, if the width is "auto", `standardize` is on, and the rows
        are validated in no groups by a fold count or "holdout". Otherwise it is None.
    fit_intercept : bool, default=True
        Take the unconditional level as `b`; otherwise `b` is 0.
    tol, atol : float, default=1e-3 and 0
        A solve stops once `duality gap ≤ tol × objective + atol`.
    solver : {"auto", "smo"}, default="auto"
        "auto" also uses the shared-factor sweep, wherever that takes fewer operations.
    max_iter : int or None, default=None
        The most SMO steps and sweep iterations in one solve.
    cache_size : float, default=1024
        Megabytes for kernel values and factors, all threads together.
    n_jobs : int or None, default=-1
        Threads; -1 is all processors. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Shuffles the rows for a fold count or "holdout".
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    levels_, lam_, width_, intercept_, duality_gap_, n_iter_
        One value for each level: a number, or an array if the levels are a sequence.
    column_weights_ : array of shape (n_features_in_,)
        The factors used. With `lam_` and `width_`, they give this model again without a search.
    support_vectors_ : array of shape (m, n_features_in_)
        The training rows with a coefficient other than 0, in X's units.
    dual_coef_ : array of shape (m,) or (m, k)
        Their coefficients, in y's units.
    clip_ : (float, float)
        The bounds on predictions.
    cv_results_ : dict of arrays
        `level`, `lam`, `width`, `mean_loss`, `std_loss` and `duality_gap` of each solved point.
"""


class QuantileSVR(QuantileMixin, BaseSVR, home="kertile"):
    """Kernel quantile regression: `b + f`, where `f` minimises `λ‖f‖² + mean pinball loss`.

    The pinball loss of a residual `r = y - b - f(x)` is `τ r` for `r ≥ 0`, else `(τ - 1) r`.

    Parameters
    ----------
    quantile : float or sequence of floats, default=0.5
        The levels τ, each in (0, 1).
    epsilon : float, default=0
        Residuals within ±epsilon, in y's units, cost nothing. Only with `quantile=0.5`."""

    __doc__ = (__doc__ or "") + _SHARED_DOC
    _loss = QUANTILE

    def __init__(
        self,
        quantile: ArrayLike = 0.5,
        *,
        epsilon: float = 0.0,
        kernel: str = "gaussian",
        lam: Grid = "auto",
        width: Grid = "auto",
        cv: Splits = 5,
        clip: Clip = "auto",
        standardize: bool = True,
        column_weights: ColumnWeights = "auto",
        fit_intercept: bool = True,
        tol: float = 1e-3,
        atol: float = 0.0,
        solver: str = "auto",
        max_iter: int | None = None,
        cache_size: float = 1024,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.quantile = quantile
        self.epsilon = epsilon
        self.kernel = kernel
        self.lam = lam
        self.width = width
        self.cv = cv
        self.clip = clip
        self.standardize = standardize
        self.column_weights = column_weights
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.atol = atol
        self.solver = solver
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _tube(self) -> float:
        return self.epsilon

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("epsilon", self.epsilon)
        if self.epsilon > 0 and np.any(self._distinct_levels_ != 0.5):
            raise ValueError(
                f"epsilon={self.epsilon} needs quantile=0.5, since a tube shifts any other "
                f"quantile; got quantile={self.quantile!r}."
            )


class ExpectileSVR(BaseSVR, home="kertile"):
    """Kernel expectile regression: `b + f`, where `f` minimises `λ‖f‖² + mean loss`.

    The loss of a residual `r = y - b - f(x)` is `τ r²` for `r ≥ 0`, else `(1 - τ) r²`.

    Parameters
    ----------
    expectile : float or sequence of floats, default=0.5
        The levels τ, each in (0, 1). At 0.5 this is kernel ridge regression."""

    __doc__ = (__doc__ or "") + _SHARED_DOC
    _loss = EXPECTILE

    def __init__(
        self,
        expectile: ArrayLike = 0.5,
        *,
        kernel: str = "gaussian",
        lam: Grid = "auto",
        width: Grid = "auto",
        cv: Splits = 5,
        clip: Clip = "auto",
        standardize: bool = True,
        column_weights: ColumnWeights = "auto",
        fit_intercept: bool = True,
        tol: float = 1e-3,
        atol: float = 0.0,
        solver: str = "auto",
        max_iter: int | None = None,
        cache_size: float = 1024,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.expectile = expectile
        self.kernel = kernel
        self.lam = lam
        self.width = width
        self.cv = cv
        self.clip = clip
        self.standardize = standardize
        self.column_weights = column_weights
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.atol = atol
        self.solver = solver
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
