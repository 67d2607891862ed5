import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

from kertile import risk
from kertile._validation.forward import ForwardSplit
from kertile.risk import TailRisk

GRID = np.linspace(0.05, 0.95, 19)[:, None]


def spread(X):
    return 0.01 * (1 + X)


def draw(rows, noise):
    r = np.random.default_rng(0)
    X = r.uniform(0, 1, (rows, 1))
    return X, spread(X)[:, 0] * noise.rvs(rows, random_state=r)


def test_normal_returns():
    X, y = draw(5000, stats.norm())
    predicted = TailRisk().fit(X, y).predict(GRID)
    # This sample's own 2.5% quantile is 4% too far out, even given the true spread.
    ratios = predicted / (spread(GRID) * [-1.960, -2.338])
    np.testing.assert_allclose(ratios.mean(axis=0), 1, atol=0.06)
    np.testing.assert_allclose(ratios, 1, atol=0.1)


def test_a_shift_of_the_returns():
    X, y = draw(500, stats.norm())
    predicted, shifted = (TailRisk().fit(X, y + shift).predict(GRID) for shift in (0, 1))
    np.testing.assert_allclose(shifted - 1, predicted, atol=0.02 * y.std())


def test_the_upper_side_of_skewed_losses():
    X, y = draw(3000, stats.expon())
    model = TailRisk(0.05, "upper").fit(X, y)
    quantile = -np.log(0.05)  # An exponential forgets: the mean beyond it is 1 more.
    ratios = model.predict(GRID) / spread(GRID)
    np.testing.assert_allclose(ratios.mean(axis=0), [quantile, quantile + 1], rtol=0.08)
    assert model.score(X, y) > 0.02


def test_the_shortfall_of_rare_losses():
    y = np.tile(np.r_[np.zeros(99), -10.0], 20)
    value_at_risk, shortfall = TailRisk().fit(np.ones((2000, 1)), y).predict([[1]])[0]
    assert value_at_risk == 0
    assert shortfall == pytest.approx(-10 * 0.01 / 0.025, rel=0.07)


def test_the_worst_past_loss_is_no_bound():
    r = np.random.default_rng(0)
    x = r.uniform(0, 1, 600)
    y = np.maximum(-3 * x + r.normal(size=600), -3.5)  # Past losses pile up at a limit.
    assert TailRisk().fit(x[:, None], y).predict([[1.0]])[0, 1] < y.min()


def test_frames_and_pickles():
    X, y = draw(300, stats.norm())
    frame = pd.DataFrame({"x": X[:, 0], "desk": np.resize(["rates", "credit"], 300)})
    model = TailRisk().fit(frame, y)
    predicted = pickle.loads(pickle.dumps(model)).predict(frame)
    np.testing.assert_array_equal(predicted, model.predict(frame))
    assert np.all(predicted[:, 1] < predicted[:, 0])
    assert list(model.feature_names_in_) == ["x", "desk"]


def test_validation_runs_forward_and_keeps_groups_whole():
    groups = np.repeat([5, 3, 0, 4, 1, 2], 3)
    splits = list(ForwardSplit().split(np.empty(18), None, groups))
    for step, (train, test) in enumerate(splits, 1):
        assert (list(train), list(test)) == ([*range(3 * step)], [*range(3 * step, 3 * step + 3)])
    assert len(splits) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"tail": 2.5}, "tail.*2.5"), ({"tail": 0.975}, "tail=0.025"), ({"side": "left"}, "side")],
)
def test_bad_parameters_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        TailRisk(**settings).fit(*draw(100, stats.norm()))


