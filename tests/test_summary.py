"""`summary()`, read as a user would read it."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score

import kertile
from kertile import ExpectileRegressor, QuantileRegressor, QuantileSVR, metrics
from kertile.risk import TailRisk

LEVELS = [0.95, 0.05, 0.5]


def _cells(text, first):
    """Return the other cells of each line of a table that starts with `first`."""
    rows = [re.split(r"\s{2,}", line.strip()) for line in text.splitlines() if line[:2] == "  "]
    return [row[1:] for row in rows if row[0] == first]


def _numbers(text, first, table=0):
    cells = [cell.split(" to ")[-1] for cell in _cells(text, first)[table]]
    return [float(cell.rstrip("%")) / (100 if "%" in cell else 1) for cell in cells]


def _prose(model):
    return " ".join(model.summary().split())


def _draw(rows, seed=0):
    """The noise's skew changes side, so the levels have shapes."""
    r = np.random.default_rng(seed)
    X = r.random((rows, 3))
    return X, 50 * (np.sin(6 * X[:, 1]) + np.sign(X[:, 0] - 0.5) * (r.exponential(size=rows) - 1))


def _fit(*data, **given):
    return QuantileRegressor(LEVELS, n_jobs=1, cv=given.pop("cv", None)).fit(*data, **given)


def test_the_figures_are_those_of_fresh_rows():
    told, found, (X, y) = [], [], _draw(5000, seed=9)
    for seed in range(3):
        model = _fit(*(train := _draw(1000, seed)))
        text, predictions = model.summary(), model.predict(X)
        told.append([*_numbers(text, "all")[:2], _numbers(text, "90%")[0]])
        constants = np.tile(np.quantile(train[1], LEVELS), (len(y), 1))
        losses = [
            metrics.quantile_loss(y, each, levels=LEVELS) for each in (predictions, constants)
        ]
        found.append([*losses, metrics.interval_coverage(y, model.predict_interval(X))])
    told, found = np.mean(told, axis=0), np.mean(found, axis=0)
    assert told[:2] == pytest.approx(found[:2], rel=0.05)  # Chance moves them by 2%.
    assert told[2] == pytest.approx(found[2], abs=0.02)


def test_an_expectiles_figures_are_those_of_fresh_rows():
    model, (X, y) = ExpectileRegressor(0.8, n_jobs=1).fit(*_draw(2000)), _draw(5000, seed=9)
    loss, _, saved, below, _ = _numbers(model.summary(), "0.8")
    assert loss == pytest.approx(metrics.expectile_loss(y, model.predict(X), levels=0.8), rel=0.1)
    assert saved == pytest.approx(model.score(X, y), abs=0.05)
    errors = model.predict(X) - y
    assert below == pytest.approx(errors[errors > 0].sum() / np.abs(errors).sum(), abs=0.03)


def test_many_idle_columns_are_not_taken_for_skill():
    r = np.random.default_rng(0)
    texts = [_fit(r.random((200, 45)), r.normal(size=200)).summary() for _ in range(5)]
    assert np.mean([_numbers(text, "all")[2] for text in texts]) < 0.03  # Each varies by 0.03.
    assert _cells(texts[0], "(25 more)")[0][0] == "number"
    assert len(texts[0].splitlines()) < 45


def test_groups_show_the_loss_on_new_groups():
    r = np.random.default_rng(0)
    groups = np.arange(400) // 10
    X, y = r.random((40, 3))[groups], r.normal(size=40)[groups] + 0.1 * r.normal(size=400)
    model = _fit(X, y, groups=groups)
    assert "by group, of which there are 40" in _prose(model)
    assert _numbers(model.summary(), "all")[2] < 0.2
    assert int(re.search(r"by about (\d+)%", _prose(model))[1]) > 6  # As for 40 rows, not 400.


