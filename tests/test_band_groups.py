"""The band holds for new, noisy and rare values of a category."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bands import (
    CELLS,
    FRESH,
    NORMAL_QUANTILES,
    assert_mean,
    assert_right,
    coverage,
    expectile_error,
    fit,
    fit_expectiles,
    generators,
    plain,
    signal,
    width,
)
from kertile.risk import TailRisk


def with_column(X, values):
    return pd.DataFrame(X).add_prefix("x").assign(group=values)


def at_sites(random, sites, effects, noise=0.5, prefix="site"):
    """Return a row at each of `sites`, its target, and the target's mean."""
    X = random.random((len(sites), 3))
    mean = signal(X) + effects[sites]
    frame = with_column(X, [f"{prefix} {site}" for site in sites])
    return frame, mean + noise * random.normal(size=len(sites)), mean


def at_new_sites(random):
    return at_sites(random, np.arange(FRESH), 3 * random.normal(size=FRESH), prefix="new")


def site_effects(sites, seeds):
    """Yield a generator and effects of deviation 3, for each seed.

    Their sample deviations are evenly spaced quantiles of its law, so that few seeds average well.
    """
    for seed, random in enumerate(generators(seeds)):
        effects = random.normal(size=sites)
        squares = stats.chi2.ppf((seed + 0.5) / seeds, sites - 1)
        yield random, 3 * (effects.mean() + stats.zscore(effects) * np.sqrt(squares / sites))


@pytest.mark.parametrize(
    ("sites", "rows", "seeds", "widest", "grouped", "settings"),
    [
        (8, 400, 12, 1.11, False, {}),
        (40, 400, 5, 1.18, False, {}),
        (40, 400, 5, 1.18, True, {}),
        (60, 1200, 3, 1.11, False, CELLS),
    ],
    ids=["8 sites", "40 sites", "the site is also the group", "in cells"],
)
def test_a_new_site_gets_the_spread_between_sites_and_a_known_one_does_not(
    sites, rows, seeds, widest, grouped, settings
):
    new, known, widths = [], [], []
    for random, effects in site_effects(sites, seeds):
        X, y, _ = at_sites(random, np.arange(rows) % sites, effects)
        model = fit(X, y, groups=X["group"] if grouped else None, **settings)
        X, y, _ = at_new_sites(random)
        new.append(coverage(model.predict(X), y))
        X, y, _ = at_sites(random, np.arange(FRESH) % sites, effects)
        band = model.predict(X)
        known.append(coverage(band, y))
        widths.append(width(band) / (0.5 * np.ptp(NORMAL_QUANTILES)))
    assert_mean("coverage at new sites", new, 0.85, 0.93 if grouped else 0.97)
    assert_right(known, "coverage at known sites")
    assert_mean("width at known sites over the true width", widths, high=widest)


def test_expectiles_at_a_new_site_hold_the_spread_between_sites():
    new, known = [], []
    for random, effects in site_effects(100, 2):
        model = fit_expectiles(*at_sites(random, np.arange(800) % 100, effects)[:2])
        X, _, _ = at_new_sites(random)
        mean = signal(X.iloc[:, :3].to_numpy()) + effects.mean()
        new.append(expectile_error(model.predict(X), mean, np.hypot(effects.std(), 0.5)))
        X, _, mean = at_sites(random, np.arange(FRESH) % 100, effects)
        known.append(expectile_error(model.predict(X), mean, 0.5))
    assert_mean("error at new sites, in deviations", new, high=0.25)
    assert_mean("error at known sites, where 8 rows alone leave 0.28", known, high=0.45)


@pytest.mark.parametrize(
    ("sites", "rows", "between", "seeds", "settings"),
    [(30, 2900, 0, 2, {}), (20, 800, 3, 4, {}), (30, 1200, 1, 3, CELLS)],
    ids=["30 sites", "20 sites whose means differ too", "in cells"],
)
def test_quiet_and_noisy_sites_are_each_covered(sites, rows, between, seeds, settings):
    coverages = []
    for random in generators(seeds):
        site = random.integers(sites, size=rows + 2 * FRESH)
        is_noisy = random.permutation(sites)[site] < sites // 2
        effects = between * random.normal(size=sites)
        X, y, _ = at_sites(random, site, effects, np.where(is_noisy, 2.5, 0.5))
        band = fit(X[:rows], y[:rows], **settings).predict(X[rows:])
        halves = ~is_noisy[rows:], is_noisy[rows:]
        coverages.append([coverage(band[half], y[rows:][half]) for half in halves])
    assert_right(coverages, "coverage at quiet sites, and at noisy ones")


