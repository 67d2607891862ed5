"""Least squares with no negative weight, for several outputs on the same terms."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from kertile._model.monotone import settings
from kertile._types import Array, Rows


def _normal_equations(columns: Array, targets: Array) -> tuple[Array, Array, Array]:
    """Return those of the terms scaled to one size, and their sizes."""
    gram = columns @ columns.T
    gram += (settings.RIDGE * gram.max(initial=0) + settings.LEAST_GAIN**2) * np.eye(len(gram))
    sizes = np.sqrt(gram.diagonal())
    return gram / sizes / sizes[:, None], targets @ columns.T / sizes, sizes


def _solve(gram: Array, pulls: Array) -> Array:
    if not len(gram):
        return pulls
    root = cholesky(gram)
    sides = solve_triangular(root, pulls.T, "T").T
    return np.array([nnls(root, side, maxiter=100 * len(gram))[0] for side in sides])


def positive_weights(columns: Array, targets: Array) -> Array:
    """Each term and each output is a row. So are an output's weights, which are returned."""
    gram, pulls, sizes = _normal_equations(columns, targets)
    return _solve(gram, pulls) / sizes


def select(columns: Array, targets: Array, least_gain: float) -> tuple[Rows, Array]:
    """Return the terms that are worth keeping, the worthiest first, and their weights.

    The least worthy go one by one, since two that stand in for each other are each worth little.
    """
    gram, pulls, sizes = _normal_equations(columns, targets)
    weights = _solve(gram, pulls)
    used = np.flatnonzero(weights.any(axis=0))
    weights, inverses = weights[:, used], np.zeros((len(targets), len(used), len(used)))
    for inverse, own in zip(inverses, weights > 0, strict=True):
        inverse[np.ix_(own, own)] = np.linalg.inv(gram[np.ix_(used[own], used[own])])
    is_kept, worth = np.ones(len(used), bool), np.zeros(len(used))
    while is_kept.any():
        variances = np.maximum(inverses.diagonal(axis1=1, axis2=2), 0.5)
        worth = np.where(is_kept, np.mean(weights**2 / variances, axis=0), np.inf)
        least = worth.argmin()
        if worth[least] > least_gain and is_kept.sum() <= settings.MOST_TERMS:
            break
        is_kept[least], moves = False, inverses[:, least] / variances[:, [least]]
        weights -= moves * weights[:, [least]]
        inverses -= moves[:, :, None] * inverses[:, [least]]
    kept = used[is_kept][np.argsort(-worth[is_kept], kind="stable")]
    return kept, _solve(gram[np.ix_(kept, kept)], pulls[:, kept]) / sizes[kept]
