"""Awkward tables with known conditional quantiles. `draw(seed)` makes one.

The target is `centre(x) + spread(x) × noise`, or the exponential of that. The truth is conditional
on what a test row shows: it integrates out a missing cell, and the effects of an unseen category.
Gaps fall at random. Copies and sentinels spoil the training rows alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special, stats

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Codes = NDArray[np.int64]

FEWEST_ROWS, MOST_ROWS = 20, 20_000
TEST_ROWS = 4000
OUTCOMES = 1000  # Equally likely targets that stand for one test row's law.
UNSEEN = -1

# A numeric input is one of these maps of a standard normal score. Each has a deviation near 1.
MARGINS: dict[str, Callable[[Array], Array]] = {
    "uniform": lambda score: 12**0.5 * (special.ndtr(score) - 0.5),
    "normal": lambda score: score,
    "skewed": lambda score: np.exp(0.75 * score) - 1.3,
}
# Functions of an input, another input, and a number in (-1, 1) that varies the shape.
EFFECTS: dict[str, Callable[[Array, Array, float], Array]] = {
    "linear": lambda x, other, shape: x,
    "wave": lambda x, other, shape: np.sin((1.5 + shape) * x + 3 * shape),
    "bend": lambda x, other, shape: np.hypot(1, 2 * (x - shape)),
    "step": lambda x, other, shape: 1.0 * (x > shape),
    "product": lambda x, other, shape: (x + shape) * np.tanh(other),
}


@dataclass(frozen=True)
class Draw:
    """One table. `rows` counts its training rows before any were copied."""

    seed: int
    rows: int
    traits: tuple[str, ...]
    X_train: pd.DataFrame
    y_train: Array
    X_test: pd.DataFrame
    y_test: Array
    outcomes: Array  # For each test row, a grid of its quantiles, or simulations if it hides some.

    def truth(self, levels: Sequence[float], loss: str = "quantile") -> Array:
        """Return the true quantiles or expectiles of each test row."""
        return sample_levels(self.outcomes, levels, loss)


def sample_levels(samples: Array, levels: Sequence[float], loss: str) -> Array:
    """Return the quantiles or expectiles of each row of `samples`, without calling kertile."""
    if loss == "quantile":
        return np.quantile(samples, levels, axis=1, method="hazen").T
    ordered = np.sort(samples, axis=1)
    count, rows = ordered.shape[1], np.arange(len(ordered))
    below, sums = np.arange(1, count + 1), ordered.cumsum(axis=1)
    columns = []
    for level in levels:
        # Candidate k is the expectile if just k values lie below it: so for the last k that do.
        weights = (1 - level) * below + level * (count - below)
        candidates = ((1 - level) * sums + level * (sums[:, -1:] - sums)) / weights
        columns.append(candidates[rows, np.maximum((candidates >= ordered).sum(axis=1) - 1, 0)])
    return np.column_stack(columns)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Category:
    """A text column. Each value shifts the centre, an input's slope, and the spread's logarithm."""

    frequencies: Array
    deviations: Array  # Of the three effects.
    effects: Array  # A row for each value.
    sloped_input: int

    def codes(self, count: int, random: Generator) -> Codes:
        return random.choice(len(self.frequencies), count, p=self.frequencies)

    def effects_of(self, codes: Codes, random: Generator) -> Array:
        """Look the effects up. Every unseen row is a value of its own, with fresh effects."""
        effects, is_unseen = self.effects[codes], codes == UNSEEN
        effects[is_unseen] = self.deviations * random.normal(size=(is_unseen.sum(), 3))
        return effects


@dataclass(frozen=True)
class Rows:
    """Rows in full, and which of their cells the table leaves out."""

    scores: Array
    codes: Codes
    is_rare: Mask
    score_gaps: Mask
    code_gaps: Mask

    def take(self, rows: Any) -> "Rows":
        return Rows(**{name: values[rows] for name, values in vars(self).items()})

    def hide_something(self) -> Mask:
        return np.c_[self.score_gaps, self.code_gaps, self.codes == UNSEEN].any(axis=1)


class Law:
    """A joint law of inputs and target, chosen at random. `traits` names what is awkward in it."""

    def __init__(self, rows: int, random: Generator) -> None:
        self.random = random
        self.traits: list[str] = []
        self._choose_inputs()
        self._choose_signal()
        count = random.integers(1, 4) if self.has("categories", 0.55) else 0
        self.categories = [self._choose_category(rows) for _ in range(count)]
        self._choose_noise()
        self._choose_rare_group(rows)

    def has(self, trait: str, chance: float) -> bool:
        """Give the table this trait by chance, and say whether it got it."""
        if happens := self.random.random() < chance:
            self.traits.append(trait)
        return happens

    def one_of(self, chances: dict[str, float]) -> str:
        """Give the table at most one of these traits, and return it or an empty string."""
        shares = [*chances.values(), 1 - sum(chances.values())]
        if trait := str(self.random.choice([*chances, ""], p=shares)):
            self.traits.append(trait)
        return trait

    def _choose_inputs(self) -> None:
        random = self.random
        self.width = width = int(log_uniform(random, 1, 16))
        is_skewed = self.has("skewed inputs", 0.4)
        self.margins = random.choice(list(MARGINS)[: 2 + is_skewed], width)
        if is_skewed:
            self.margins[0] = "skewed"
        is_correlated = width > 1 and self.has("correlated inputs", 0.4)
        self.loadings = is_correlated * random.uniform(0.4, 0.95, width)  # On one common factor.
        self.units = 10 ** random.uniform(-1, 2, width)
        self.origins = random.choice([0, 5], width)
        has_useless = width > 1 and self.has("useless inputs", 0.6)
        self.useful = int(random.integers(1, width)) if has_useless else width

    def _choose_signal(self) -> None:
        random = self.random
        values = self.values(self.scores(2000))
        self.terms = []
        for column in range(self.useful):
            name = str(random.choice(list(EFFECTS), p=[0.35, 0.2, 0.15, 0.15, 0.15]))
            other, shape = int(random.integers(self.useful)), random.uniform(-0.9, 0.9)
            effect = EFFECTS[name](values[:, column], values[:, other], shape)
            weight = random.choice([-1, 1]) * random.uniform(0.5, 1) / (1 + column) ** 0.5
            self.terms.append((name, column, other, shape, weight / effect.std()))
            if name == "step" or (name == "product" and other != column):
                self.traits.append("steps" if name == "step" else "interactions")
        signal = self._signal(values)
        self.signal_mean, self.signal_deviation = signal.mean(), signal.std()
        self.strength = log_uniform(random, 0.1, 10)  # The signal's deviation over the noise's.
        if not 0.5 < self.strength < 4:
            self.traits.append("weak signal" if self.strength < 1 else "strong signal")

    def _choose_category(self, rows: int) -> Category:
        random = self.random
        has_many = rows >= 60 and self.has("many values", 0.4)
        count = int(log_uniform(random, *((12, min(rows / 4, 500)) if has_many else (2, 9))))
        frequencies = np.arange(1.0, count + 1) ** -float(self.has("uneven values", 0.5))
        size = max(self.strength, 1)
        deviations = np.array(
            [
                self.has("category in mean", 0.8) * size * log_uniform(random, 0.2, 1.5),
                self.has("category in slope", 0.25) * size * random.uniform(0.2, 0.6),
                self.has("category in noise", 0.3) * random.uniform(0.2, 0.6),
            ]
        )
        effects = deviations * random.normal(size=(count, 3))
        sloped_input = int(random.integers(self.useful))
        return Category(frequencies / frequencies.sum(), deviations, effects, sloped_input)

    def _choose_noise(self) -> None:
        random = self.random
        kind = self.one_of({"t noise": 0.2, "log-normal": 0.15, "gamma": 0.15})
        self.is_positive = kind in ("log-normal", "gamma")
        self.noise = stats.t(random.uniform(3, 6)) if kind == "t noise" else stats.norm()
        self.noise_input = int(random.integers(self.width))
        self.noise_slope = self.has("changing noise", 0.45) * random.uniform(0.4, 1.2)
        # In a positive target, the logarithms of signal and noise each keep a moderate size.
        between = sum(np.sum(category.deviations[:2] ** 2) for category in self.categories)
        self.signal_unit = random.uniform(0.5, 1.2) / np.sqrt(1 + self.strength**2 + between)
        self.noise_unit = min(self.signal_unit, 0.7)
        if kind == "gamma":
            self.noise, self.noise_unit = stats.loggamma(self.noise_unit**-2), 1.0
        self.target_unit = 10 ** random.uniform(-2, 4)
        self.target_origin = random.choice([0, 50])

    def _choose_rare_group(self, rows: int) -> None:
        self.rare_share = self.rare_effect = 0.0
        self.rare_labels = ("yes", "no") if self.random.random() < 0.5 else (1, 0)
        if rows >= 300 and self.has("rare group", 0.3):
            self.rare_share = log_uniform(self.random, max(8 / rows, 0.002), 0.03)
            sizes = (2, 4) if self.is_positive else np.array([5, 50]) * np.hypot(1, self.strength)
            self.rare_effect = self.random.choice([-1, 1, 1]) * log_uniform(self.random, *sizes)

    def scores(self, count: int) -> Array:
        return self._scores_given(self.random.normal(size=count))

    def _scores_given(self, factor: Array) -> Array:
        own = self.random.normal(size=(len(factor), self.width))
        return factor[:, None] * self.loadings + own * np.sqrt(1 - self.loadings**2)

    def values(self, scores: Array) -> Array:
        return np.column_stack([MARGINS[name](scores[:, j]) for j, name in enumerate(self.margins)])

    def _signal(self, values: Array) -> Array:
        signal = np.zeros(len(values))
        for name, column, other, shape, weight in self.terms:
            signal += weight * EFFECTS[name](values[:, column], values[:, other], shape)
        return signal

    def rows(self, count: int, gap_shares: Array) -> Rows:
        """Draw rows. `gap_shares` has the chance of a gap in each input, then in each category."""
        codes = np.zeros((count, len(self.categories)), np.int64)
        for column, category in enumerate(self.categories):
            codes[:, column] = category.codes(count, self.random)
        is_rare = self.random.random(count) < self.rare_share
        gaps = self.random.random((count, len(gap_shares))) < gap_shares
        return Rows(self.scores(count), codes, is_rare, *np.split(gaps, [self.width], axis=1))

    def targets(self, rows: Rows, noise: Array) -> Array:
        """Return the targets of rows in full, with a column for each column of `noise`."""
        values = self.values(rows.scores)
        centre = self.strength * (self._signal(values) - self.signal_mean) / self.signal_deviation
        log_spread = self.noise_slope * np.tanh(values[:, self.noise_input])
        for codes, category in zip(rows.codes.T, self.categories, strict=True):
            shift, slope, widening = category.effects_of(codes, self.random).T
            centre += shift + slope * values[:, category.sloped_input]
            log_spread += widening
        rare = self.rare_effect * rows.is_rare
        if not self.is_positive:
            centre += rare + self.target_origin
            return self.target_unit * (centre[:, None] + np.exp(log_spread)[:, None] * noise)
        # Both parts level off, or one row far out in a skewed input would be all of the loss.
        centre = 4 * np.tanh(self.signal_unit * centre / 4) + rare
        spread = self.noise_unit * np.exp(np.tanh(log_spread))
        noise = noise - self.noise.median()
        return self.target_unit * np.exp(centre[:, None] + spread[:, None] * noise)

    def random_targets(self, rows: Rows) -> Array:
        return self.targets(rows, self.noise.rvs((len(rows.scores), 1), self.random))[:, 0]

    def _refill(self, rows: Rows) -> Rows:
        """Draw the missing cells again, given the others."""
        reach = ~rows.score_gaps * self.loadings / (1 - self.loadings**2)
        precision = 1 + reach @ self.loadings
        doubt = self.random.normal(size=len(precision)) / np.sqrt(precision)
        factor = (reach * rows.scores).sum(axis=1) / precision + doubt
        scores = np.where(rows.score_gaps, self._scores_given(factor), rows.scores)
        codes = rows.codes.copy()
        for column, category in enumerate(self.categories):
            gaps = rows.code_gaps[:, column]
            codes[gaps, column] = category.codes(gaps.sum(), self.random)
        return Rows(scores, codes, rows.is_rare, rows.score_gaps, rows.code_gaps)

    def outcomes(self, rows: Rows) -> Array:
        """Return equally likely targets for each row, given only what it shows."""
        outcomes = self.targets(rows, self.noise.ppf((np.arange(OUTCOMES) + 0.5) / OUTCOMES))
        hiding = np.flatnonzero(rows.hide_something())
        for first in range(0, len(hiding), 50):
            block = hiding[first : first + 50]
            twins = self._refill(rows.take(block.repeat(OUTCOMES)))
            outcomes[block] = self.random_targets(twins).reshape(-1, OUTCOMES)
        return outcomes

    def frame(self, rows: Rows) -> pd.DataFrame:
        numbers = (self.values(rows.scores) + self.origins) * self.units
        numbers[rows.score_gaps] = np.nan
        frame = pd.DataFrame(numbers).add_prefix("x")
        for column, codes in enumerate(rows.codes.T):
            names = [f"new{row}" if c == UNSEEN else f"v{c}" for row, c in enumerate(codes)]
            frame[f"c{column}"] = pd.Series(names).mask(rows.code_gaps[:, column])
        if self.rare_share:
            frame["rare"] = np.where(rows.is_rare, *self.rare_labels)
        return frame


def _choose_gaps(law: Law) -> tuple[Array, Array]:
    """Return each column's chance of a gap, in the training rows and in the test rows."""
    random, columns = law.random, law.width + len(law.categories)
    kind = law.one_of({"gaps": 0.25, "gaps in test alone": 0.15})
    has_gaps = random.random(columns) < min(0.5, 2 / columns)
    has_gaps[random.integers(law.useful)] = True
    shares = has_gaps * random.uniform(0.03, 0.3, columns)
    return shares * (kind == "gaps"), shares * bool(kind)