def test_quiet_and_noisy_sites_each_get_their_expectiles():
    random = np.random.default_rng(0)
    site = random.integers(8, size=1200 + FRESH)
    noise = np.where(site % 2, 2.5, 0.5)
    X, y, mean = at_sites(random, site, np.zeros(8), noise)
    band = fit_expectiles(X[:1200], y[:1200]).predict(X[1200:])
    error = expectile_error(band, mean[1200:], noise[1200:])
    assert_mean("error in deviations", [error], high=0.25)


def marked(random, is_rare, as_text):
    """Return inputs with a flag or a category that marks the rare rows, and plain targets."""
    X, y = plain(random, len(is_rare))
    common = random.choice(["north", "south", "east"], len(y))
    frame = with_column(X, np.where(is_rare, "rare", common) if as_text else 1.0 * is_rare)
    return frame, y, signal(X)


def rare_table(random, rows, rare_rows, effect, as_text):
    is_rare = random.permutation(rows) < rare_rows
    X, y, mean = marked(random, is_rare, as_text)
    if rare_rows > 50:  # Such tables get few seeds, so the rare rows' noise is made typical.
        y[is_rare] = mean[is_rare] + 0.3 * stats.norm.ppf((np.arange(rare_rows) + 0.5) / rare_rows)
    return X, y + effect * is_rare


@pytest.mark.parametrize(
    ("rows", "rare_rows", "effect", "seeds"),
    [(10_000, 90, 100, 2), (1000, 9, 100, 8), (600, 12, -30, 24)],
)
def test_a_rare_group_with_a_large_effect_is_no_outlier(rows, rare_rows, effect, seeds):
    coverages = []
    for seed, random in enumerate(generators(seeds)):
        as_text = seed % 2
        model = fit(*rare_table(random, rows, rare_rows, effect, as_text))
        X, y, mean = marked(random, np.ones(FRESH, bool), as_text)
        band = model.predict(X)
        error = np.abs(band[:, 1] - mean - effect).mean()
        assert error < 0.5, f"the rare group's median is off by {error:g} at seed {seed}"
        X, common, _ = marked(random, np.zeros(FRESH, bool), as_text)
        coverages.append([coverage(band, y + effect), coverage(model.predict(X), common)])
    assert_right(coverages, "coverage of the rare group, and of the rest")


def test_a_rare_group_gets_its_expectiles():
    errors = []
    for seed, random in enumerate(generators(2)):
        model = fit_expectiles(*rare_table(random, 1000, 9, 100, seed))
        for_groups = []
        for is_rare in True, False:
            X, _, mean = marked(random, np.full(FRESH, is_rare), seed)
            for_groups.append(expectile_error(model.predict(X), mean + 100 * is_rare, 0.3))
        errors.append(for_groups)
    rare, rest = np.transpose(errors)
    assert_mean("error in the rare group, in deviations", rare, high=1)
    assert_mean("error in the rest, in deviations", rest, high=0.25)


@pytest.mark.parametrize(("side", "sign"), [("upper", 1), ("lower", -1)])
def test_tail_risk_sees_a_rare_group_and_spares_the_rest(side, sign):
    quantile = stats.norm.isf(0.025)
    truth = sign * 0.3 * np.array([quantile, stats.norm.pdf(quantile) / 0.025])
    rare, rest = [], []
    for seed, random in enumerate(generators(2)):
        model = TailRisk(0.025, side, n_jobs=1).fit(*rare_table(random, 1000, 9, sign * 100, seed))
        for errors, is_rare in (rare, True), (rest, False):
            X, _, mean = marked(random, np.full(FRESH, is_rare), seed)
            beyond = model.predict(X) - (mean + sign * 100 * is_rare)[:, None]
            errors.append(np.abs(beyond - truth).mean(axis=0))
    assert_mean("error of the value at risk and the shortfall, in the rare group", rare, high=0.5)
    assert_mean("error of the value at risk and the shortfall, in the rest", rest, high=0.15)


def test_a_new_site_gets_the_spread_between_the_slopes_of_sites():
    def table(sites):
        X = random.normal(size=(len(sites), 2))
        y = slopes[sites] * X[:, 0] + X[:, 1] + 0.5 * random.normal(size=len(sites))
        return with_column(X, sites.astype(str)), y

    new, known = [], []
    for random in generators(3):
        slopes = 2 * random.normal(size=30 + FRESH)
        model = fit(*table(np.arange(900) % 30))
        for coverages, sites in (known, np.arange(FRESH) % 30), (new, 30 + np.arange(FRESH)):
            X, y = table(sites)
            coverages.append(coverage(model.predict(X), y))
    assert_right(known, "coverage at known sites")
    assert_mean("coverage at new sites", new, low=0.85)
