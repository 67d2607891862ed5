"""No call into the core, and no damaged model, reads out of bounds."""

import numpy as np
import pytest

from kertile import _core
from samples import GRID, LEVELS, each_estimator, hills, wave

X, Y, WEIGHTS = hills(20)
SPLIT = (np.arange(15), np.arange(15, 20), -np.inf, np.inf)


def fit(lams=(0.1,), widths=(1.0,), **changes):
    arguments = {"points": X, "targets": Y, "weights": WEIGHTS, "loss": "quantile", "levels": [0.5]}
    return _core.Task(**arguments | changes).fit(lams, widths)


def select(splits=(SPLIT,), lams=(0.1,), widths=(1.0,), **changes):
    task = _core.Task(X, Y, WEIGHTS, loss="expectile", levels=[0.5])
    return task.select(splits, lams, widths, **changes)


def expand(**changes):
    arguments = {"queries": X[:4], "points": X, "coefs": Y[None], "kernel": "matern", "width": 1}
    return _core.expand(**arguments | {"threads": 2} | changes)


def sample_levels(**changes):
    sample = {"values": Y[None], "weights": WEIGHTS[None], "loss": "quantile"}
    return _core.sample_levels(**sample | {"levels": [0.5], "windows": [0], "threads": 2} | changes)


PAIRED, LABELS = np.c_[X, X], np.arange(20)
WIDTH = PAIRED.shape[1]
TERMS = [("matern", 0, WIDTH, -1, 1.0, -1), ("linear", 1, 2, WIDTH - 1, 0.5, 0)]
COVARIANCE = {"points": PAIRED, "terms": TERMS}
OBSERVED = {**COVARIANCE, "targets": Y, "noise": WEIGHTS, "bounds": [0, 8, 20], "threads": 2}


def likelihood(**changes):
    return _core.likelihood(**OBSERVED | {"emphasis": WEIGHTS} | changes)


def ridge(**changes):
    return _core.ridge(**OBSERVED | {"folds": LABELS, "probes": X} | changes)


def variances(**changes):
    arguments = {"queries": PAIRED, "neighbours": LABELS[:, None], "noise": WEIGHTS, "threads": 2}
    return _core.variances(**COVARIANCE | arguments | {"scales": np.ones(WIDTH)} | changes)


def covariances(**changes):
    return _core.covariances(**COVARIANCE | {"queries": PAIRED} | changes)


def expand_near(**changes):
    arguments = {"queries": PAIRED, "query_folds": LABELS, "point_folds": LABELS, "coef": Y}
    return _core.expand_near(**COVARIANCE | arguments | {"count": 30, "threads": 2} | changes)


