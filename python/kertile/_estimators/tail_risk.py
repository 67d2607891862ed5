"""Value at risk and expected shortfall given features. Its public home is `kertile.risk`."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kertile._backtests import check_tail, side_sign
from kertile._estimators.regressor import QuantileRegressor
from kertile._estimators.saved import Saved
from kertile._parameters import check_levels
from kertile._types import Array, Names, Seed, Splits, Table
from kertile.metrics import d2_score


class TailRisk(Saved, home="kertile.risk"):
    """Conditional value at risk q and expected shortfall, on the scale and sign of y.

    For the lower side, q is the `tail` quantile and the shortfall is `q - E[(q - y)₊ | x] / tail`.
    Both are read from the distribution that one `QuantileRegressor` predicts. Neither is clipped at
    the worst past value.

    Parameters
    ----------
    tail : float or sequence of floats, default=0.025
        The probability of a breach, at most 0.5.
    side : {"lower", "upper"}, default="lower"
        Where the bad outcomes are: "lower" for returns, "upper" for losses or claims.
    time : "auto", None, str or int, default="auto"
        The column of dates. With one, the model follows the volatility of its own recent errors:
        give it each new day by `partial_fit`.
    cv : None, int, splitter or list of splits, default=None
        Without a time column, None validates forward in five steps, so give the rows in time
        order. Rows with the same label in `groups`, such as a date, stay together.
    cache_size, n_jobs, random_state, verbose
        As for `QuantileRegressor`.

    Attributes
    ----------
    estimator_ : QuantileRegressor
        Its levels are those of the values at risk. It has `feature_importances_` and `novelty`.
    """

    estimator_: QuantileRegressor
    _shares_: Array  # In a model of format 1, those of the further levels in the shortfall.

    def __init__(
        self,
        tail: ArrayLike = 0.025,
        side: str = "lower",
        *,
        time: str | int | None = "auto",
        cv: Splits = None,
        cache_size: float = 1024,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.tail = tail
        self.side = side
        self.time = time
        self.cv = cv
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the tail, and return the estimator. If it fails, nothing has changed."""
        tails = np.array([check_tail(tail) for tail in check_levels("tail", self.tail).tolist()])
        levels = tails if side_sign(self.side) > 0 else 1 - tails
        model = QuantileRegressor(
            levels,
            time=self.time,
            cv=self.cv,
            clip=None,
            cache_size=self.cache_size,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            verbose=self.verbose,
        )
        model._fit_in_time_order(X, y, sample_weight, groups)
        self.estimator_, self._shares_ = model, np.empty(0)
        return self

    def partial_fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Take in later rows, as `QuantileRegressor.partial_fit` does. A first call is `fit`."""
        if not hasattr(self, "estimator_"):
            return self.fit(X, y, sample_weight)
        self.estimator_.partial_fit(X, y, sample_weight)
        return self

    def predict(self, X: Table) -> Array:
        """Return the value at risk and the expected shortfall, as the columns of shape `(n, 2)`.

        For a sequence of k tails, the shape is `(n, k, 2)`.
        """
        check_is_fitted(self)
        if not len(self._shares_):
            law, levels = self.estimator_.predict_distribution(X), self._levels()
            side: Literal["lower", "upper"] = "lower" if side_sign(self.side) > 0 else "upper"
            tails = np.minimum(levels, 1 - levels)
            shortfalls = np.column_stack([law.shortfall(tail, side) for tail in np.ravel(tails)])
            values = law.quantile(levels)
            return np.stack([values, shortfalls.reshape(values.shape)], axis=-1)
        quantiles = self.estimator_.predict(X)
        value_at_risk = quantiles[:, 0]
        beyond = (quantiles[:, 1:] - value_at_risk[:, None]) @ self._shares_
        return np.column_stack([value_at_risk, value_at_risk + beyond])

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the D² of the value at risk, under the pinball loss."""
        value_at_risk = self.predict(X)[..., 0]
        return d2_score(y, value_at_risk, levels=self._levels(), sample_weight=sample_weight)

    def _levels(self) -> Array:
        levels = np.ravel(self.estimator_.levels_)
        return levels if np.ndim(self.tail) else levels[0]

    def summary(self) -> str:
        """Return a text that says how the data were read, and how held-out rows were met."""
        check_is_fitted(self)
        return self.estimator_.summary()

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Names:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags
