"""Run the code of the guides as it stands in the docs, and check what it finds."""

import inspect
import pkgutil
import re
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import kertile
from kertile import metrics, plot, risk

DOCS = Path(__file__).parents[1] / "docs"


def run(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        exec(compile(block, page, "exec"), names)
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")
    return SimpleNamespace(**names)


def test_readme():
    page = run("../README.md")
    assert np.array_equal(page.band, page.quantiles[:, [0, 2]])
    assert 0.8 < metrics.interval_coverage(page.y_test, page.band) < 0.99


def test_intervals():
    guide = run("guides/intervals.md")
    assert 0.8 < guide.coverage < 0.99
    assert np.all(np.diff(guide.half) < np.diff(guide.intervals))
    assert 0.8 < guide.mapie_coverage < 0.99
    assert np.all((guide.losses > 5) & (guide.losses < 15))


def test_forecasting():
    guide = run("guides/forecasting.md")
    widths = np.log(guide.forecast[:, -1] / guide.forecast[:, 0]).reshape(3, -1)
    assert np.all(widths[:, -7:].mean(axis=1) > 1.3 * widths[:, :7].mean(axis=1))
    assert metrics.interval_coverage(guide.y[~guide.past], guide.forecast[:, [0, -1]]) > 0.75


def test_growth():
    guide = run("guides/growth.md")
    assert guide.table.loc[2, 0.5] == pytest.approx(32.5, rel=0.03)
    assert guide.z_score[0] == pytest.approx(np.log(37.5 / 32.5) / 0.14, abs=0.25)
    assert 3.5 < guide.z_score[1] < np.inf and np.isnan(guide.z_score[2])


def test_claims():
    guide = run("guides/claims.md")
    assert np.abs(guide.chance - (1 - np.exp(-guide.rate[3000:]))).mean() < 0.04
    truth = (1 - np.exp(-guide.rate)) * 0.08 * guide.policies.value * np.exp(0.5)
    assert guide.premium.mean() == pytest.approx(truth.mean(), rel=0.15)
    assert np.corrcoef(guide.premium, truth[3000:])[0, 1] > 0.7
    assert np.all(guide.tail_value_at_risk > guide.value_at_risk)
    assert guide.balance == pytest.approx(1, abs=0.01)
    assert guide.total.mean() == pytest.approx(guide.law.mean().sum(), rel=0.02)
    assert 0.005 < guide.exceeded < 0.016


def test_explaining():
    guide = run("guides/explaining.md")
    assert guide.rises.min() > -1e-9 and guide.rises.mean() > 5
    assert np.array_equal(guide.reasons.values[:, 3] > 0, guide.X.region[:30] == "city")


def test_survival(monkeypatch):
    monkeypatch.chdir(DOCS / "guides")
    guide = run("guides/survival.md")
    assert guide.five_years.mean() == pytest.approx(0.70, abs=0.04)  # Kaplan and Meier's.
    assert np.corrcoef(guide.five_years, guide.X_test.bilirubin)[0, 1] < -0.4
    assert 0.3 < guide.is_known.mean() < 0.95 and guide.median.max() < guide.days.max()
    assert guide.saved > 0.03 and np.all(guide.losses > 0)


def test_the_distribution():
    page = run("distribution.md")
    assert np.array_equal(page.far, page.law.quantile([0.001, 0.999]))
    assert np.mean(page.law.mean() / np.exp(page.X[1000:, 0] + 0.125)) == pytest.approx(1, abs=0.05)


def test_risk():
    guide = run("guides/risk.md")
    assert np.all(guide.shortfall < guide.value_at_risk)
    assert guide.rate.pvalue > 0.01
    assert guide.clustering.pvalue > 0.01


def test_the_translation_of_scikit_learn_parameters():
    assert run("translation.md").difference < 0.02


def test_the_reference_has_every_public_module():
    found = (module.name for module in pkgutil.iter_modules(kertile.__path__))
    public = {f"kertile.{name}" for name in found if not name.startswith("_") and name != "demo"}
    documented = re.findall(r"automodule:: (\S+)", (DOCS / "api.md").read_text("utf-8"))
    assert set(documented) == {"kertile", *public}


@pytest.mark.parametrize("module", [kertile, metrics, plot, risk])
def test_every_public_name_and_estimator_parameter_has_a_docstring(module):
    """The reference leaves out, without a warning, whatever has none."""
    for name in module.__all__:
        member = getattr(module, name)
        assert member.__doc__, name
        if hasattr(member, "get_params"):
            headings = re.findall(r"^(\w[\w, ]*?)(?: :|$)", inspect.getdoc(member), re.MULTILINE)
            assert set(member().get_params()) <= set(", ".join(headings).split(", ")), name
