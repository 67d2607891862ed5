"""Far quantiles, piles of equal targets, counts and means, against the laws that made the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import find_peaks

from bands import assert_mean, generators
from kertile import ExpectileRegressor, QuantileRegressor
from kertile._inputs.data import TrainingData
from kertile._model.piles import find_piles
from kertile._model.smoothing import smooth_quantiles
from kertile._model.tails import fit_tails, pareto_excesses
from kertile.risk import TailRisk

SEVERITY = stats.lognorm(1.2, scale=np.exp(7))


def fit(X, y, weights=None, kind=QuantileRegressor):
    return kind(n_jobs=1).fit(X, y, weights)


@pytest.mark.parametrize("shape", [-0.2, 0.0, 0.4])
def test_many_excesses_give_their_own_pareto_law(shape):
    truth, shares = stats.genpareto(shape, scale=2), np.array([0.5, 0.1, 0.01])
    excess = truth.ppf((np.arange(400) + 0.5) / 400)
    assert_allclose(pareto_excesses(excess, np.full(400, 5), 0.3, shares), truth.isf(shares), 0.06)


@pytest.mark.parametrize("noise", [stats.lognorm(1), stats.pareto(3), stats.t(3), stats.norm()])
def test_the_tails_of_three_thousand_errors_are_passed_at_their_rates(noise):
    rates, ones = [], np.ones(3000)
    for random in generators(20):
        y = noise.rvs(3000, random_state=random)
        inner = np.tile(np.quantile(y, [0.05, 0.5, 0.95]), (3000, 1))
        quantiles = fit_tails(inner, ones, y, ones).around(inner[:1], ones[:1])[0]
        rates.append(noise.sf(quantiles[[-5, -3]]) / [0.01, 0.001])
    assert_mean("relative rates", rates, 0.75, 1.25)


def test_one_wild_error_does_not_make_the_tail():
    y, ones = stats.norm.ppf((np.arange(1000) + 0.5) / 1000), np.ones(1000)
    inner = np.tile(stats.norm.ppf([0.05, 0.5, 0.95]), (1000, 1))
    quantiles = fit_tails(inner, ones, np.r_[y[:-1], 1e30], ones).around(inner[:1], ones[:1])[0]
    assert quantiles[-5] == pytest.approx(2.33, abs=0.15)
    assert quantiles[-3] < 6


def test_a_pile_stands_out_or_is_large():
    def piles(y, bounds):
        return find_piles(TrainingData(y[:, None], y, np.ones(len(y)), None), bounds).tolist()

    normal = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    assert piles(np.clip(normal, 0, 1), (0, 1)) == [0, 1]
    assert piles(np.clip(normal, 0, 1), (-np.inf, np.inf)) == [0]
    assert piles(np.where(np.abs(normal) < 0.2, 0, normal), (-9, 9)) == [0]
    assert piles(np.round(3 * normal).clip(-4), (-4, 99)) == []
    assert piles(1.0 * (normal > 1), (0, 1)) == [0]  # The others must leave a body.


def test_half_a_dozen_zeros_do_not_draw_the_upper_levels_to_them():
    X, y = np.random.default_rng(0).random((12, 2)), np.r_[np.zeros(6), 5:11]
    low, high = fit(X, y).predict(X, [0.25, 0.75]).T
    assert np.all(low == 0) and np.all((high > 5) & (high < 10))


def claims(random, rows=3000):
    X = random.random((rows, 3))
    return X, (random.random(rows) < 0.05 + 0.1 * X[:, 0]) * random.lognormal(7, 1.2, rows)


@pytest.mark.parametrize("weighted", [False, True])
def test_far_levels_of_claims_are_passed_at_their_rates_and_beat_a_constant(weighted):
    tails, new = np.array([0.01, 0.005]), np.random.default_rng(99).random((1000, 3))
    chance, mean = 0.05 + 0.1 * new[:, :1], SEVERITY.mean()

    def loss(quantiles):
        beyond = mean * SEVERITY.sf(quantiles / np.exp(1.2**2)) - quantiles * SEVERITY.sf(quantiles)
        return np.mean(chance * beyond + tails * (quantiles - chance * mean))

    rates, losses = [], []
    for random in generators(6):
        (X, y), exposure = claims(random), random.uniform(0.1, 1, 3000) ** weighted
        quantiles = fit(X, y, exposure).predict(new, quantiles=1 - tails)
        constant = np.quantile(y, 1 - tails, weights=exposure, method="inverted_cdf")
        rates.append(np.mean(chance * SEVERITY.sf(quantiles), axis=0) / tails)
        losses.append(loss(quantiles) / loss(constant))
    assert_mean("relative rates", rates, 0.8, 1.2)
    assert_mean("loss over a constant's", losses, high=1)


def test_costs_above_a_deductible_keep_their_mean_and_their_chance_of_zero():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(3000, 3)), random.poisson(0.3, 3000)]
    y = np.maximum(random.lognormal(3.5 + 0.5 * X[:, 0] + 0.6 * X[:, 3], 1.5) - 500, 0)
    truth = stats.norm.cdf(np.log(500), 3.5 + 0.5 * X[:, 0] + 0.6 * X[:, 3], 1.5)
    assert fit(X, y, kind=ExpectileRegressor).predict(X).mean() == pytest.approx(y.mean(), rel=0.02)
    zero = fit(X, y).cdf(X, 0)
    assert zero.mean() == pytest.approx(np.mean(y == 0), abs=0.01)
    assert np.abs(zero - truth).mean() < 0.4 * np.abs(truth.mean() - truth).mean()


def test_the_mean_of_a_skewed_target_is_unbiased():
    random = np.random.default_rng(0)
    X = random.random((1500, 2))
    y = random.lognormal(2 * X[:, 0], 0.7 + 0.5 * X[:, 1])
    assert fit(X, y, kind=ExpectileRegressor).predict(X).mean() == pytest.approx(y.mean(), rel=0.02)
    assert fit(X, y).predict_distribution(X).mean().mean() == pytest.approx(y.mean(), rel=0.05)


def test_the_chances_of_zero_and_of_a_cap_follow_the_row():
    random, grid = np.random.default_rng(0), np.linspace(0.02, 0.98, 25)
    x = random.random(1500)
    model = fit(x[:, None], np.clip(2 * x - 0.5 + 0.3 * random.normal(size=1500), 0, 1))
    law, truth = model.predict_distribution(grid[:, None]), stats.norm(2 * grid - 0.5, 0.3)
    assert np.abs(law.pdf(0) - truth.cdf(0)).mean() < 0.025
    assert np.abs(law.pdf(1) - truth.sf(1)).mean() < 0.025
    assert np.abs(law.cdf(0.5) - truth.cdf(0.5)).mean() < 0.025


@pytest.mark.parametrize("rate", [0.2, 4])
def test_counts_get_whole_quantiles_and_the_right_probabilities(rate):
    random, counts = np.random.default_rng(0), np.arange(60)[None]
    X = random.random((1500, 2))
    means = rate * np.exp(1.5 * X[:, 0] - 0.75)
    law = fit(X, random.poisson(means)).predict_distribution(X)
    assert np.all(law.quantile([0.01, 0.3, 0.8, 0.99999]) % 1 == 0)
    assert_allclose(law.pdf(counts).sum(axis=1), 1, atol=1e-3)
    assert (
        np.abs(law.pdf(counts) - stats.poisson.pmf(counts, means[:, None])).sum(axis=1).mean()
        < 0.12
    )


def test_new_rows_move_the_chance_of_a_pile():
    random = np.random.default_rng(0)
    X = random.random((3000, 2))
    y = (random.random(3000) < np.repeat([0.2, 0.5], 1500)) * random.lognormal(0, 1, 3000)
    model = fit(X[:1500], y[:1500])
    assert model.cdf(X, 0).mean() == pytest.approx(0.8, abs=0.03)
    assert 0.47 < model.partial_fit(X[1500:], y[1500:]).cdf(X, 0).mean() < 0.66


@pytest.fixture(scope="module")
def boys():
    """Body mass index by age: it rises, dips and rises, and is skewed to the right."""
    random = np.random.default_rng(0)
    age = 21 * random.random(7294) ** 1.5
    median = 15.5 + 6.5 / (1 + np.exp(5 - 0.35 * age)) + 2 * np.exp(-age / 2) - 4 * np.exp(-4 * age)
    spread, power = (
        0.08 + 0.04 / (1 + np.exp(4 - 0.6 * age)),
        -0.5 - 1 / (1 + np.exp(2 - 0.5 * age)),
    )
    index = median * (1 + power * spread * random.normal(size=7294)) ** (1 / power)
    return fit(age[:3000, None], index[:3000]), age[3000:, None], index[3000:]


def test_z_scores_are_rarely_extreme_and_always_finite(boys):
    model, age, index = boys
    assert np.sum(model.predict_distribution(age).z_score(index) > 3) <= 14
    scores = model.predict_distribution([[10]] * 5).z_score([30, 40, 60, 100, np.nan])
    assert (
        np.all(np.isfinite(scores[:4])) and np.all(np.diff(scores[:4]) > 0) and np.isnan(scores[4])
    )
    assert np.isnan(model.cdf([[10]] * 2, [16, np.nan])).tolist() == [False, True]


def test_the_outermost_centiles_turn_no_more_than_the_median(boys):
    curves = boys[0].predict(np.linspace(0, 21, 500)[:, None], quantiles=[0.001, 0.5, 0.999])
    low, median, high = np.count_nonzero(np.diff(np.sign(np.diff(curves, axis=0)), axis=0), axis=0)
    assert max(low, high) <= median


@pytest.mark.filterwarnings("ignore:At level")
def test_the_shortfall_of_one_year_lies_beyond_its_value_at_risk():
    for random in generators(12):
        X, y = random.normal(size=(250, 2)), random.standard_t(4, 250)
        value_at_risk, shortfall = TailRisk(0.01, n_jobs=1).fit(X, y).predict(X).T
        assert np.all(shortfall < 1.05 * value_at_risk)


def modes(law):
    """Count the peaks of each row's density, but for ripples under 2% of its height."""
    densities = law.pdf(law.quantile(stats.norm.cdf(np.linspace(-3, 3, 300))))
    return [len(find_peaks(np.r_[0, row, 0], prominence=0.02 * row.max())[0]) for row in densities]


