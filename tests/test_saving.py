"""Saved models outlive their process, and upgrades of kertile and of scikit-learn."""

import copy
import gc
import io
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit

import kertile
from kertile import ExpectileSVR, QuantileRegressor
from kertile._estimators import saved
from kertile._io.record import FORMAT
from samples import GRID, each_estimator, hills, run_python, wave
from saved_models import FOLDER, RECIPES, answers, fitted

OLD_PICKLES = sorted(FOLDER.glob("format_*/*.pickle"))


@pytest.fixture(scope="module")
def models():
    return list(map(fitted, RECIPES))


def names_in(model):
    """Return the modules of the classes and functions that a pickle of the model names."""
    found = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            found.add("numpy" if module.startswith(("numpy._core", "numpy.random")) else module)
            return super().find_class(module, name)

    Spy(io.BytesIO(pickle.dumps(model))).load()
    return found - {"numpy", "builtins"}


def through_file(model, folder):
    model.save(folder / "model.zip")
    return kertile.load(folder / "model.zip")


def public_attributes(model):
    names = [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]
    return {name: getattr(model, name) for name in names if name != "estimator_"}


def test_a_new_process_gives_identical_answers_with_pickle_disabled(models, tmp_path):
    for number, (model, _) in enumerate(models):
        model.save(tmp_path / f"{number}.zip")
    cases = [(model, X, answers(model, X)) for model, X in models]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    script = """
        import pickle, kertile
        from numpy.testing import assert_equal
        from saved_models import answers

        cases = pickle.load(open(sys.argv[1] + "/cases", "rb"))
        pickle.load = pickle.loads = pickle.Unpickler = None
        sys.addaudithook(lambda event, _: event == "pickle.find_class" and sys.exit(event))
        for number, (unpickled, X, expected) in enumerate(cases):
            assert_equal(answers(kertile.load(f"{sys.argv[1]}/{number}.zip"), X), expected)
            assert_equal(answers(unpickled, X), expected)
            print(number)
    """
    assert len(run_python(script, tmp_path).split()) == len(models)


def test_a_loaded_model_has_every_attribute(models, tmp_path):
    for model, _ in models:
        loaded = through_file(model, tmp_path)
        assert type(loaded) is type(model)
        assert vars(loaded).keys() == vars(model).keys()
        assert_equal(public_attributes(loaded), public_attributes(model))
        assert repr(loaded).count("=") == repr(model).count("=")


def test_a_deep_copy_outlives_its_original():
    originals = map(fitted, ["frame", "svr"])
    copies = [(copy.deepcopy(model), X, answers(model, X)) for model, X in originals]
    gc.collect()
    for model, X, expected in copies:
        assert_equal(answers(model, X), expected)


def test_a_model_works_from_read_only_mapped_memory(models, tmp_path):
    joblib.dump([model for model, _ in models], tmp_path / "models")
    for loaded, (model, X) in zip(joblib.load(tmp_path / "models", "r"), models, strict=True):
        assert_equal(answers(loaded, X), answers(model, X))


def test_a_pickle_names_no_module_that_could_move(models):
    for model, _ in models:
        if not hasattr(model.cv, "split"):
            assert names_in(model) <= {"kertile", "kertile.risk", "kertile._saving"}


@each_estimator
def test_a_frame_leaves_nothing_of_its_library_in_a_pickle(kind):
    X, y, weights = hills(50)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = kind().fit(frame, pd.Series(y), pd.Series(weights), pd.Series(range(50)))
    assert names_in(model) == {"kertile", "kertile._saving"}


