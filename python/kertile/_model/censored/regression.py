"""A small regression of censored scores: their location, their scale, and their errors' shape.

The likelihood is the logistic law's, which a wild score cannot sway. The shape is then Kaplan and
Meier's, and goes on as a normal law's where the data end.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_ndtr, ndtr, ndtri_exp

from kertile._censoring.kaplan_meier import kaplan_meier
from kertile._model.sampling import ByRow
from kertile._types import Array, Flags

LOGISTIC_UNIT = 1.7  # The deviation of the normal law that is most like the standard logistic one.
_MOST_LOG_SCALE = 8.0  # Keeps the optimiser's trial steps finite.
_STEPS = 60  # Of L-BFGS. The problem is small and nearly convex.
_KNOTS = np.array([-1.7, -0.9, 0, 0.9, 1.9])  # Normal scores, at which the shape is measured,
_KNOT_ROWS = 10  # if so many rows lie on each side.


@dataclass(frozen=True)
class Scores(ByRow):
    features: Array
    values: Array
    censored: Flags
    weights: Array  # They count independent rows.


@dataclass(frozen=True)
class Regression:
    coefficients: Array  # A row for the location, and one for the logarithm of the scale.

    def standardise(self, scores: Scores) -> tuple[Array, Array]:
        """Return each row's error in its own scale, and that scale."""
        location, log_scale = self.coefficients @ scores.features.T
        scale = np.exp(np.clip(log_scale, -_MOST_LOG_SCALE, _MOST_LOG_SCALE))
        return (scores.values - location) / scale, scale

    def log_likelihood(self, scores: Scores) -> float:
        errors, scale = self.standardise(scores)
        densities = ~scores.censored * (log_expit(errors) - np.log(scale))
        return float(scores.weights @ (log_expit(-errors) + densities))

    def draw(self, fitted: Scores, bounds: Scores, shares: Array, has_tail: bool) -> Array:
        """Return what these shares of each row's law exceed, of its part above the row's bound.

        Scores that come through a law which `has_tail` are not stretched where the data end. The
        last slope rests on few rows, and its luck would compound in that tail from round to round.
        """
        errors, scale = self.standardise(bounds)
        own, normal = self._shape(fitted)
        if has_tail:
            own, normal = np.r_[own, own[-1] + LOGISTIC_UNIT], np.r_[normal, normal[-1] + 1]
        beyond = log_ndtr(-make_interp_spline(own, normal, 1)(errors)) + np.log(shares)
        drawn = make_interp_spline(normal, own, 1)(-ndtri_exp(beyond))
        return bounds.values + scale * np.maximum(drawn - errors, 0)

    def _shape(self, scores: Scores) -> tuple[Array, Array]:
        """Return some quantiles of the errors, and their normal scores."""
        errors, weights, levels = self.standardise(scores)[0], scores.weights, ndtr(_KNOTS)
        knots = kaplan_meier(errors, ~scores.censored, weights).quantiles(levels)
        sides = np.minimum((errors >= knots[:, None]) @ weights, levels * weights.sum())
        is_known = sides >= _KNOT_ROWS
        if is_known.sum() < 2 or np.diff(knots[is_known]).min() <= 0:
            return LOGISTIC_UNIT * _KNOTS, _KNOTS
        return knots[is_known], _KNOTS[is_known]


def fit_regression(scores: Scores, priors: Array) -> Regression:
    """`priors` holds the deviation of each coefficient around 0."""
    units = np.minimum(priors, 3 / np.sqrt(scores.weights.sum()))  # They even out the curvature.
    is_exact = ~scores.censored

    def objective(steps: Array) -> tuple[float, Array]:
        fit = Regression(units * steps.reshape(2, -1))
        errors, scale = fit.standardise(scores)
        pulls = expit(errors) - is_exact * expit(-errors)
        slopes = (scores.weights * [pulls / scale, pulls * errors - is_exact]) @ scores.features
        cost = np.sum((fit.coefficients / priors) ** 2) / 2 - fit.log_likelihood(scores)
        return cost, (units * (fit.coefficients / priors**2 - slopes)).ravel()

    options = {"maxiter": _STEPS, "gtol": 1e-2}
    found = minimize(objective, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options)
    return Regression(units * found.x.reshape(2, -1))