@pytest.mark.parametrize("rows", [150, 600])
@pytest.mark.parametrize("noise", [stats.norm(), stats.t(3), stats.gamma(2), stats.laplace()])
def test_one_humped_noise_has_one_mode(noise, rows):
    random = np.random.default_rng(rows)
    X = random.random((rows, 2))
    y = np.sin(4 * X[:, 0]) + 0.3 * noise.rvs(rows, random_state=random)
    assert modes(fit(X, y).predict_distribution(X[:10])) == [1] * 10


def test_two_humps_keep_their_dip():
    random = np.random.default_rng(0)
    X = random.random((800, 1))
    y = X[:, 0] + random.normal(size=800) + 5 * (random.random(800) < 0.4)
    low, dip, high = fit(X, y).predict_distribution([[0.5]]).pdf([[0.5, 3, 5.5]])[0]
    assert_allclose([low, high], stats.norm.pdf(0) * np.array([0.6, 0.4]), rtol=0.25)
    assert dip < 0.4 * high


def test_smoothing_brings_a_sample_nearer_to_its_law_and_leaves_ties_alone():
    levels, truth = stats.norm.cdf(np.linspace(-2, 2, 15)), stats.lognorm(0.5)
    errors = []
    for random in generators(20):
        seen = np.quantile(truth.rvs(300, random_state=random), levels)
        gaps = np.diff([seen, smooth_quantiles(seen, levels, 300)]) / np.diff(truth.ppf(levels))
        errors.append(np.log(gaps).std(axis=1))
    raw, smooth = np.mean(errors, axis=0)
    assert smooth < raw / 2
    assert_allclose(smooth_quantiles(np.round(seen), levels, 300), np.round(seen))