@pytest.mark.filterwarnings("ignore:At level")
def test_scikit_learn_checks():
    reason = "Forward splits count rows, so repeating a row moves them."
    check_estimator(
        TailRisk(0.25),
        expected_failed_checks={
            **{f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")},
            **{
                f"check_estimator_sparse_{k}": "It predicts two columns."
                for k in ("array", "matrix")
            },
        },
        on_skip=None,
    )


def test_levels_of_expectiles_and_probabilities():
    assert risk.tail_probability(0.01) == pytest.approx(0.043, abs=5e-4)
    assert risk.expectile_level(0.01) == pytest.approx(0.00145, abs=1e-5)
    # The uniform has a closed form, and the t with 2 degrees has equal quantiles and expectiles.
    assert risk.expectile_level(0.2, stats.uniform(5, 1e-3)) == pytest.approx(0.04 / 0.68)
    assert risk.tail_probability(0.9, stats.t(2)) == pytest.approx(0.9)
    sample = 1e-9 * stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    assert risk.tail_probability(0.01, sample) == pytest.approx(0.043, abs=5e-4)
    assert risk.expectile_level(0.01, sample) == pytest.approx(0.00145, abs=1e-5)
    with pytest.raises(ValueError, match="finite mean"):
        risk.expectile_level(0.01, stats.cauchy())


def test_kupiec_is_the_binomial_likelihood_ratio():
    ratio = 2 * (stats.binom.logpmf(7, 250, 7 / 250) - stats.binom.logpmf(7, 250, 0.01))
    result = risk.kupiec_test(np.arange(250) < 7, 0.01)
    assert result == pytest.approx((ratio, 0.019), abs=1e-4)
    assert risk.kupiec_test([False] * 250, 0.01).statistic == pytest.approx(-500 * np.log(0.99))
    with pytest.raises(ValueError, match="truth values"):
        risk.kupiec_test([0.3, -1.2], 0.01)
    with pytest.raises(ValueError, match="none missing"):
        risk.kupiec_test(pd.Series([True, None], dtype="boolean"), 0.01)


def test_christoffersen_finds_clusters():
    clustered = np.isin(np.arange(400), [*range(100, 105), *range(300, 305)])
    result = risk.christoffersen_test(clustered, 0.025)
    g_test = stats.chi2_contingency([[387, 2], [2, 8]], correction=False, lambda_=0)
    assert result.independence == pytest.approx((g_test.statistic, g_test.pvalue))
    assert result.conditional_coverage.pvalue == pytest.approx(np.exp(-g_test.statistic / 2))
    assert risk.christoffersen_test(np.arange(400) % 40 == 9, 0.025).independence.pvalue > 0.4
    assert risk.christoffersen_test([False] * 50, 0.025).independence == (0, 1)


def test_the_true_pair_minimises_the_joint_loss():
    y = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)

    def loss(pair, side="lower"):
        return risk.joint_loss(y, np.tile(pair, (len(y), 1)), tail=0.025, side=side)

    truth = np.array([-1.960, -2.338])
    assert loss(truth) == pytest.approx(np.log(2.338), abs=1e-3)
    assert loss(-truth, "upper") == pytest.approx(loss(truth))
    for step in [0.1, 0], [-0.1, 0], [0, 0.1], [0, -0.1]:
        assert loss(truth + step) > loss(truth)
    with pytest.raises(ValueError, match="negative for side='lower'"):
        loss(-truth)


def test_from_dates_alone_several_tails_follow_the_volatility():
    random, variances, returns = np.random.default_rng(0), [1.0], []
    for shock in random.normal(size=1560):
        returns.append(np.sqrt(variances[-1]) * shock)
        variances.append(
            0.02 + 0.87 * variances[-1] + (0.2 * (shock < 0) + 0.02) * returns[-1] ** 2
        )
    X, tails = pd.DataFrame({"day": pd.bdate_range("2010", periods=1560)}), np.array([0.025, 0.1])
    model, found = TailRisk(tails, n_jobs=1).fit(X[:1200], returns[:1200]), []
    for day in range(1200, 1560, 12):
        found.append(model.predict(X[day : day + 1])[0])
        model.partial_fit(X[day : day + 12], returns[day : day + 12])
    exact = np.column_stack([stats.norm.ppf(tails), -stats.norm.pdf(stats.norm.ppf(tails)) / tails])
    deviations = np.sqrt(variances[1200:1560:12])
    misses = np.log(found / np.multiply.outer(deviations, exact))
    assert np.all(np.abs(misses.mean(axis=0)) < [0.15, 0.2])
    assert np.all(misses.std(axis=0) < 0.5 * np.log(deviations).std())