def test_forecasts_have_figures_of_their_own():
    r = np.random.default_rng(0)
    days, shops = np.arange(1200) // 4, np.arange(1200) % 4
    X = pd.DataFrame({"shop": np.array(list("abcd"))[shops]})
    X["day"] = (pd.Timestamp("2020") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    y = 3 * shops + days / 30 + 2 * (days % 7 == 0) + r.normal(size=1200)
    model = _fit(X[:1000], y[:1000])
    assert "The time is day. There are 4 series, named by shop." in _prose(model)
    assert "1 to 50 days ahead" in _prose(model)
    text, predictions = model.summary(), model.predict(X[1000:])
    fresh = metrics.quantile_loss(y[1000:], predictions, levels=LEVELS)
    assert _numbers(text, "all", 1)[0] == pytest.approx(fresh, rel=0.15)
    covered = metrics.interval_coverage(y[1000:], model.predict_interval(X[1000:]))
    assert _numbers(text, "90%", 1)[0] == pytest.approx(covered, abs=0.05)
    # The constant that a forecast competes with knows only the past, and falls behind the trend.
    assert _numbers(text, "90%", 1)[1] < 0.87 < _numbers(text, "90%", 0)[1]


def test_how_rows_were_held_out():
    X, y = _draw(200)
    assert "held out one at a time" in _prose(_fit(X, y))
    assert "splits of cv, 3 in all. These figures are of 150 rows" in _prose(
        _fit(X, y, cv=TimeSeriesSplit(3))
    )
    assert "seem to be in time order" in _prose(_fit(X, y.cumsum()))
    assert "230 rows. 30 were copies" in _prose(_fit(np.r_[X, X[:30]], np.r_[y, y[:30]]))
    assert "is a constant" in _prose(_fit(X, 0 * y))


def test_columns_are_told_as_they_were_read():
    X, y = _draw(200)
    long = "a" * 60 + "z"
    frame = pd.DataFrame({"{side}\n": np.where(X[:, 0] > 0.5, "up", "down"), long: X[:, 2]})
    frame["$x%s"] = [None] * 20 + list(map(str, X[20:, 1]))
    frame[""] = np.nan
    model = _fit(frame, y)
    text = model.summary()
    assert _cells(text, r"'{side}\n'")[0][:2] == ["category of 2", "-"]
    assert _cells(text, "$x%s") == [["number", "10.0%", f"{model.feature_importances_[2]:.1%}"]]
    assert _cells(text, "''") == [["empty", "100.0%", "0.0%"]]
    assert "aaz  number" in text
    assert "left out here. These figures are of 180 rows" in _prose(model)
    assert max(map(len, text.splitlines())) <= 88
    assert repr(text) == text


def test_ties_give_a_range():
    X, y = _draw(300)
    low, high = _cells(_fit(X, np.maximum(y, 0)).summary(), "0.05")[0][3].split(" to ")
    assert float(low[:-1]) < 10 < 40 < float(high[:-1])


def test_the_figures_of_a_target_with_a_pile():
    (X, y), (fresh, z) = _draw(1500), _draw(5000, seed=9)
    model = QuantileRegressor(0.8, n_jobs=1).fit(X, np.maximum(y, 0))
    loss = metrics.quantile_loss(np.maximum(z, 0), model.predict(fresh), levels=0.8)
    assert _numbers(model.summary(), "0.8")[0] == pytest.approx(loss, rel=0.1)
    covered = metrics.interval_coverage(np.maximum(z, 0), model.predict_interval(fresh))
    assert _numbers(model.summary(), "90%")[0] == pytest.approx(covered, abs=0.02)


def test_later_rows_are_counted_and_left_out_of_the_figures():
    X, y = _draw(330)
    model = _fit(X[:300], y[:300])
    before = _cells(model.summary(), "all")
    model.partial_fit(X[300:], y[300:])
    assert "300 rows. partial_fit has added 30 since" in _prose(model)
    assert _cells(model.summary(), "all") == before
    assert "1,330 rows. column" in _prose(model.partial_fit(*_draw(1000, seed=1)))  # Fitted afresh.


@pytest.mark.parametrize("kind", [QuantileRegressor, QuantileSVR, TailRisk])
def test_it_survives_saving(kind, tmp_path):
    with pytest.raises(NotFittedError):
        kind().summary()
    model = kind(0.1, n_jobs=1).fit(*_draw(120))
    model.save(tmp_path / "model")
    assert kertile.load(tmp_path / "model").summary() == model.summary()
    assert _numbers(model.summary(), "0.1")[0] > 0


def test_each_target_has_its_part():
    X, y = _draw(120)
    parts = [f"Target {at}: {_fit(X, own).summary()}" for at, own in enumerate([y, y**2])]
    assert _fit(X, np.column_stack([y, y**2])).summary() == "\n\n".join(parts)


def test_an_svr_gives_its_validation_loss():
    (X, y), folds = _draw(150), KFold(3)
    fixed = {"lam": 1e-3, "width": 2.0, "standardize": False, "tol": 1e-6, "n_jobs": 1}
    searched = QuantileSVR([0.9, 0.2], cv=folds, **fixed | {"lam": [1e-3, 1e3]}).fit(X, y)
    rivals = QuantileSVR(0.9, **fixed), DummyRegressor(strategy="quantile", quantile=0.9)
    scorer = metrics.loss_scorer(0.9)
    losses = [-cross_val_score(rival, X, y, cv=folds, scoring=scorer).mean() for rival in rivals]
    lam, width, _, loss, constant, _ = _numbers(searched.summary(), "0.9")
    assert (lam, width) == (1e-3, 2)
    assert [loss, constant] == pytest.approx(losses, rel=0.01)
    assert "No rows were held out" in _prose(rivals[0].fit(X, y))


def test_an_svr_gives_no_loss_for_a_level_that_it_did_not_search():
    X, y = np.split(np.random.default_rng(0).random((40, 2)), 2, axis=1)
    model = QuantileSVR(np.arange(1, 10) / 10, n_jobs=1).fit(X, y[:, 0])
    rows = [line.split() for line in model.summary().splitlines() if line.startswith("  0.")]
    scored = [float(row[0]) for row in rows if row[4] != "-"]
    assert len(rows) == 9 > len(scored) and scored == sorted(set(model.cv_results_["level"]))


@pytest.mark.parametrize("name", ["frame", "svr"])
def test_an_old_model_says_to_fit_again(name):
    saved = pickle.loads((Path(__file__).parent / f"saved/format_1/{name}.pickle").read_bytes())
    assert "Fit it again" in _prose(saved[0])
