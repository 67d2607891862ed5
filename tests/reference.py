"""Independent answers: the kernels and losses in NumPy, and a general convex solver."""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

KERNELS = {
    "gaussian": ("euclidean", lambda d: np.exp(-(d**2))),
    "laplace": ("euclidean", lambda d: np.exp(-d)),
    "matern": ("euclidean", lambda d: (1 + np.sqrt(3) * d) * np.exp(-np.sqrt(3) * d)),
    "manhattan": ("cityblock", lambda d: np.exp(-d)),
}


def kernel_matrix(A, B, kernel, width):
    metric, formula = KERNELS[kernel]
    return formula(cdist(A, B, metric) / width)


def losses(residual, loss, level, tube=0.0):
    size = np.maximum(np.abs(residual) - tube, 0) ** {"quantile": 1, "expectile": 2}[loss]
    return np.where(residual >= 0, level, 1 - level) * size


def best_constant(y, loss, level, weights=None):
    if loss == "quantile":
        return np.quantile(y, level, weights=weights, method="inverted_cdf")

    def pull(at):
        return np.average(np.where(y >= at, level, 1 - level) * (y - at), weights=weights)

    return brentq(pull, y.min(), y.max(), xtol=1e-14)


def objective(K, coef, target, weights, lam, loss, level, tube=0.0):
    """Return λ‖f‖² plus the mean loss, for f with these coefficients."""
    fitted = K @ coef
    mean_loss = np.average(losses(target - fitted, loss, level, tube), weights=weights)
    return lam * coef @ fitted + mean_loss


def convex_solution(K, target, weights, lam, loss, level, tube=0.0):
    """Return the coefficients that minimise `objective`, by an interior-point method."""
    import cvxpy as cp  # Slow to import, and most tests do without.

    values, vectors = np.linalg.eigh(K)
    coef = cp.Variable(len(K))
    residual = target - K @ coef
    above, below = cp.pos(residual - tube), cp.pos(-residual - tube)
    if loss == "expectile":
        above, below = cp.square(above), cp.square(below)
    norm = cp.sum_squares((vectors * np.sqrt(np.maximum(values, 0))).T @ coef)
    risk = (weights / weights.sum()) @ (level * above + (1 - level) * below)
    cp.Problem(cp.Minimize(lam * norm + risk)).solve(
        solver="CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12
    )
    return coef.value
