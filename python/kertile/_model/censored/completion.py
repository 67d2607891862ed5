"""Replaces each censored target by a draw from what it may be, given its bound and the other rows.

This is stochastic EM. A round fits the model to the targets as they stand, and draws each censored
one again from its held-out distribution, above its bound. The first round has only the exact
targets. Its bias would fade slowly, so in each round a small regression, which knows what is a
bound, first puts the distributions right.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import boxcox, inv_boxcox, ndtr, ndtri
from scipy.stats import rankdata

from kertile._inputs.clipping import clip_bounds
from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.censored.regression import LOGISTIC_UNIT, Scores, fit_regression
from kertile._model.fit import Fitted
from kertile._model.job import Job, whole_question
from kertile._model.piles import with_lattice
from kertile._model.report import held_out_law
from kertile._model.sampling import evenly
from kertile._model.support import find_atoms
from kertile._model.weights import counting_weights
from kertile._types import Array, Flags, Rows
from kertile._validation.plan import one_by_one
from kertile.distribution import Distribution

Fit = Callable[[TrainingData, list[Kind], int | None, tuple[float, float], Job], Fitted]


class _Priors(NamedTuple):
    """The deviations of the regression's coefficients, and what is known of the scores' shape."""

    constant: float
    prediction: float  # In the location,
    inputs: float  # as is this.
    scale: float
    has_tail: bool


ROUNDS = 3  # The error has settled by then.
_START_PRIORS = _Priors(5.0, 1.0, 0.3, 0.1, False)  # The exact targets alone can be far off,
_LATER_PRIORS = _Priors(1.0, 0.1, 0.04, 0.02, True)  # and later there is little left to put right.
_POWERS = (0.0, 0.5)  # Of positive targets, which the start tries beside the targets themselves.
_MOST_INPUTS = 12  # The most relevant. The prediction speaks for the others,
_PREDICTION_SHARE = 0.3  # and has this relevance beside them.
_REGRESSION_ROWS = 10_000  # Plenty for its few dozen coefficients.
_GRID = np.linspace(-5, 5, 81)  # Normal scores, between which a quantile function is straight.
_LEAST_SHARE = 0.3  # Over the number of draws. One that went further would be an outlier.
_GOLDEN = (np.sqrt(5) - 1) / 2


class _Guess(NamedTuple):
    """What a fit says of each row, as far as possible without its own target."""

    laws: Distribution
    middle: Array  # The median of the targets that are on no pile.
    features: Array
    shares: Array  # A uniform draw for each censored row.


@dataclass(frozen=True)
class _Rounds:
    data: TrainingData
    censored: Flags
    kinds: list[Kind]
    bounds: tuple[float, float]
    fit: Fit
    job: Job

    def start(self, step: float) -> Array:
        """Return the first draws. `step` is that between the values of a discrete target.

        The exact targets' distributions end too soon, so only their medians are used.
        """
        y, is_exact = self.data.y, ~self.censored
        guess = self._guess(y, np.flatnonzero(is_exact))
        is_free = y > self.bounds[0]  # A pile at the bottom says nothing of what lies above.
        is_free |= not (is_free & is_exact).any()
        unit, least = np.abs(y).max() or 1.0, y[is_free & is_exact].min()
        ends = np.array([y - self.censored * step / 2, guess.middle]) / unit
        options = [self._start_at(guess, is_free, ends, np.zeros(len(y)))]
        if least / unit > 0:
            ends = np.maximum(ends, least / unit / 2)
            for power in _POWERS:
                slopes = (power - 1) * np.log(ends[0])
                likelihood, drawn = self._start_at(guess, is_free, boxcox(ends, power), slopes)
                options.append((likelihood, inv_boxcox(drawn, power)))
        drawn = max(options, key=lambda option: option[0])[1]
        return unit * np.minimum(drawn, self.bounds[1] / unit)

    def _start_at(
        self, guess: _Guess, is_free: Flags, ends: Array, log_slopes: Array
    ) -> tuple[float, Array]:
        """`ends` holds the targets and the medians on some scale. Return its likelihood too."""
        errors = ends[0] - ends[1]
        spread = np.mean(np.abs(errors[is_free & ~self.censored])) or 1.0
        rows = np.flatnonzero(is_free)
        likelihood, drawn = self._draw(
            guess, rows, errors / spread, _START_PRIORS, log_slopes - np.log(spread)
        )
        return likelihood, ends[1, self.censored] + spread * drawn

    def redraw(self, completed: Array) -> Array:
        y, rows = self.data.y, np.arange(len(completed))
        guess = self._guess(completed, rows)
        below, at_most = guess.laws.cdf(np.nextafter(y, -np.inf)), guess.laws.cdf(y)
        levels = below + ~self.censored * self.job.random.random(len(y)) * (at_most - below)
        scores = LOGISTIC_UNIT * ndtri(np.clip(levels, *ndtr(_GRID[[0, -1]])))
        drawn = self._draw(guess, rows, scores, _LATER_PRIORS, np.zeros(len(y)))[1]
        places = np.interp(drawn / LOGISTIC_UNIT, _GRID, np.arange(len(_GRID)))
        steps = np.minimum(places.astype(np.intp), len(_GRID) - 2)
        quantiles = guess.laws[self.censored].quantile(ndtr(_GRID))
        low, high = np.take_along_axis(quantiles, steps[:, None] + [0, 1], axis=1).T
        return low + (places - steps) * (high - low)

    def _draw(
        self, guess: _Guess, rows: Rows, values: Array, priors: _Priors, log_slopes: Array
    ) -> tuple[float, Array]:
        """Regress these rows' scores. Return the likelihood of y, and the censored rows' draws."""
        scores = Scores(guess.features, values, self.censored, counting_weights(self.data.weights))
        rows = rows[evenly(len(rows), _REGRESSION_ROWS)]
        deviations = np.outer([priors.inputs, priors.scale], np.ones(guess.features.shape[1]))
        deviations[:, 0], deviations[0, 1:3] = priors.constant, priors.prediction
        fitted = scores[rows]
        regression = fit_regression(fitted, deviations)
        stretch = float(fitted.weights @ (log_slopes[rows] * ~fitted.censored))
        drawn = regression.draw(fitted, scores[self.censored], guess.shares, priors.has_tail)
        return regression.log_likelihood(fitted) + stretch, drawn

    def _guess(self, y: Array, rows: Rows) -> _Guess:
        """Fit these rows. A draw should heed its group and its time, so each is held out alone."""
        X, threads = self.data.X, self.job.resources.threads
        rows = rows[np.argsort(y[rows], kind="stable")]
        part = replace(self.data, y=y, groups=None, censored=None).take(rows)
        job = replace(self.job, validation=one_by_one(len(rows)))
        fitted = self.fit(part, self.kinds, None, self.bounds, job)
        model, rest = fitted.model, np.arange(len(X))
        law = model.predict(X[:1], threads)[0][np.zeros(len(X), np.intp)]
        for trial in fitted.trials:
            tested = rows[trial.rows.origins]
            law[tested] = held_out_law(trial, np.arange(len(tested)))
            rest = np.setdiff1d(rest, tested)
        law[rest] = model.predict(X[rest], threads)[0]

        middle = law.levels[:, law.levels.shape[1] // 2]
        main = np.argsort(-fitted.importances, kind="stable")[:_MOST_INPUTS]
        lines = _standard_ranks(np.column_stack([middle, X[:, main]]))
        terms = np.dstack([lines, lines**2 - np.mean(lines**2, axis=0)]).reshape(len(X), -1)
        relevance = np.r_[_PREDICTION_SHARE, fitted.importances[main]]
        return _Guess(
            model.distribution(law, self.bounds),
            middle,
            np.column_stack([np.ones(len(X)), terms]),
            _even_shares(lines[self.censored] * np.sqrt(relevance), self.job.random),
        )


def _standard_ranks(columns: Array) -> Array:
    """They have a mean of 0, as has a gap, and a variance of about 1."""
    ranks = rankdata(columns, axis=0, nan_policy="omit") - 0.5
    counts = np.maximum(np.isfinite(ranks).sum(axis=0), 1)
    return np.nan_to_num(np.sqrt(12) * (ranks / counts - 0.5))


def _even_shares(points: Array, random: np.random.Generator) -> Array:
    """Return uniform draws that are evenly spread in every neighbourhood, so that luck cancels."""
    places = np.argsort(KDTree(points, leafsize=1).indices)
    return np.maximum((places * _GOLDEN + random.random()) % 1, _LEAST_SHARE / len(points))


def complete(
    data: TrainingData, censored: Flags, kinds: list[Kind], time: int | None, fit: Fit, job: Job
) -> Array:
    """Return the targets, with a draw for each one that is censored."""
    bounds = clip_bounds("auto", data, settings.CLIP_REACH, time)
    job = replace(job, question=whole_question(QUANTILE), effort="normal")
    rounds = _Rounds(data, censored, kinds, bounds, fit, job.taking(1 / ROUNDS))
    lattice, y = with_lattice(find_atoms(data.y[~censored])), data.y.copy()
    step = np.diff(lattice).min() if len(lattice) > 1 else 0.0
    for number in range(ROUNDS):
        drawn = rounds.redraw(y) if number else rounds.start(step)
        if step:
            drawn = lattice[np.searchsorted(lattice[:-1] / 2 + lattice[1:] / 2, drawn)]
        y[censored] = np.clip(drawn, data.y[censored], bounds[1])
    return y