def test_requests_for_metadata_are_kept_as_plain_values(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = QuantileRegressor().set_fit_request(sample_weight="exposure", groups=False)
    assert names_in(model) == {"kertile", "kertile._saving"}
    for loaded in pickle.loads(pickle.dumps(model)), through_file(model, tmp_path):
        requests = loaded.get_metadata_routing().fit.requests
        assert requests == {"sample_weight": "exposure", "groups": False, "censored": True}


@pytest.mark.parametrize(
    "parameters",
    [
        {"expectile": np.array([0.8, 0.2]), "clip": (None, 1), "lam": [1e-3, 1e-2]},
        {"expectile": np.float32(0.25), "clip": np.inf, "cv": np.int64(3)},
        {"random_state": np.random.RandomState(3), "cv": "holdout"},
        {"cv": KFold(3, shuffle=True, random_state=4)},
        {"cv": ShuffleSplit(2, test_size=0.3, random_state=1)},
        {"cv": TimeSeriesSplit(3, gap=2)},
        {"cv": PredefinedSplit(np.arange(60) % 2)},
        {"cv": [(np.arange(40), range(40, 60))]},
    ],
)
def test_a_loaded_model_fits_as_the_saved_one_would(parameters, tmp_path):
    model = ExpectileSVR(**parameters)
    loaded = through_file(model, tmp_path)
    with pytest.raises(NotFittedError):
        loaded.predict(GRID)
    assert_equal(loaded.fit(*wave(60)).predict(GRID), clone(model).fit(*wave(60)).predict(GRID))


class Halves:
    def split(self, X, y, groups):
        yield np.arange(30), np.arange(30, 60)


class Labelled(QuantileRegressor):
    def fit(self, X, y):
        super().fit(X, y).label_ = "mine"
        return self


def test_a_splitter_that_is_code_is_not_silently_replaced(tmp_path):
    model = QuantileRegressor(cv=Halves()).fit(*wave(60))
    loaded = through_file(model, tmp_path)
    assert_equal(loaded.predict(GRID), model.predict(GRID))
    with pytest.raises(ValueError, match="Halves, which is code and was not saved"):
        loaded.fit(*wave(60))
    assert isinstance(pickle.loads(pickle.dumps(model)).cv, Halves)


def test_a_subclass_can_be_pickled_but_not_saved(tmp_path):
    model = Labelled().fit(*wave(60))
    loaded = pickle.loads(pickle.dumps(model))
    assert (type(loaded), loaded.label_) == (Labelled, "mine")
    assert_equal(loaded.predict(GRID), model.predict(GRID))
    with pytest.raises(TypeError, match="Labelled; pickle it"):
        model.save(tmp_path / "model.zip")


def test_a_newer_pickle_says_to_upgrade_even_if_it_has_classes_that_we_lack(monkeypatch):
    model = QuantileRegressor()
    with monkeypatch.context() as patch:
        future = type("Future", (), {"__module__": saved.__name__})
        patch.setattr(saved, "Future", future, raising=False)
        patch.setattr(saved, "FORMAT", FORMAT + 1)
        model.part_ = future()
        blob = pickle.dumps(model)
    with pytest.raises(ValueError, match="Upgrade kertile"):
        pickle.loads(blob)


@pytest.mark.parametrize("path", OLD_PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_models_of_older_formats_give_their_old_answers(path, tmp_path):
    model, X, expected = pickle.loads(path.read_bytes())
    for loaded in model, through_file(model, tmp_path):
        found = answers(loaded, X)
        for name in expected:
            assert_allclose(found[name], expected[name], rtol=1e-9, atol=1e-9, err_msg=name)
    assert not any(name.startswith("kertile._") for name in names_in(model) - {"kertile._saving"})


def test_an_old_model_of_copied_rows_gives_a_band_at_those_rows():
    model = pickle.loads((FOLDER / "format_1/copies.pickle").read_bytes())[0]
    _, make, rows, _ = RECIPES["copies"]
    widths = np.ptp(model.predict(make(rows, 0)[0]), axis=1)
    assert widths.min() > 0.2  # The noise alone spans 0.77.


def test_the_old_models_reach_every_part():
    models = [pickle.loads(path.read_bytes())[0] for path in OLD_PICKLES]
    stages = [model._model_.stages for model in models if hasattr(model, "_model_")]
    assert None in stages
    for has in (
        lambda part: part.band.levels.shapes,
        lambda part: part.band.blend,
        lambda part: part.centre.landmarks,
        lambda part: part.band.blend and len(part.centre.bounds) > 2,
        lambda part: part.band.scale.features.local,
    ):
        assert {bool(has(part)) for part in stages if part} == {False, True}


def test_an_old_pickle_loads_in_a_process_that_has_imported_nothing():
    script = "import pickle; print(pickle.load(open(sys.argv[1], 'rb'))[0].n_features_in_)"
    assert run_python(script, FOLDER / "format_1/tail_risk_frame.pickle").strip() == "8"


@pytest.mark.parametrize("kind", [kertile.QuantileRegressor, kertile.QuantileSVR])
def test_the_requests_of_every_routed_method_are_kept(kind):
    with sklearn.config_context(enable_metadata_routing=True):
        model = kind().set_fit_request(groups=True)
        if kind is kertile.QuantileRegressor:
            model.set_predict_request(quantiles=True).set_partial_fit_request(sample_weight=True)
        loaded = pickle.loads(pickle.dumps(model))
        assert str(loaded.get_metadata_routing()) == str(model.get_metadata_routing())
