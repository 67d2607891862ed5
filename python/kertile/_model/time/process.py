"""The kernel in time: a sum of trends, memories and seasons, as states for the core's filter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kertile._model import settings as common
from kertile._model.time import settings
from kertile._types import Array, Rows

FEEDS_NONE = -1
_LEVEL = 0  # The state that the trends feed.


@dataclass(frozen=True)
class Clock:
    """In the time column's own unit."""

    first: float
    span: float
    step: float  # The usual gap between two times.
    cycles: Array

    def read(self, times: Array) -> Array:
        """Count in spans, from when the process began."""
        spans = (times - self.first) / self.span + settings.HISTORY
        return np.clip(spans, common.LEAST_GAP, settings.FARTHEST_TIME)


@dataclass(frozen=True)
class Process:
    """The states of `cpp/series/process.hpp`. The last are the waves' sines, and their cosines."""

    clock: Clock
    rates: Array
    feeds: Rows
    starts: Array
    diffusions: Array
    periods: Array  # Of the waves.

    def states(self) -> list[tuple[float, float, float, int]]:
        parts = self.rates, self.starts, self.diffusions, self.feeds
        return list(zip(*(part.tolist() for part in parts), strict=True))

    def loadings(self, times: Array) -> Array:
        angles = 2 * np.pi * (times[:, None] % self.periods / self.periods)
        seen = self.feeds[: len(self.feeds) - 2 * len(self.periods)] == FEEDS_NONE
        return np.hstack([np.tile(seen, (len(times), 1)), np.sin(angles), np.cos(angles)])


class Terms(NamedTuple):
    """A process but for its amplitudes. Each array has a row for each term."""

    process: Process
    starts: Array
    diffusions: Array
    usual: Array  # The middle of each amplitude's prior,
    pulls: Array  # and the most evidence that it takes to divide it by e.

    def weighted(self, amplitudes: Array) -> Process:
        starts, diffusions = amplitudes @ self.starts, amplitudes @ self.diffusions
        return replace(self.process, starts=starts, diffusions=diffusions)


def _harmonics(clock: Clock) -> list[Rows]:
    """Return each cycle's multiples, as far as the times are close enough to show them."""
    counts = np.minimum(clock.cycles / (common.LEAST_WAVE * clock.step), settings.HARMONICS)
    return [np.arange(1, int(count) + 1) for count in counts]


def make_terms(clock: Clock, variogram: Callable[[float], float], shares_times: bool) -> Terms:
    """`variogram` is half the mean squared difference of two values so many spans apart.

    It sets the priors, so that each term starts as a small share of what varies at its own pace.
    """
    states: list[tuple[float, int]] = []
    terms: list[tuple[list[int], Array | float, Array | float, float, settings.TimePrior]] = []

    def add(rate: float, feeds: int = FEEDS_NONE) -> list[int]:
        states.append((rate, feeds))
        return [len(states) - 1]

    slow = variogram(0.5)
    level, slope = add(0), add(0, _LEVEL)
    terms += [(level, 1, 0, variogram(np.inf), settings.LEVEL), (level, 0, 1, slow, settings.DRIFT)]
    terms += [(slope, 1, 0, slow, settings.SLOPE), (slope, 0, 3, slow, settings.BEND)]
    memory = settings.SWING_MEMORY
    terms.append((add(1 / memory, _LEVEL), 0, memory**-2, slow, settings.SWING))
    shortest = max(2 * clock.step / clock.span, settings.LEAST_MEMORY)
    count = int(np.ceil(np.log(settings.MOST_MEMORY / shortest) / np.log(settings.MEMORY_RATIO)))
    for memory in shortest * settings.MEMORY_RATIO ** np.arange(max(count, 0)):
        rate, usual = 1 / memory, (variogram(memory), settings.MEMORY)
        rough = add(rate)
        terms += [(rough, 0, 2 * rate, *usual), (add(2 * rate, rough[0]), 0, 12 * rate**3, *usual)]
    if shares_times:
        rate = 1 / (common.LEAST_GAP * shortest)
        terms.append((add(rate), 0, 2 * rate, variogram(0), settings.MEMORY))

    harmonics = _harmonics(clock)
    periods = np.concatenate([[], *(c / k for c, k in zip(clock.cycles, harmonics, strict=True))])
    waves = np.array([add(0) for _ in range(2 * len(periods))]).reshape(2, -1)
    for cycle, multiples in zip(clock.cycles, harmonics, strict=True):
        own, waves = waves[:, : len(multiples)].ravel().tolist(), waves[:, len(multiples) :]
        size = variogram(cycle / clock.span / 2)
        for power in settings.WAVE_POWERS if len(multiples) else ():
            spectrum = np.tile(multiples**-power / np.sum(multiples**-power), 2)
            terms.append((own, spectrum, 0, size, settings.SEASON))
            terms.append((own, 0, spectrum, size, settings.SEASON_DRIFT))

    starts, diffusions = np.zeros((2, len(terms), len(states)))
    for index, (members, start, diffusion, *_) in enumerate(terms):
        starts[index, members], diffusions[index, members] = start, diffusion
    rates, feeds = map(np.array, zip(*states, strict=True))
    process = Process(clock, rates.astype(float), feeds, starts[0], diffusions[0], periods)
    usual, pulls = np.array([(size * prior.share, prior.pull) for *_, size, prior in terms]).T
    return Terms(process, starts, diffusions, usual, pulls)
