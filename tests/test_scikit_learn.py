"""The SVRs keep scikit-learn's contract, and all estimators work inside its tools."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from reference import best_constant, losses
from samples import GRID, SVRS, assert_same, each_estimator, each_svr, hills, loss_of, wave


@parametrize_with_checks([kind() for kind in SVRS])
@pytest.mark.filterwarnings("ignore:At level")
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = clone(estimator).set_params(tol=1e-13)
    check(estimator)


@each_svr
def test_feature_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


@each_svr
@pytest.mark.parametrize("library", [pd, pl])
def test_frames_give_what_arrays_give(kind, library):
    X, y, weights = hills(60)
    frame = library.DataFrame(dict(zip("abc", X.T, strict=True)))
    model = kind().fit(frame, library.Series(y), library.Series(weights))
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    assert_array_equal(model.predict(frame), kind().fit(X, y, weights).predict(X))


@each_estimator
def test_score_is_d2_under_the_models_own_loss(kind):
    X, y = wave(100)
    model, loss = kind(0.9).fit(X, y), loss_of(kind)
    unexplained = losses(y - model.predict(X), loss, 0.9).sum()
    total = losses(y - best_constant(y, loss, 0.9), loss, 0.9).sum()
    assert model.score(X, y) == pytest.approx(1 - unexplained / total)


@each_estimator
def test_a_grid_search_over_a_pipeline_does_not_drift_to_the_mean(kind):
    X, y = wave(150)
    name = f"{kind.__name__.lower()}__clip"
    search = GridSearchCV(make_pipeline(StandardScaler(), kind(0.9)), {name: [0.6, None]}, cv=2)
    assert search.fit(X, y).best_params_ == {name: None}
    assert_same(search.predict(GRID), kind(0.9, clip=None).fit(X, y).predict(GRID), y)


@each_estimator
def test_set_params_acts_at_the_next_fit_and_not_before(kind):
    X, y = wave(60)
    model = kind([0.2, 0.8]).fit(X, y)
    before = model.predict(GRID)
    model.set_params(**{loss_of(kind): 0.5}, clip=0.1)
    assert_array_equal(model.predict(GRID), before)
    assert np.abs(model.fit(X, y).predict(GRID)).max() == 0.1


@each_estimator
@pytest.mark.parametrize("cv", [KFold(5), list(KFold(2).split(range(40)))])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splits_that_part_a_group_are_refused(kind, cv):
    with pytest.raises(ValueError, match=r"cv does not keep groups together: split 0 .* 4 of them"):
        kind(cv=cv).fit(*wave(40), groups=np.arange(40) % 4)


@each_estimator
def test_the_tags_say_what_is_taken(kind):
    tags, y = get_tags(kind()).input_tags, wave(20)[1]
    tables = {
        "string": [["a"], ["b"]] * 10,
        "categorical": pd.DataFrame({"a": ["a", "b"] * 10}, dtype="category"),
        "allow_nan": [[np.nan], [1.0]] * 10,
        "dict": [{"a": 0}, {"a": 1}] * 10,
    }
    for name, X in tables.items():
        with nullcontext() if getattr(tags, name) else pytest.raises(ValueError, match="numbers"):
            kind().fit(X, y)