def test_a_rare_event_of_one_size_is_in_the_tails_of_quiet_rows_too():
    """The level 0.996 is the same in all rows, and their scales alone would make it a third."""
    ratios = []
    for random in generators(10):
        scale, is_hit = np.exp(random.uniform(-1.5, 0, 3000)), random.random(3000) < 0.03
        y = scale * random.normal(size=3000) + is_hit * random.gamma(2, 2, 3000)
        inner = scale[:, None] * np.quantile(y / scale, [0.05, 0.5, 0.95])
        far = fit_tails(inner, scale, y, np.ones(3000)).around(inner, scale)[:, -4]
        ratios.append(far[scale < 0.35].mean() / far[scale > 0.7].mean())
    assert_mean("quiet rows' level over noisy rows'", ratios, 0.75, 1.3)


def test_the_mean_is_unbiased_where_the_largest_rows_have_the_lightest_tails():
    """As votes have, which cannot pass the number of voters."""
    ratios = []
    for random in generators(3):
        X = random.normal(size=(1500, 2))
        y = 1 / (np.exp(-1.5 * X[:, 0] - random.standard_t(4, 1500)) + 0.01)
        ratios.append(fit(X, y).predict_distribution(X).mean().mean() / y.mean())
    assert_mean("means over the targets'", ratios, 0.97, 1.03)