BAD_TERMS = [
    ("cauchy", 0, 1, -1),
    ("", 0, 1, -1),
    ("matern", -1, 1, -1),
    ("matern", 0, -1, -1),
    ("matern", 1, WIDTH, -1),
    ("constant", WIDTH + 1, 0, -1),
    ("linear", 2**62, 2**62, -1),
    ("matern", 0, WIDTH, -2),
    ("matern", 0, WIDTH, WIDTH),
]
BAD_COVARIANCE = {
    "points": [X, Y, PAIRED[:0], PAIRED[:, :0]],
    "terms": [[*before, (*term, 1.0, -1)] for term in BAD_TERMS for before in ([], TERMS[:1])]
    + [[("matern", 0, 1, -1, 1.0, envelope)] for envelope in (-2, WIDTH)],
}
BAD_OBSERVED = {
    **BAD_COVARIANCE,
    "targets": [Y[1:]],
    "noise": [Y[1:], WEIGHTS * np.nan],
    "bounds": [[], [0], [0, 21], [1, 20], [0, 30, 20], [0, 0, 20], [-5, 20], [[0, 20]]],
}
BAD_ARGUMENTS = {
    likelihood: {**BAD_OBSERVED, "emphasis": [WEIGHTS[1:]]},
    ridge: {**BAD_OBSERVED, "folds": [LABELS[1:]], "probes": [X[1:], Y]},
    covariances: {**BAD_COVARIANCE, "queries": [X, Y]},
    variances: {
        **BAD_COVARIANCE,
        "queries": [X, PAIRED[1:]],
        "neighbours": [LABELS, LABELS[1:, None], LABELS[:, None] + 1, LABELS[:, None] + 2**62],
        "noise": [Y[1:]],
        "scales": [np.ones(WIDTH - 1), np.ones((1, WIDTH))],
    },
    expand_near: {
        **BAD_COVARIANCE,
        "queries": [X, PAIRED[1:]],
        "query_folds": [LABELS[1:]],
        "point_folds": [LABELS[1:]],
        "coef": [Y[1:]],
        "count": [-1],
    },
    fit: {
        "points": [X[:19], X[:, 0], X[:, :0], X[None], X * np.nan],
        "targets": [Y[:19], Y[:, None], Y * np.inf],
        "weights": [WEIGHTS[:19], -WEIGHTS, 0 * WEIGHTS, WEIGHTS * np.nan],
        "levels": [[], [0.2, 0.5], [1.0], [np.nan], 0.5],
        "lams": [[], [0], [np.nan], [1, 2]],
        "widths": [[], [-1], [1e200]],
        "loss": ["hinge"],
        "kernel": ["rbf"],
        "solver": ["newton"],
        "tube": [-1, np.nan],
        "tol": [-1, np.nan],
        "atol": [-1, np.nan],
        "cache_bytes": [-1, np.nan],
    },
    select: {
        "splits": [
            [],
            *[[(rows, *SPLIT[1:])] for rows in ([], [20], [-1], [[0]])],
            *[[(SPLIT[0], rows, *SPLIT[2:])] for rows in ([], [20], [-1], [2**62])],
        ],
        "lams": [[-1], [[1]]],
        "widths": [[np.inf]],
    },
    expand: {
        "queries": [X[:, :2], X[0]],
        "points": [X[:19], X[:, :2]],
        "coefs": [Y, Y[None, :19]],
        "width": [0, np.nan],
    },
    sample_levels: {
        "values": [Y, Y[None, :19], Y[None] * np.nan],
        "weights": [0 * WEIGHTS[None]],
        "levels": [[0]],
        "windows": [[]],
    },
}


@pytest.mark.parametrize(
    ("call", "name"), [(call, name) for call in BAD_ARGUMENTS for name in BAD_ARGUMENTS[call]]
)
def test_bad_arguments_raise(call, name):
    call()
    for value in BAD_ARGUMENTS[call][name]:
        with pytest.raises((ValueError, IndexError)):
            call(**{name: value})


def test_labels_are_only_compared_and_never_used_as_places():
    odd = (LABELS - 10) * 2**58
    np.testing.assert_array_equal(ridge(folds=odd)[1], ridge()[1])
    np.testing.assert_array_equal(
        expand_near(query_folds=odd, point_folds=odd)[1], expand_near()[1]
    )


def test_no_queries_and_no_probes_give_empty_answers():
    none = PAIRED[:0]
    assert covariances(queries=none).shape == (0, 20)
    assert variances(queries=none, neighbours=np.empty((0, 3))).shape == (0,)
    assert expand_near(queries=none, query_folds=[])[1].shape == (0, 30)
    assert ridge(probes=X[:, :0])[3].shape == (0,)


def test_empty_sums_are_zero():
    assert expand(queries=X[:0]).shape == (1, 0)
    assert expand(coefs=np.empty((0, 20))).shape == (0, 4)
    assert not expand(points=X[:0], coefs=np.empty((1, 0))).any()


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(ValueError, match="no instruction set"):
        _core.use_instruction_set("avx1024")


def array_slots(value):
    """Yield (dict or list, key) for each array that can be replaced, however deep in a model."""
    holder = getattr(value, "__dict__", value)
    if isinstance(holder, dict | list | tuple):
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            if not isinstance(holder[key], np.ndarray):
                yield from array_slots(holder[key])
            elif holder[key].ndim and not isinstance(holder, tuple):
                yield holder, key


DAMAGES = [
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[:0],
    lambda array: array.T,
    lambda array: array[None],
    lambda array: np.concatenate([array, array]),
    lambda array: array + 10**6 if array.dtype.kind == "i" else array,
]


@each_estimator
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_fitted_arrays_of_the_wrong_shape_raise_or_predict_and_never_crash(kind):
    model = kind(LEVELS).fit(*wave(40))
    expected, errors = model.predict(GRID), 0
    for holder, key in list(array_slots(model)):
        whole = holder[key]
        for damage in DAMAGES:
            holder[key] = damage(whole).copy()
            try:
                model.predict(GRID)
            except (ValueError, IndexError, TypeError, ZeroDivisionError):
                errors += 1
        holder[key] = whole
    assert errors > 10
    np.testing.assert_array_equal(model.predict(GRID), expected)
