"""How the Regressors take censored targets, and what they then say and refuse."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kertile._censoring.reach import Reach, UnidentifiedWarning, fit_reach
from kertile._estimators.summary import SummarisedRegressor, paragraph
from kertile._estimators.targets import per_target, several_targets
from kertile._inputs.data import TrainingData, check_censored
from kertile._model.band import Law
from kertile._model.sampling import evenly
from kertile._parameters import warn
from kertile._scorers import is_censored
from kertile._types import Array, Table
from kertile.metrics import d2_scorer

_HIDDEN_SHARE = 0.05  # Of the errors above an identified expectile may lie beyond the reach.
_SUMMARY_ROWS = 500  # Enough to say how high most rows' levels are identified.
_BLOCK_ROWS = 2**14  # Whose distributions are held at once.


class Flagged(NamedTuple):
    """One target, and its flags."""

    y: Any
    censored: Any


@dataclass(frozen=True)
class Censoring:
    share: float  # Of the training rows.
    reach: Reach
    identified: Array  # The highest level that is so for nine training rows in ten, and for half.


class CensoredRegressor(SummarisedRegressor):
    # Flags that a search left out would turn bounds into targets, so they need no request.
    __metadata_request__fit: ClassVar[dict[str, object]] = {"censored": True}
    __metadata_request__score: ClassVar[dict[str, object]] = {"censored": True}

    _censoring_: Censoring  # Only if some targets were.

    @abstractmethod
    def _law(self, X: Array) -> Law:
        """Return what is predicted of each row."""

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> Self:
        """Fit every level, and return the estimator. If it fails, nothing has changed.

        A row's `sample_weight` multiplies its loss, and a weight of 0 leaves it out. Rows with the
        same label in `groups` stay on the same side of every validation split, unless `cv`
        goes forward in time. A `y` of several columns gets a model for each, in `estimators_`.

        `censored` has the shape of `y`, and is True where the real target is `y` or more: a patient
        still alive, a claim at its limit, a day that sold out. The model is then one of the real
        targets, and takes about four times as long to fit. Given the inputs, a row's bound must
        say nothing of its target. See `identified_level`.
        """
        targets: list[Any] = several_targets(y)
        flags: Any = [censored] * (len(targets) or 1)
        if targets and censored is not None:
            flags = check_censored(censored, len(targets[0]), len(targets))
        flagged = [Flagged(*pair) for pair in zip(targets or [y], flags, strict=True)]
        return self._fit_targets(X, flagged, sample_weight, groups)

    def _read_training(
        self, X: Table, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> TrainingData:
        data = super()._read_training(X, y.y, sample_weight, groups)
        if y.censored is None:
            return data
        flags = check_censored(y.censored, len(data), 1)[0]
        if flags[data.weights > 0].all():
            raise ValueError(
                "All targets are censored, so nothing says how far beyond their bounds they lie. "
                "censored is True for a bound, and False for an event that was seen."
            )
        return replace(data, censored=flags)

    def _note_censoring(self, data: TrainingData) -> None:
        """The model has been fitted to these rows."""
        if (censored := data.censored) is None:
            return
        kinds = [column.kind for column in self._schema_]
        reach = fit_reach(data.X, kinds, data.y, censored, data.weights)
        some = np.argsort(data.y, kind="stable")[evenly(len(data), _SUMMARY_ROWS)]
        usual = np.quantile(self._identified(data.X[some], reach), [0.1, 0.5])
        self._censoring_ = Censoring(float(censored.mean()), reach, usual)

    @per_target
    def identified_level(self, X: Table) -> Array:
        """Return for each row the highest level that the data identify: 1 without censoring.

        Training rows like it were followed only up to some value. A higher quantile lies beyond
        that, and follows from the model's form alone. An expectile depends on the whole upper tail,
        and counts as identified if under 5% of the errors above it, by their sum, lie beyond.
        `predict` gives higher levels too, with an `UnidentifiedWarning`.
        """
        self._check_fitted()
        table = self._read_features(X, reset=False)
        if not is_censored(self):
            return np.ones(len(table))
        return self._identified(table, self._censoring_.reach)

    def _identified(self, X: Array, reach: Reach) -> Array:
        ends, levels = reach.of(X), np.ones(len(X))
        limited = np.flatnonzero(np.isfinite(ends))
        for first in range(0, len(limited), _BLOCK_ROWS):
            rows = limited[first : first + _BLOCK_ROWS]
            levels[rows] = self._level_at(self._law(X[rows]), ends[rows])
        return levels

    def _level_at(self, law: Law, ends: Array) -> Array:
        curves = self._model_.distribution(law, (-np.inf, np.inf))
        if self._loss.name == "quantile":
            return curves.cdf(ends)
        if self._model_.loss == "expectile":
            hidden = 1 - curves.cdf(ends)
        else:
            grid = self._model_.levels
            hidden = np.r_[1, 1 - grid][np.sum(curves.expectile(grid) <= ends[:, None], axis=1)]
        return np.maximum(1 - hidden / _HIDDEN_SHARE, 0)

    def _warn_if_unidentified(self, X: Array, level: float) -> None:
        if is_censored(self) and (
            count := np.sum(level > self._identified(X, self._censoring_.reach))
        ):
            warn(
                f"For {count:,} of {len(X):,} rows, censoring hid the targets that the "
                f"{self._loss.name} at {level:g} depends on, so it is an extrapolation. "
                "identified_level(X) gives the highest level that is not.",
                UnidentifiedWarning,
            )

    def score(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> float:
        """Return D², the share of the best constant's loss that this model saves.

        With several targets it is the mean of theirs. With `censored`, which a model of censored
        targets insists on, the loss is `kertile.metrics.censored_quantile_loss`, and the constant
        is Kaplan and Meier's. Expectiles cannot be judged on censored targets.
        """
        if censored is None and not is_censored(self):
            return super().score(X, y, sample_weight)
        return d2_scorer()(self, X, y, sample_weight, censored)

    def _refuse_if_censored(self, method: str) -> None:
        if is_censored(self):
            raise ValueError(
                f"This model was fitted to censored targets, and {method} would take each bound "
                "for a real target. Call fit on all the rows, with censored, and judge it by score."
            )

    def _check_and_update(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        self._refuse_if_censored("partial_fit")
        super()._check_and_update(X, y, sample_weight)

    def _sections(self) -> list[str]:
        sections = super()._sections()
        if not is_censored(self):
            return sections
        most, half = self._censoring_.identified
        text = paragraph(
            f"{self._censoring_.share:.1%} of the targets were censored.",
            f"The data identify the levels up to {most:.3g} for nine training rows in ten,",
            f"and up to {half:.3g} for half of them. Higher levels are extrapolations.",
        )
        if self._model_.stages is None:
            return [*sections, text]
        caution = paragraph(
            "The fit drew the censored targets from the model, which would flatter its held-out",
            "figures, so there are none here. Judge its quantiles by score, on other rows.",
        )
        return [*sections[:2], *self._constraints(), text, caution]
