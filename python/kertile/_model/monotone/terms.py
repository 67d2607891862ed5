"""Terms one by one, as the search handles them, and the knots of their ramps."""

from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from kertile._model.monotone import settings
from kertile._model.monotone.surface import Products, Ramps, Terms
from kertile._types import Array


class Ramp(NamedTuple):
    variable: int
    start: float
    end: float

    def mirrored(self) -> "Ramp":
        return Ramp(self.variable, self.end, self.start)

    def halves(self) -> tuple["Ramp", ...]:
        """Their mean is this ramp."""
        middle = (self.start + self.end) / 2
        return self._replace(end=middle), self._replace(start=middle)


_OPEN = Ramp(0, 0.0, 1.0)  # The first gate is the constant 1.


class Term(NamedTuple):
    rising: tuple[Ramp, ...]
    gates: tuple[Ramp, ...]

    @property
    def falls(self) -> bool:
        return self.rising[0].end < self.rising[0].start

    def shorter(self) -> Iterator["Term"]:
        """Yield the terms that lack one of its factors."""
        if self.gates:
            yield from (term(self.rising, g) for g in combinations(self.gates, len(self.gates) - 1))
        if len(self.rising) > 1:
            yield from (
                term(r, self.gates) for r in combinations(self.rising, len(self.rising) - 1)
            )

    def pieces(self) -> Iterator["Term"]:
        """Yield the terms with one ramp halved, and with two, which can follow a diagonal."""
        ramps, count = self.rising + self.gates, len(self.rising)
        for cut in (*combinations(ramps, 1), *combinations(ramps, 2)):
            for piece in product(*(ramp.halves() if ramp in cut else [ramp] for ramp in ramps)):
                yield term(piece[:count], piece[count:])


def term(rising: Iterable[Ramp], gates: Iterable[Ramp] = ()) -> Term:
    """A single ramp and its negated mirror differ by a constant, so they are one term."""
    found = Term(tuple(sorted(rising)), tuple(sorted(gates)))
    is_mirror = len(found.rising) == 1 and found.falls
    return found._replace(rising=(found.rising[0].mirrored(),)) if is_mirror else found


def pack_ramps(ramps: list[Ramp]) -> Ramps:
    variables, starts, ends = np.array(ramps, float).reshape(-1, 3).T.copy()
    return Ramps(variables.astype(np.intp), starts, ends)


def _pack_products(wanted: list[tuple[Ramp, ...]]) -> tuple[Products, list[int]]:
    """Also return the place of each that is wanted."""
    products = sorted(dict.fromkeys(wanted), key=len, reverse=True)
    ramps = {ramp: at for at, ramp in enumerate(dict.fromkeys(r for p in products for r in p))}
    factors = [
        np.array([ramps[each[at]] for each in products if len(each) > at], np.intp)
        for at in range(max(map(len, products), default=1))
    ]
    places = {each: at for at, each in enumerate(products)}
    return Products(pack_ramps(list(ramps)), factors), [places[each] for each in wanted]


def pack(terms: list[Term]) -> Terms:
    rising, firsts = _pack_products([each.rising for each in terms])
    gates, seconds = _pack_products([each.gates or (_OPEN,) for each in terms])
    signs = np.array([-1.0 if each.falls else 1.0 for each in terms])
    return Terms(rising, gates, np.array([firsts, seconds], np.intp).T, signs)


def place_knots(values: Array, pieces: int) -> list[float]:
    """Return `pieces + 1` of the values, from the least to the most. Some may be the same."""
    values = np.sort(values)
    even = (values - values[0]) / (np.ptp(values) or 1)
    ranks = np.linspace(0, 1 - settings.EVEN_SHARE, len(values)) + settings.EVEN_SHARE * even
    return values[ranks[:-1].searchsorted(np.linspace(0, 1, pieces + 1))].tolist()


def spans(variable: int, pairs: Iterable[tuple[float, float]]) -> list[Ramp]:
    return [Ramp(variable, a, b) for a, b in dict.fromkeys(pairs) if b - a > settings.LEAST_SPAN]


def coarse_ramps(variable: int, values: Array) -> list[Ramp]:
    """Return the rising ramps between any two of a few knots."""
    return spans(variable, combinations(place_knots(values, settings.COARSE_PIECES), 2))


def nested_ramps(variable: int, values: Array, pieces: int) -> list[Ramp]:
    """Return the ramps over the whole range, its halves, its quarters and so on."""
    knots, steps = place_knots(values, pieces), 2 ** np.arange(pieces.bit_length())
    pairs = ((knots[at], knots[at + step]) for step in steps for at in range(0, pieces, step))
    return spans(variable, pairs)
