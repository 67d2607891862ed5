"""Additive regression, linear or logistic, with a penalty for each term chosen by the evidence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from kertile._model import band_settings
from kertile._model.spread import Steps, place_steps
from kertile._types import Array


@dataclass(frozen=True)
class Additive:
    steps: Steps
    coef: Array

    def predict(self, features: Array) -> Array:
        return self.steps.basis(features) @ self.coef


def fit_additive(
    features: Array, y: Array, weights: Array, *, logistic: bool
) -> tuple[Additive, Array]:
    """Also return each row's value as it would be without it. Weights count independent rows."""
    count = features.shape[1]
    steps = place_steps(features, np.full(count, band_settings.OTHER_STEP))
    basis, terms = steps.basis(features), np.r_[0, 1 + np.arange(count), 1 + count + steps.owners]
    mean = np.average(y, weights=weights)
    variance = 1.0 if logistic else np.average((y - mean) ** 2, weights=weights) + 1e-24
    penalties = np.r_[1e-6, np.full(2 * count, band_settings.FIRST_PENALTY)] / variance
    prior_freedom = band_settings.PRIOR_FREEDOM * np.log(2 * count)
    coef = np.zeros(basis.shape[1])
    coef[0] = logit(np.clip(mean, 1e-9, 1 - 1e-9)) if logistic else mean
    gram = (basis.T * weights) @ basis
    for _ in range(band_settings.ADDITIVE_ROUNDS):
        values = basis @ coef
        errors = y - (expit(values) if logistic else values)
        if logistic:
            slopes = expit(values) * expit(-values)
            root = basis * np.sqrt(weights * slopes)[:, None]
            curvature, pull = root.T @ root, weights * errors @ basis
        else:
            noise = np.average(errors**2, weights=weights) + 1e-6 * variance
            curvature, pull = gram / noise, weights * errors @ basis / noise
        inverse = np.linalg.inv(curvature + np.diag(penalties[terms]))
        step = inverse @ (pull - penalties[terms] * coef)
        if logistic:  # Newton's step overshoots for a rare outcome, in the rows that it gets wrong.
            harm = np.max(-np.sign(values) * (basis @ step))
            step /= max(harm / band_settings.LOGIT_STEP, 1)
        coef += step
        freedom = np.bincount(terms, 1 - inverse.diagonal() * penalties[terms], len(penalties))
        squares = np.bincount(terms, coef**2, len(penalties))
        prior_squares = variance * prior_freedom / band_settings.PRIOR_PENALTY
        penalties[1:] = ((freedom + prior_freedom) / (squares + prior_squares))[1:]
    values = basis @ coef
    if not logistic:
        leverage = np.einsum("ij,ij->i", basis @ inverse, basis) * weights / noise
        leverage = np.minimum(leverage, band_settings.MOST_LEVERAGE)
        values -= leverage / (1 - leverage) * (y - values)
    return Additive(steps, coef), values
