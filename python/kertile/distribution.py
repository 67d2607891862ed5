"""The predicted distribution of each row's target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri
from sklearn.utils import check_random_state

from kertile._curves import Curves, normal_density
from kertile._inputs.values import is_missing
from kertile._losses import EXPECTILE
from kertile._parameters import check_choice, check_levels, check_probability, is_integer, refuse
from kertile._types import Array, Seed

_BLOCK_VALUES = 2**16  # In a temporary array, so that it stays in the processor's cache.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)  # For each piece of an integral.
_OUTER_SCORES = np.array([5.2, 6.5, 8.5, 12])  # Beyond, the heaviest tail adds nothing to a mean.
_MOST_SUMMED = 400  # More atoms lie so close that an integral is as good as their sum.
_OPEN = (1e-300, 1 - 2.0**-53)  # Levels whose normal scores are finite.


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """One distribution for each row, as `QuantileRegressor.predict_distribution` returns it.

    Each is a smooth quantile function with generalised Pareto tails, and with atoms where the
    targets pile up or are discrete. `len(d)` counts the rows, and `d[rows]` picks some, as for an
    array.

    One level gives shape `(n,)`, and a sequence of k levels `(n, k)`. An argument `y` is one value,
    or one for each row, and gives `(n,)`. With shape `(n, m)`, or `(1, m)` for the same values in
    all rows, it gives `(n, m)`. A missing value of `y` gives NaN.
    """

    _curves: Curves  # The quantiles of the body, which is all but the piles.
    _atoms: Array  # If there are any, the body's values move to the nearest,
    _bounds: tuple[float, float]  # and then within these.
    _piles: Array  # Ascending values within the bounds,
    _chances: Array  # and their probabilities in each row.

    def __len__(self) -> int:
        return len(self._chances)

    def __getitem__(self, rows: ArrayLike | slice) -> "Distribution":
        picked = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        if isinstance(picked, np.ndarray) and (picked.ndim > 1 or isinstance(rows, tuple)):
            raise IndexError("A Distribution has one axis, that of its rows.")
        if isinstance(picked, np.ndarray) and not picked.size:
            picked = slice(0)
        curves = replace(self._curves, knots=self._curves.knots[picked])
        return replace(self, _curves=curves, _chances=self._chances[picked])

    def __repr__(self) -> str:
        return f"<Distribution of {len(self):,} rows>"

    def quantile(self, levels: ArrayLike) -> Array:
        """Return the least value whose `cdf` reaches each level."""
        wanted = check_levels("levels", levels)[None]
        found = self._in_blocks(Distribution._quantile, wanted)
        return found if np.ndim(levels) else found[:, 0]

    def expectile(self, levels: ArrayLike) -> Array:
        """Return the value e with `τ E(Y - e)₊ = (1 - τ) E(e - Y)₊`, for each level τ."""
        wanted = check_levels("levels", levels)[None]
        found = self._in_blocks(
            lambda part, _: EXPECTILE.row_levels(*part._rule(), wanted[0]), wanted, integrates=True
        )
        return found if np.ndim(levels) else found[:, 0]

    def interval(self, coverage: float = 0.9) -> Array:
        """Return the quantiles at `(1 - coverage) / 2` and `(1 + coverage) / 2`, as `(n, 2)`."""
        beyond = (1 - check_probability("coverage", coverage)) / 2
        # Rounded, so that a coverage of 0.9 means the very levels 0.05 and 0.95.
        levels = np.array([[round(beyond, 15), round(1 - beyond, 15)]])
        return self._in_blocks(Distribution._quantile, np.clip(levels, *_OPEN))

    def cdf(self, y: ArrayLike) -> Array:
        """Return the probability of a target of `y` or less."""
        return self._at_targets(Distribution._cdf, y)

    def pdf(self, y: ArrayLike) -> Array:
        """Return the density at `y`, or its probability if it is an atom, such as a count."""
        return self._at_targets(Distribution._pdf, y)

    def z_score(self, y: ArrayLike) -> Array:
        """Return the standard normal quantile at `cdf(y)`, or at the middle of an atom's step.

        It stays finite and rising where `cdf` rounds to 1, up to the model's `clip_`.
        """
        return self._at_targets(Distribution._z_score, y)

    def mean(self) -> Array:
        """Return the expected target."""
        return self._of_rows(lambda part: part._expect(lambda values: values))

    def std(self) -> Array:
        """Return the standard deviation, which is infinite for an unbounded, very heavy tail."""
        return self._of_rows(Distribution._std)

    def shortfall(self, tail: float, side: Literal["lower", "upper"] = "lower") -> Array:
        """Return the mean of the lowest, or highest, `tail` of the distribution."""
        check_choice("side", side, ("lower", "upper"))
        if check_probability("tail", tail) < 1e-12:
            raise refuse("tail", tail, "at least 1e-12")
        sign, level = (-1, tail) if side == "lower" else (1, 1 - tail)

        def beyond(part: Distribution) -> Array:
            edge = part._quantile(np.array([[level]]))
            excess = part._expect(lambda values: np.maximum(sign * (values - edge), 0), edge)
            return edge + sign * excess / tail

        return self._of_rows(beyond)

    def crps(self, y: ArrayLike) -> Array:
        """Return the continuous ranked probability score, `E|Y - y| - E|Y - Y'| / 2`."""
        return self._at_targets(Distribution._crps, y, integrates=True)

    def sample(self, n: int = 1, random_state: Seed | np.random.Generator = None) -> Array:
        """Return `n` independent draws for each row, in shape `(rows, n)`."""
        if not is_integer(n) or n < 1:
            raise refuse("n", n, "a positive integer")
        if isinstance(random_state, np.random.Generator):
            random = random_state
        else:
            random = check_random_state(random_state)

        def draw(part: Distribution, _: Array) -> Array:
            return part._quantile(np.clip(random.random((len(part), n)), *_OPEN))

        return self._in_blocks(draw, np.empty((1, n)))

    # Each method below takes and gives a row for each row, and some columns.

    def _in_blocks(
        self,
        function: Callable[["Distribution", Array], Array],
        argument: Array,
        integrates: bool = False,
    ) -> Array:
        knots = len(self._curves.levels)
        width = len(_NODES) * knots + min(len(self._atoms), _MOST_SUMMED) if integrates else knots
        size = _BLOCK_VALUES // (width + argument.shape[1]) + 1
        if 0 < len(self) <= size:
            return function(self, argument)
        results = np.empty((len(self), argument.shape[1]))
        for first in range(0, len(self), size):
            rows = slice(first, first + size)
            results[rows] = function(self[rows], argument[rows] if len(argument) > 1 else argument)
        return results

    def _of_rows(self, function: Callable[["Distribution"], Array]) -> Array:
        return self._in_blocks(lambda part, _: function(part), np.empty((1, 1)), True)[:, 0]

    def _at_targets(
        self,
        function: Callable[["Distribution", Array], Array],
        y: ArrayLike,
        integrates: bool = False,
    ) -> Array:
        targets = _read_targets(y, len(self))
        is_gap = np.isnan(targets)
        largest = np.finfo(float).max / 4
        found = self._in_blocks(
            function, np.clip(np.nan_to_num(targets), -largest, largest), integrates
        )
        np.copyto(found, np.nan, where=is_gap)
        return found if np.ndim(y) == 2 else found[:, 0]

    def _body_share(self) -> Array:
        return np.maximum(1 - self._chances.sum(axis=1, keepdims=True), _OPEN[0])

    def _body_at(self, scores: Array) -> Array:
        values = self._curves.at(scores)
        if len(self._atoms):
            values = self._atoms[np.searchsorted(self._borders()[1:-1], values)]
        return np.clip(values, *self._bounds, out=values)

    def _borders(self) -> Array:
        """Return the ends of the range that moves to each atom."""
        return np.concatenate([[-np.inf], self._atoms[:-1] / 2 + self._atoms[1:] / 2, [np.inf]])

    def _body_scores(self, y: Array) -> Array:
        """Return the normal score of the body's probability of y or less."""
        reach = self._borders()[np.searchsorted(self._atoms, y, "right")] if len(self._atoms) else y
        scores, (low, high) = self._curves.invert(reach)[0], self._bounds
        return np.where(y < low, -np.inf, np.where(y >= high, np.inf, scores))

    def _quantile(self, levels: Array) -> Array:
        if not len(self._piles):
            return self._body_at(ndtri(levels))
        share, chances = self._body_share(), self._chances
        starts = chances.cumsum(axis=1) - chances
        starts += share * ndtr(self._body_scores(self._piles[None]))
        into = levels[:, :, None] - starts[:, None]
        left = levels - np.clip(into, 0, chances[:, None]).sum(axis=2)
        values = self._body_at(ndtri(np.clip(left / share, *_OPEN)))
        is_on = (into > 0) & (into <= chances[:, None])
        return np.where(is_on.any(axis=2), self._piles[is_on.argmax(axis=2)], values)

    def _sides(self, y: Array) -> tuple[Array, Array]:
        """Return the probabilities of y or less, and of more. Each is exact where it is small."""
        scores, is_above = self._body_scores(y), self._piles > y[:, :, None]
        below, above = (
            self._body_share() * ndtr(sign * scores) + (self._chances[:, None] * piles).sum(axis=2)
            for sign, piles in ((1, ~is_above), (-1, is_above))
        )
        return below, above

    def _cdf(self, y: Array) -> Array:
        below, above = self._sides(y)
        return np.where(below < above, below, 1 - above)

    def _pdf(self, y: Array) -> Array:
        mass = self._cdf(y) - self._cdf(np.nextafter(y, -np.inf))
        if len(self._atoms):
            return mass
        is_inside = (self._bounds[0] <= y) & (y <= self._bounds[1])
        density = self._curves.invert(y)[1] * self._body_share() * is_inside
        return np.where(mass > 4 * density * np.spacing(np.abs(y)) + 1e-14, mass, density)

    def _z_score(self, y: Array) -> Array:
        below, above = np.add(self._sides(y), self._sides(np.nextafter(y, -np.inf))) / 2
        scores = np.where(below < above, ndtri(below), -ndtri(above))
        return np.where(np.isinf(scores), self._body_scores(y), scores)

    def _rule(self, cut: Array | None = None) -> tuple[Array, Array]:
        """Return values and their probabilities, whose sums are integrals over the distribution.

        They are as exact for a function with a kink at `cut` as for a smooth one.
        """
        rows, (low, high) = len(self), self._bounds
        if 0 < len(self._atoms) <= _MOST_SUMMED:
            values = np.tile(np.clip(self._atoms, low, high), (rows, 1))
            masses = np.diff(ndtr(self._curves.invert(self._borders()[None])[0]))
        else:
            kinks = np.tile(self._bounds, (rows, 1))
            if cut is not None:
                kinks = np.column_stack([kinks, np.broadcast_to(cut, (rows, 1))])
            fixed = np.concatenate([-_OUTER_SCORES, ndtri(self._curves.levels), _OUTER_SCORES])
            edges = np.hstack([np.tile(fixed, (rows, 1)), self._curves.invert(kinks)[0]])
            edges = np.sort(np.clip(edges, -_OUTER_SCORES[-1], _OUTER_SCORES[-1]))[:, :, None]
            halves = np.diff(edges, axis=1) / 2
            scores = (edges[:, :-1] + halves * (1 + _NODES)).reshape(rows, -1)
            values = self._body_at(scores)
            masses = normal_density(scores) * (halves * _WEIGHTS).reshape(rows, -1)
        masses *= self._body_share() / masses.sum(axis=1, keepdims=True)
        piles = np.tile(self._piles, (rows, 1))
        return np.hstack([values, piles]), np.hstack([masses, self._chances])

    def _expect(self, function: Callable[[Array], Array], cut: Array | None = None) -> Array:
        values, masses = self._rule(cut)
        return (function(values) * masses).sum(axis=1, keepdims=True)

    def _std(self) -> Array:
        values, masses = self._rule()
        distances = values - (values * masses).sum(axis=1, keepdims=True)
        deviations = np.hypot.reduce(distances * np.sqrt(masses), axis=1)  # Squares could overflow.
        for sign, bound in zip((-1, 1), self._bounds, strict=True):
            if np.isinf(bound) and not len(self._atoms):
                deviations[self._curves.tail(sign).shape >= 0.5] = np.inf
        return deviations[:, None]

    def _crps(self, y: Array) -> Array:
        scores = np.empty((len(self), y.shape[1]))
        for column, target in enumerate(y.T[:, :, None]):
            values, masses = self._rule(target)
            order = np.argsort(values, axis=1, kind="stable")
            errors, masses = (np.take_along_axis(a, order, 1) for a in (values - target, masses))
            levels = masses.cumsum(axis=1) - masses / 2
            scores[:, column] = 2 * (masses * errors * ((errors > 0) - levels)).sum(axis=1)
        return scores


def _read_targets(y: ArrayLike, rows: int) -> Array:
    """Return `y` with two axes, the first for the rows or of length 1."""
    try:
        given = np.asarray(y)
        if given.dtype.kind in "mM" or y is None:
            raise ValueError(f"its type is {given.dtype}")
        if given.dtype == object:
            given = np.where(np.vectorize(is_missing, [bool])(given), np.nan, given)
        targets = np.where(np.ma.getmask(y), np.nan, given.astype(float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers: {error}") from error
    if targets.ndim > 2 or (targets.ndim and len(targets) not in (rows, 1)):
        raise ValueError(
            f"Found inconsistent numbers of samples: the distribution has {rows} rows, and y has "
            f"shape {targets.shape}. Give one value, one for each row, or shape (1, m) for a grid."
        )
    return targets if targets.ndim == 2 else targets.reshape(-1, 1)
