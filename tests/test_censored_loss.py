"""The loss under censoring, against the same loss with every row's bound known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kertile import metrics
from kertile._censoring.strata import fit_strata

LEVELS = np.array([0.1, 0.5, 0.8])
SHOPS = np.random.default_rng(0).normal(size=30)
BOUNDS = {
    "random": lambda X, noise: 1 + noise,
    "one limit": lambda X, noise: np.full(len(X), 0.8),
    "a step": lambda X, noise: np.where(X.b > 0.5, 3.0, 0.0),
    "a curve": lambda X, noise: 1 + np.sin(6 * X.a),
    "a sum": lambda X, noise: 2 * (X.a - X.b + X.c) + 0.3 * noise,
    "a category": lambda X, noise: 1 + SHOPS[X.shop.cat.codes] + 0.3 * noise,
}


def sample(bounds, rows=4000):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.random((rows, 3)), columns=list("abc"))
    X["shop"] = pd.Categorical(rng.integers(30, size=rows).astype(str))
    law = stats.norm(X.a + X.b, 0.7)
    real = law.rvs(random_state=rng)
    ends = np.asarray(BOUNDS[bounds](X, rng.normal(size=rows)))
    return X, np.minimum(real, ends), real >= ends, ends, law.ppf(LEVELS[:, None]).T


def loss(y, predictions, censored, X=None, levels=LEVELS, **keywords):
    return metrics.censored_quantile_loss(
        y, predictions, levels=levels, censored=censored, X=X, **keywords
    )


def test_a_case_that_can_be_checked_by_eye():
    """Of the rows that pass 1, one in three stops at 2. No prediction counts beyond 4."""
    y, censored = [1, 2, 3, 4], [0, 1, 0, 1]
    over = 0.75 * (1 + 2 * 2 / 3) + 0.75 * 1
    assert loss(y, [9] * 4, censored, levels=0.25) == pytest.approx(over / 4)
    assert loss(y, [0] * 4, censored, levels=0.25) == pytest.approx(0.25 * 10 / 4)


@pytest.mark.parametrize("bounds", BOUNDS)
def test_it_is_the_loss_with_known_bounds_and_least_at_the_truth(bounds):
    X, y, censored, ends, truth = sample(bounds)
    found = []
    for shift in 0, -0.2, 0.2:
        errors = y[:, None] - np.minimum(truth + shift, ends[:, None])
        known = np.mean(errors * (LEVELS - (errors < 0)), axis=0)
        found.append(loss(y, truth + shift, censored, X, average=False))
        assert found[-1] == pytest.approx(known, rel=0.06)
    assert np.all(np.argmin(found, axis=0) == 0)


def test_without_censoring_it_is_the_pinball_loss():
    X, y, _, _, truth = sample("random", 200)
    weights = np.arange(200) % 3
    plain = metrics.quantile_loss(y, truth, levels=LEVELS, sample_weight=weights)
    assert loss(y, truth, False, X, sample_weight=weights) == pytest.approx(plain)


def test_weights_are_repeats_and_targets_are_judged_apart():
    _, y, censored, _, truth = sample("random", 200)
    weights = np.arange(200) % 3
    rows = np.arange(200).repeat(weights)
    repeated = loss(y[rows], truth[rows], censored[rows])
    assert loss(y, truth, censored, sample_weight=weights) == pytest.approx(repeated)
    both = (np.stack(pair, 1) for pair in [(y, 2 * y), (truth, 2 * truth), (censored, ~censored)])
    apart = loss(y, truth, censored) + 2 * loss(y, truth, ~censored)
    assert loss(*both) == pytest.approx(apart / 2)


def test_bounds_that_depend_on_nothing_are_seldom_parted():
    """The columns are one with gaps, a category, and an id."""
    rng, kinds, parted = np.random.default_rng(0), ["number", "category", "category"], 0
    for _ in range(50):
        X = np.column_stack([rng.random(500), rng.integers(10, size=500), np.arange(500)])
        real, ends = rng.normal(2 * X[:, 0]), rng.normal(1, size=500)
        X[::7, 0] = np.nan
        strata = fit_strata(X, kinds, np.minimum(real, ends), real > ends, np.ones(500))
        parted += len(strata.members(X)) > 1
    assert parted <= 3


@pytest.mark.parametrize(
    "censored",
    [[True, False, True], [1.0, 0.0, 1.0], [[1], [0], [1]], pd.array([True, False, True])],
)
def test_flags_as_users_hold_them(censored):
    expected = loss([1, 2, 3], [3, 3, 3], np.array([1, 0, 1], bool), levels=0.5)
    assert loss([1, 2, 3], [3, 3, 3], censored, levels=0.5) == expected


@pytest.mark.parametrize(
    ("censored", "message"),
    [
        ([True, False], r"shape \(3,\); got shape \(2,\)"),
        ([1, 2, 1], "got 2 in row 1"),
        ([0, 1, np.nan], "got nan in row 2"),
        (["yes", "no", "no"], "got 'yes' in row 0"),
        (pd.Series([True, None, False], dtype="boolean"), "in row 1|masked"),
        (np.ma.masked_equal([0, 1, 1], 0), "masked"),
        ([[0], [0, 1], [1]], "only True and False"),
        (None, "got None"),
    ],
)
def test_bad_flags_are_named(censored, message):
    with pytest.raises(ValueError, match=message):
        loss([1, 2, 3], [3, 3, 3], censored, levels=0.5)


def test_inputs_of_another_length_are_refused():
    with pytest.raises(ValueError, match="X has 2 rows"):
        loss([1, 2, 3], [3, 3, 3], [0, 1, 0], np.ones((2, 1)), levels=0.5)
