"""Measure what each stage of QuantileRegressor is worth, by leaving out one at a time.

    python bench/ablations.py --data FOLDER [--sets airfoil concrete] [--tables]

`--tables` reads the tables suite, whose categories the random effects need. Losses and times are
relative to the whole model's, on one thread. This replaces private names of kertile, so it must
change when they do.
"""

import argparse
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import data
import numpy as np
from accuracy import our_loss, print_header, print_row

from kertile._model.effects import Evidence
from kertile._model.kernel.parameters import Structure
from kertile._model.kernel.start import guess_structure
from kertile._model.scale import Features
from kertile._model.settings import Prior


def without_linear_term(*given: Any) -> Structure:
    structure = guess_structure(*given)
    return replace(structure, slopes=1e-20 * structure.slopes)  # Their logarithm must be finite.


def without_fine_term(*given: Any) -> Structure:
    structure = guess_structure(*given)
    return replace(structure, curved=structure.curved[:2])


def no_features(features: Features, _: object, centre: data.Array) -> data.Array:
    return np.zeros((len(centre), len(features.inputs) + 1))


# What to replace, and with what, to leave a stage out.
STAGES: dict[str, tuple[str, Any]] = {
    "learned metric": ("kernel.objective.Objective.__call__", lambda _, at: (0.0, 0 * at)),
    "fine term": ("kernel.search.guess_structure", without_fine_term),
    "bends": ("settings.BEND_PRIOR", Prior(1, 1e-9, 1e-9)),
    "envelopes": ("settings.TILT_PRIOR", Prior(1, 1e-9, 1e-9)),
    "outlier weights": ("settings.PILOT_DEGREES", 1e9),
    "linear term": ("kernel.search.guess_structure", without_linear_term),
    "random effects": ("effects._weigh", lambda codes, _, each: Evidence(codes, each, 0 * each, 0)),
    "variance": ("scale.Uncertainty.predict", lambda _, rows: 0 * rows.effect_variance),
    "spread": ("scale.Features.for_spread", no_features),
    "SVR": ("levels.fit_shapes", lambda *_: None),
    "blend": ("band.fit_blend", lambda *_: None),
    "snapping": ("whole.find_atoms", lambda _: np.empty(0)),
    "piles": ("whole.find_piles", lambda *_: np.empty(0)),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="a folder of CSV files")
    parser.add_argument("--sets", nargs="+", help="these sets in place of the suite's")
    parser.add_argument("--tables", action="store_true", help="the sets have text columns")
    options = parser.parse_args()
    splits = data.load_suite(options.data, "tables" if options.tables else "medium", options.sets)
    print_header("left out", "pinball loss: geometric mean", "worst", "on", "processor time")
    whole = None
    for name in "nothing", *STAGES:
        target, stand_in = STAGES.get(name, ("", None))
        with patch(f"kertile._model.{target}", stand_in) if target else nullcontext():
            start = time.process_time()
            found = [our_loss(split, "quantile", threads=1) for split in splits]
            found.append(time.process_time() - start)
        whole = whole or found
        *ratios, seconds = np.divide(found, whole)
        worst = splits[np.argmax(ratios)].name
        print_row(name, data.geometric_mean(ratios), max(ratios), worst, f"{seconds:.2f}")


if __name__ == "__main__":
    main()