def _add_unseen_values(law: Law, train: Rows, test: Rows) -> None:
    """Make some test values new, and count as new those that training happened to miss."""
    for column, category in enumerate(law.categories):
        codes = test.codes[:, column]
        is_shown = ~test.code_gaps[:, column]
        is_new = ~np.isin(codes, train.codes[~train.code_gaps[:, column], column])
        # Fewer values than this say next to nothing of the spread between values.
        if len(category.frequencies) >= 5 and law.has("unseen values", 0.5):
            is_new |= law.random.random(len(codes)) < law.random.uniform(0.03, 0.25)
        codes[is_new & is_shown] = UNSEEN


def _add_sentinels(law: Law, X: pd.DataFrame) -> None:
    random = law.random
    sentinel = random.choice([99999, -999])
    for _ in range(random.integers(1, 2 + min(len(X) // 100, 5))):
        X.loc[random.integers(len(X)), f"x{random.integers(law.useful)}"] = sentinel


def _add_copies(law: Law, X: pd.DataFrame, y: Array, kind: str) -> tuple[pd.DataFrame, Array]:
    """Copy some or all rows, and leave the copies at the end or beside their originals."""
    random = law.random
    count = min(round(len(y) * random.choice([0.3, 1, 1])), MOST_ROWS - len(y))
    copied = np.sort(random.choice(len(y), count, replace=False))
    copy, targets = X.iloc[copied].copy(), y[copied]
    numbers = [f"x{column}" for column in range(law.width)]
    if kind == "rounded copies":
        copy[numbers] = copy[numbers].round(4)
        targets = targets.round(4 - int(np.floor(np.log10(np.median(np.abs(y))))))
    elif kind == "float32 copies":
        copy[numbers] = copy[numbers].astype(np.float32).astype(np.float64)
        targets = targets.astype(np.float32).astype(np.float64)
    places = np.r_[np.arange(len(y)), copied + random.choice([0, len(y)])]
    order = np.argsort(places, kind="stable")
    return pd.concat([X, copy]).iloc[order].reset_index(drop=True), np.r_[y, targets][order]


def draw(seed: int) -> Draw:
    """Return the table of this seed."""
    random = np.random.default_rng(seed)
    rows = round(log_uniform(random, FEWEST_ROWS, MOST_ROWS))
    law = Law(rows, random)
    train_gaps, test_gaps = _choose_gaps(law)
    train, test = law.rows(rows, train_gaps), law.rows(TEST_ROWS, test_gaps)
    _add_unseen_values(law, train, test)
    X, y = law.frame(train), law.random_targets(train)
    X_test, y_test = law.frame(test), law.random_targets(test)
    if law.has("sentinels", 0.2):
        _add_sentinels(law, X)
    kinds = "exact copies", "rounded copies", "float32 copies", "copies with an id"
    if kind := law.one_of(dict.fromkeys(kinds, 0.07)):
        X, y = _add_copies(law, X, y, kind)
    if kind == "copies with an id":
        X["id"] = np.arange(len(y))
        X_test["id"] = random.integers(len(y), size=TEST_ROWS) + law.has("later ids", 0.5) * len(y)
    traits = tuple(dict.fromkeys(law.traits))
    return Draw(seed, rows, traits, X, y, X_test, y_test, law.outcomes(test))
