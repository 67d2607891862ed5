import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.dummy import DummyRegressor
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.model_selection import GridSearchCV

from kertile import metrics

LEVELS = [0.9, 0.1, 0.5]


@pytest.fixture
def sample():
    r = np.random.default_rng(0)
    y = r.lognormal(size=200)
    return y, y[:, None] + r.normal(size=(200, 3)), r.integers(0, 4, 200)


def test_losses_by_eye():
    y, predictions = [0, 4], [[1, 1], [2, 2]]  # Residuals of -1 and 2.
    each = {"levels": [0.25, 0.5], "average": False}
    assert metrics.quantile_loss(y, predictions, **each) == pytest.approx([0.625, 0.75])
    assert metrics.expectile_loss(y, predictions, **each) == pytest.approx([0.875, 1.25])
    assert metrics.expectile_loss(y, predictions, levels=[0.25, 0.5]) == pytest.approx(1.0625)


def test_d2_agrees_with_scikit_learn(sample):
    y, predictions, weight = sample
    given = {"y_true": y, "y_pred": predictions[:, 0], "sample_weight": weight}
    assert metrics.d2_score(**given, levels=0.8) == pytest.approx(
        d2_pinball_score(**given, alpha=0.8)
    )
    assert metrics.d2_score(**given, levels=0.5, loss="expectile") == pytest.approx(
        r2_score(**given)
    )


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_the_best_constant_expectile_scores_zero_in_any_unit(sample, unit):
    y = sample[0]
    best = minimize_scalar(lambda c: np.mean(np.where(y > c, 0.99, 0.01) * (y - c) ** 2)).x
    score = metrics.d2_score(unit * y, np.full(200, unit * best), levels=0.99, loss="expectile")
    assert score == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("loss", ["quantile", "expectile"])
def test_d2_of_a_constant_target(loss):
    assert metrics.d2_score([2, 2], [2, 2], levels=0.3, loss=loss) == 1
    assert metrics.d2_score([2, 2], [2, 3], levels=0.3, loss=loss) == 0


@pytest.mark.parametrize(
    "metric",
    [metrics.quantile_loss, metrics.expectile_loss, metrics.d2_score, metrics.quantile_coverage],
)
def test_weights_equal_repeated_rows(sample, metric):
    y, predictions, weight = sample
    repeated = metric(y.repeat(weight), predictions.repeat(weight, axis=0), levels=LEVELS)
    assert metric(y, predictions, levels=LEVELS, sample_weight=weight) == pytest.approx(repeated)


def test_coverage_of_tied_targets():
    y = [0] * 6 + [1, 2, 3, 4]
    zeros = np.zeros((10, 3))
    assert metrics.quantile_coverage(y, zeros, levels=LEVELS) == pytest.approx([0.6, 0.1, 0.5])
    assert metrics.quantile_coverage(y, np.full(10, 0.01), levels=0.1) == 0.6
    assert metrics.quantile_coverage(y, np.full(10, 0.01), levels=0.1, atol=0.05) == 0.1
    assert metrics.interval_coverage(y, [[0, 2]] * 10) == 0.8


@pytest.mark.parametrize("make", [metrics.loss_scorer, metrics.d2_scorer])
@pytest.mark.parametrize(("loss", "best"), [("quantile", 8.5), ("expectile", 7.1)])
def test_scorers_choose_the_level_and_not_the_mean(make, loss, best):
    y = np.tile(np.linspace(0, 10, 101), 2)  # The 0.85 expectile of U(0, 10) is 7.04.
    grid = {"constant": [5.0, 7.1, 8.5, 9.9]}
    search = GridSearchCV(DummyRegressor(strategy="constant"), grid, scoring=make(0.85, loss), cv=2)
    assert search.fit(y[:, None], y).best_params_ == {"constant": best}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"levels": 95}, "levels.*95"),
        ({"levels": [0.1, 0.9]}, "column for each of the 2 levels"),
        ({"y_true": [1, np.nan]}, "y_true"),
        ({"y_true": np.ma.masked_equal([1, 2], 2)}, "y_true has masked"),
        ({"y_pred": [1, np.inf]}, "y_pred"),
        ({"sample_weight": [1, -1]}, "sample_weight"),
        ({"sample_weight": [0, 0]}, "sample_weight"),
        ({"loss": "huber"}, "loss.*huber"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        metrics.d2_score(**{"y_true": [1, 2], "y_pred": [1, 2], "levels": 0.5, **change})
