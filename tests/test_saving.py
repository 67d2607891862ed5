"""Saved models outlive their process, and upgrades of kertile and of scikit-learn."""

import copy
import gc
import io
import pickle

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

from kertile import _saving
from samples import each_estimator, hills, run_python
from saved_models import FOLDER, RECIPES, answers, fitted


@pytest.fixture(scope="module")
def models():
    return list(map(fitted, RECIPES))


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.partition(".")[0] in {"kertile", "numpy", "builtins"}, (module, name)
        assert not module.startswith(("numpy.random", "kertile._core")), (module, name)
        return super().find_class(module, name)


def test_a_new_process_gives_identical_answers(models, tmp_path):
    path = tmp_path / "models.pickle"
    path.write_bytes(pickle.dumps([(model, X, answers(model, X)) for model, X in models]))
    script = """
        import pickle
        from numpy.testing import assert_equal
        from saved_models import answers

        for model, X, expected in pickle.load(open(sys.argv[1], "rb")):
            assert_equal(answers(model, X), expected)
            print(type(model).__name__)
    """
    assert len(run_python(script, path).split()) == len(models)


def test_a_deep_copy_outlives_its_original():
    copies = [
        (copy.deepcopy(model), X, answers(model, X)) for model, X in map(fitted, ["frame", "svr"])
    ]
    gc.collect()
    for model, X, expected in copies:
        assert_equal(answers(model, X), expected)


def test_a_model_works_from_read_only_mapped_memory(models, tmp_path):
    joblib.dump([model for model, _ in models], tmp_path / "models")
    for loaded, (model, X) in zip(joblib.load(tmp_path / "models", "r"), models, strict=True):
        assert_equal(answers(loaded, X), answers(model, X))


def test_state_holds_only_our_classes_arrays_and_built_in_types():
    for model, _ in map(fitted, ["frame", "svr", "cells", "tail_risk_frame"]):
        assert type(PlainUnpickler(io.BytesIO(pickle.dumps(model))).load()) is type(model)


@each_estimator
def test_a_frame_leaves_nothing_of_its_library_in_the_state(kind):
    X, y, weights = hills(50)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = kind().fit(frame, pd.Series(y), pd.Series(weights), pd.Series(range(50)))
    loaded = PlainUnpickler(io.BytesIO(pickle.dumps(model))).load()
    assert_equal(loaded.predict(frame), model.predict(frame))


def test_a_newer_format_says_to_upgrade(models, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_saving, "FORMAT", _saving.FORMAT + 1)
        saved = [pickle.dumps(model) for model, _ in models]
    for blob in saved:
        with pytest.raises(ValueError, match="Upgrade kertile"):
            pickle.loads(blob)


def test_a_newer_format_says_so_even_if_it_has_classes_that_we_lack(models, monkeypatch):
    model = copy.copy(models[0][0])
    with monkeypatch.context() as patch:
        future = type("Future", (), {"__module__": _saving.__name__})
        patch.setattr(_saving, "Future", future, raising=False)
        patch.setattr(_saving, "FORMAT", _saving.FORMAT + 1)
        model.part_ = future()
        blob = pickle.dumps(model)
    with pytest.raises(ValueError, match="Upgrade kertile"):
        pickle.loads(blob)


@pytest.mark.parametrize("number", range(1, _saving.FORMAT + 1))
def test_models_of_every_format_give_their_old_answers(number):
    paths = sorted((FOLDER / f"format_{number}").glob("*.pickle"))
    assert len(paths) >= 5
    for path in paths:
        model, X, expected = pickle.loads(path.read_bytes())
        found = answers(model, X)
        for name in expected:
            assert_allclose(found[name], expected[name], atol=1e-6, err_msg=f"{path.name} {name}")
