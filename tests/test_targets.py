"""A y of several columns gives what one model for each column gives."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import KFold

import kertile
from kertile import ExpectileSVR, QuantileRegressor
from samples import ESTIMATORS, each_estimator, hills

X, y, WEIGHTS = hills(40)
Y = np.column_stack([y, 100 * np.exp(X[:, 1] + y)])
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.fixture(scope="module", params=ESTIMATORS)
def models(request):
    """Return a model of both targets, and one of each."""
    model = request.param([0.9, 0.1, 0.5])
    singles = [clone(model).fit(FRAME, target, WEIGHTS) for target in Y.T]
    return model.fit(FRAME, Y, WEIGHTS), singles


def test_every_method_answers_for_each_target(models):
    model, singles = pickle.loads(pickle.dumps(models))
    calls = {
        "predict": lambda m, y: m.predict(FRAME),
        "novelty": lambda m, y: m.novelty(3 * FRAME),
        "cdf": lambda m, y: m.cdf(FRAME, y=y) + m.cdf(FRAME, 0.5),
        "predict_interval": lambda m, y: m.predict_interval(FRAME, coverage=0.8),
        "calibrate": lambda m, y: m.calibrate(FRAME, y + 1).predict_interval(FRAME, 0.8),
    }
    for name in filter(dir(model).__contains__, calls):
        for index, single in enumerate(singles):
            assert_array_equal(calls[name](model, Y)[:, index], calls[name](single, Y[:, index]))
    assert model.predict(FRAME).shape == (40, 2, 3)
    scores = [one.score(FRAME, target, WEIGHTS) for one, target in zip(singles, Y.T, strict=True)]
    assert model.score(FRAME, Y, sample_weight=WEIGHTS) == np.mean(scores)
    assert (list(model.feature_names_in_), model.n_features_in_) == (["a", "b", "c"], 3)


def test_a_file_holds_every_target(models, tmp_path):
    models[0].save(tmp_path / "model.zip")
    assert_array_equal(
        kertile.load(tmp_path / "model.zip").predict(FRAME), models[0].predict(FRAME)
    )


@each_estimator
def test_one_level_gives_the_shape_of_y_and_one_column_is_one_target(kind):
    model = kind().fit(X, Y)
    both = model.predict(X)
    assert both.shape == Y.shape
    with pytest.warns(DataConversionWarning):
        model.fit(X, Y[:, :1])
    assert_array_equal(model.predict(X), both[:, 0])


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_targets_in_any_holder_share_splits_that_can_be_read_only_once(hold):
    model = ExpectileSVR(lam=[0.01, 1], width=1.0, cv=KFold(3))
    expected = model.fit(X, Y).predict(X)
    assert_array_equal(model.set_params(cv=KFold(3).split(X)).fit(X, hold(Y)).predict(X), expected)


def test_a_bad_target_is_named_and_changes_nothing():
    model = QuantileRegressor([0.1, 0.9]).fit(X, Y)
    before, spoilt = model.predict_interval(X, 0.8), Y.copy()
    spoilt[7, 1] = np.nan
    for method in model.fit, model.calibrate:
        with pytest.raises(ValueError, match=r"y\[:, 1\] contains NaN, first in row 7"):
            method(X, spoilt)
    with pytest.raises(ValueError, match="limit is 1e"):
        model.fit(X, Y * [2, 1e260])
    with pytest.raises(ValueError, match=r"each of the fit's 2 targets; got shape \(40,\)"):
        model.score(X, y)
    assert_array_equal(model.predict_interval(X, 0.8), before)
