"""What the kernel's terms and features are for, each on a truth that needs it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kertile
from kertile import ExpectileRegressor, QuantileRegressor
from kertile._model import settings
from kertile._model.kernel import search
from kertile._model.kernel.schedule import draw_blocks
from kertile._model.radii import find_radii

FROZEN = settings.Prior(1, 1e-9, 1e-9)


def error(truth, noise=0.02, rows=500, columns=4, **parameters):
    random = np.random.default_rng(0)
    X, new = random.random((rows, columns)), random.random((1000, columns))
    y = truth(X) + noise * random.normal(size=rows)
    found = ExpectileRegressor(n_jobs=1, **parameters).fit(X, y).predict(new)
    return np.abs(found - truth(new)).mean()


def test_bent_maps_learn_a_wave_in_a_product_of_powers(monkeypatch):
    def truth(X):
        return np.sin(2 * np.log((X[:, 0] + 0.1) * (X[:, 1] + 0.1) / (X[:, 2] + 0.1)))

    whole = error(truth)
    monkeypatch.setattr(settings, "BEND_PRIOR", FROZEN)
    assert whole < 0.8 * error(truth)


def test_an_envelope_learns_where_the_function_is_calm(monkeypatch):
    def truth(X):
        return np.exp(4 * X[:, 0] - 3) * np.sin(6 * X[:, 1]) * np.cos(5 * X[:, 2] + 3 * X[:, 3])

    whole = error(truth)
    monkeypatch.setattr(settings, "TILT_PRIOR", FROZEN)
    assert whole < 0.95 * error(truth)


def test_the_fine_term_learns_a_rough_map_beside_smooth_effects(monkeypatch):
    waves = np.random.default_rng(1).normal(size=(2, 30)) * 15

    def truth(X):
        return 3 * X[:, 2] * X[:, 3] + np.sin(5 * X[:, 3]) + np.sin(X[:, :2] @ waves).sum(1) / 15

    whole, guess = error(truth, rows=800), search.guess_structure
    two = settings.SMOOTH, settings.ROUGH
    monkeypatch.setattr(
        search, "guess_structure", lambda *given: replace(guess(*given), curved=two)
    )
    assert whole < 0.95 * error(truth, rows=800)


def test_a_smooth_truth_gets_no_fine_term():
    random = np.random.default_rng(0)
    X = random.random((400, 4))
    model = QuantileRegressor().fit(
        X, np.sin(4 * X[:, 0]) + X[:, 1] + 0.3 * random.normal(size=400)
    )
    assert "laplace" not in {term.formula for term in model._model_.stages.centre.terms}


def test_a_high_effort_lowers_the_error():
    def truth(X):
        return np.sin(5 * X[:, 0] * X[:, 1]) + np.abs(X[:, 2] - X[:, 3]) + (X[:, 4] > 0.6) * X[:, 5]

    assert error(truth, 0.1, 300, 6, effort="high") < error(truth, 0.1, 300, 6)


def test_a_high_effort_with_categories_is_saved_and_updated(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((260, 4)), columns=list("abcd"))
    X["site"] = random.choice(list("ABCDEFGHIJKLMNOP"), 260)
    y = np.sin(4 * X.a) + (X.site < "H") + 0.1 * random.normal(size=260)
    model = QuantileRegressor(effort="high", n_jobs=1).fit(X[:200], y[:200])
    model.partial_fit(X[200:220], y[200:220]).save(tmp_path / "model")
    found = kertile.load(tmp_path / "model").predict(X[220:])
    assert_array_equal(found, model.predict(X[220:]))
    assert np.abs(found - y[220:]).mean() < 0.13


@pytest.mark.parametrize("effort", ["low", 2, None, ["high"]])
def test_another_effort_is_refused(effort):
    with pytest.raises(ValueError, match=r'effort.*"normal" or "high"'):
        QuantileRegressor(effort=effort).fit(np.eye(6), np.arange(6))


def test_drawn_blocks_hold_neighbours_and_cover_all_rows():
    random = np.random.default_rng(0)
    points = random.random((1000, 2))
    blocks, last = draw_blocks(points, 100, 40, 1, random)
    assert len(blocks) == 40 and max(map(len, blocks)) == 100
    assert_array_equal(np.sort(np.concatenate(last)), np.arange(1000))
    assert (
        np.mean([points[block].var(axis=0).sum() for block in last]) < points.var(axis=0).sum() / 4
    )
    assert len({tuple(np.sort(block)) for block in blocks}) > 30


def winds(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal([1, -1, 0, 0], [4, 3, 1, 1], (rows, 4)), columns=list("uvab"))
    power = np.tanh(np.hypot(X.u, X.v) / 6) ** 2
    return X, power + 0.05 * random.normal(size=rows), power


def test_a_radius_is_found_in_any_units_and_not_in_a_sum_of_two_effects():
    X, y, _ = winds(2000, 0)
    table = X.to_numpy().T * [[10], [0.1], [1], [1]] + 50
    found = find_radii(table, np.arange(4), y.to_numpy())
    assert sorted(found.features.ravel()) == [0, 1]
    assert np.corrcoef(found.apply(table)[0], np.hypot(X.u, X.v))[0, 1] > 0.97
    for other in X.u + X.v, X.u**2 + X.a, X.u * X.v, X.a + 0 * y:
        assert not find_radii(table, np.arange(4), (other + X.b).to_numpy()).features.size


@pytest.mark.parametrize("unit", [1e-300, 1e307])
def test_a_radius_does_not_overflow(unit):
    X, y, _ = winds(300, 0)
    found = find_radii(unit * X.to_numpy().T, np.arange(4), y.to_numpy())
    radii = found.apply(np.c_[unit * X.to_numpy().T, [1.7e308, -1.7e308, 0, 0]])[0]
    assert np.isfinite(radii[-1]) and np.corrcoef(radii[:-1], np.hypot(X.u, X.v))[0, 1] > 0.95


def test_a_radius_belongs_to_both_its_columns():
    (X, y, _), (new, fresh, power) = winds(600, 0), winds(600, 1)
    model = QuantileRegressor([0.05, 0.5, 0.95]).fit(X, y)
    assert np.abs(model.predict(new)[:, 1] - power).mean() < 0.015
    assert_allclose(model.feature_importances_, [0.5, 0.5, 0, 0], atol=0.15)
    for column in "uv":
        low, _, high = model.predict(new.assign(**{column: np.nan})).T
        assert 0.85 < np.mean((low <= fresh) & (fresh <= high)) < 0.95
