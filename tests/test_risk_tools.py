"""The backtests of `kertile.risk`, and its link between expectiles and probabilities."""

import numpy as np
import pytest
from scipy import stats

from kertile import risk

CALM = np.zeros(250, bool)


@pytest.mark.parametrize(
    "call",
    [
        lambda: risk.kupiec_test(CALM, 0.99),
        lambda: risk.christoffersen_test(CALM, 0.99),
        lambda: risk.traffic_light(CALM, 0.99),
        lambda: risk.shortfall_test([0], [[-1, -2]], tail=0.99),
        lambda: risk.joint_loss([0], [[-1, -2]], tail=0.99),
    ],
)
def test_a_confidence_level_in_place_of_a_tail_gets_tail_risks_error(call):
    with pytest.raises(ValueError, match=r"pass tail=0\.01") as expected:
        risk.TailRisk(0.99).fit(np.ones((9, 1)), np.arange(9))
    with pytest.raises(ValueError) as found:
        call()
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(
    ("probability", "law", "level"),
    [
        (0.975, stats.jf_skew_t(3, 4), 0.993583),
        (0.975, stats.f(5, 10), 0.985895),
        (0.025, stats.pearson3(-0.5), 0.005966),
    ],
)
def test_laws_whose_far_quantiles_scipy_cannot_find(probability, law, level):
    assert risk.expectile_level(probability, law) == pytest.approx(level, abs=5e-7)
    assert risk.tail_probability(level, law) == pytest.approx(probability, abs=2e-6)


def test_a_tail_that_barely_has_a_mean():
    edge, mean = 0.01 ** (-1 / 1.1), 11
    above = 0.01 * edge / 0.1
    level = 1 - above / (2 * above + edge - mean)
    assert risk.expectile_level(0.99, stats.pareto(1.1)) == pytest.approx(level, rel=1e-9)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="SciPy is older than 1.15")
def test_scipys_newer_laws():
    law = stats.Normal(mu=3, sigma=2)
    below = stats.norm.pdf(edge := stats.norm.ppf(0.01)) + 0.01 * edge
    assert risk.expectile_level(0.01, law) == pytest.approx(below / (2 * below - edge), rel=1e-9)
    assert stats.norm.cdf(-1.7174) == pytest.approx(risk.tail_probability(0.01, law), abs=1e-5)


def test_a_discrete_law_is_refused():
    laws = [stats.poisson(3), *([stats.Binomial(n=9, p=0.3)] if hasattr(stats, "Binomial") else [])]
    for law in laws:
        with pytest.raises(ValueError, match="must be continuous"):
            risk.expectile_level(0.1, law)


def test_the_traffic_light_is_basels_table():
    lights = [risk.traffic_light(np.arange(250) < count) for count in range(12)]
    assert [light.zone for light in lights] == ["green"] * 5 + ["yellow"] * 5 + ["red"] * 2
    assert [light.add_on for light in lights[4:]] == [0, 0.4, 0.5, 0.65, 0.75, 0.85, 1, 1]
    chances = [lights[count].probability for count in (0, 4, 5, 9, 10)]
    assert chances == pytest.approx([0.0811, 0.8922, 0.9588, 0.9997, 0.9999], abs=5e-5)


def test_the_traffic_light_for_other_periods():
    assert risk.traffic_light(np.arange(1000) < 12) == (
        "green",
        12,
        pytest.approx(0.7925, 1e-4),
        None,
    )
    assert risk.traffic_light([False] * 3).zone == "green"


def _rejections(law, runs, days=1000, scale=1.0, shortfall=None):
    """The share of runs in which true forecasts of `law`, at a changing volatility, fail at 5%."""
    random = np.random.default_rng(0)
    edge, volatility = law.ppf(0.025), random.lognormal(size=days)
    forecasts = np.outer(
        volatility, [edge, edge * shortfall if shortfall else law.expect(ub=edge) / 0.025]
    )
    returns = scale * volatility * law.rvs((runs, days), random_state=random)
    return np.mean([risk.shortfall_test(y, forecasts, tail=0.025).pvalue < 0.05 for y in returns])


@pytest.mark.parametrize(("law", "days"), [(stats.norm(), 250), (stats.t(3), 1000)])
def test_the_shortfall_test_has_its_size(law, days):
    assert 0.025 <= _rejections(law, 600, days) <= 0.075  # Three standard errors.


def test_the_shortfall_test_finds_understated_risk():
    assert _rejections(stats.norm(), 100, scale=1.2) > 0.9
    # The value at risk is right, so counting breaches could not tell that the tail is not normal.
    assert _rejections(stats.t(3), 100, shortfall=2.338 / 1.96) > 0.9


def test_the_shortfall_test_by_eye():
    y, forecasts = np.array([-5, 0, 0, 0]), np.tile([-1, -3], (4, 1))
    result = risk.shortfall_test(y, forecasts, tail=0.25)
    assert result.statistic == 2
    assert risk.shortfall_test(-y, -forecasts, tail=0.25, side="upper") == result
    assert risk.shortfall_test(0 * y, forecasts, tail=0.25) == (0, 1)
    with pytest.raises(ValueError, match="beyond the value at risk for side='upper'"):
        risk.shortfall_test(y, forecasts, tail=0.25, side="upper")
