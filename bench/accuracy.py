"""Compare the Regressors' test losses with their peers', as Markdown tables.

    python bench/accuracy.py peers --data FOLDER [--suite full] [--methods catboost] [--peers FILE]
    python bench/accuracy.py generated
    python bench/accuracy.py little --data FOLDER

In `peers` and `generated`, a ratio is our loss over the best of tuned LightGBM and --methods.
`little` compares with the plain SVR on few rows.

The "tables" suite takes raw frames. Unless told otherwise, it measures quantiles only, and adds
CatBoost and the quantile forest; `--methods lightgbm` leaves LightGBM alone.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import data
import numpy as np
import peers
from data import LEVELS, LOSSES, Array, Split
from peer_losses import PeerLosses
from race import run_defaults

NOMINAL_COVERAGE = LEVELS[-1] - LEVELS[0]

# Targets from a signal of deviation about 1.
NOISES: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "noisy": lambda signal, random: random.normal(signal, 3),
    "heavy tails": lambda signal, random: signal + random.standard_t(3, len(signal)),
    "log-normal": lambda signal, random: random.lognormal(signal / 2, 0.7),
    "counts": lambda signal, random: random.poisson(np.exp(signal / 2)).astype(float),
    "many zeros": lambda signal, random: np.maximum(random.normal(signal), 0),
    "ratings": lambda signal, random: np.clip(random.normal(signal + 3).round(), 1, 5),
    "two humps": lambda signal, random: random.normal(
        signal + 4 * (random.random(len(signal)) < 0.3), 0.5
    ),
}


def generated_suite(seed: int, rows: int = 2000) -> Iterable[Split]:
    """Each noise on a signal with a step, an interaction, ties and five useless features."""
    random = np.random.default_rng(seed)
    for name, draw in NOISES.items():
        X = random.normal(size=(rows + data.TEST_ROWS, 10))
        X[:, 3:7] = X[:, 3:7].round()
        signal = np.sin(2 * X[:, 0]) + (X[:, 1] > 0.5) + 0.5 * X[:, 2] * (X[:, 3] > 0) + X[:, 4] / 2
        y = draw(signal, random)
        yield Split(name, X[:rows], y[:rows], X[rows:], y[rows:])


def our_loss(split: Split, loss: str, threads: int, family: str = "Regressor") -> float:
    run = run_defaults(family, split, loss, LEVELS, threads=threads)
    return data.mean_loss(split.y_test, run.predictions, loss)


def print_row(*cells: object) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def against_peers(
    splits: list[Split], loss: str, methods: list[str], known: PeerLosses, threads: int
) -> None:
    banded = loss == "quantile"
    methods = [method for method in methods if banded or method != "quantile_forest"]
    print(f"\n{loss.capitalize()}s, over the best of: {', '.join(methods)}\n")
    print_header("set", "rows", "loss", "ratio", "coverage", "fit, s", "predict, s")
    ratios, misses = [], []
    for split in splits:
        run = run_defaults("Regressor", split, loss, LEVELS, threads=threads)
        ours = data.mean_loss(split.y_test, run.predictions, loss)
        ratios.append(ours / min(known.get(split, loss, method) for method in methods))
        covered = data.fair_coverage(split.y_test, run.predictions, NOMINAL_COVERAGE)
        misses.append(abs(covered - NOMINAL_COVERAGE))
        accuracy = f"{ours:.6g}", ratios[-1], covered if banded else ""
        print_row(split.name, len(split.y_train), *accuracy, run.fit_seconds, run.predict_seconds)
    print(
        f"\nmedian {np.median(ratios):.3f}, geometric mean {data.geometric_mean(ratios):.3f}, "
        f"worst {max(ratios):.3f} ({splits[np.argmax(ratios)].name}), "
        f"{np.sum(np.less(ratios, 1))} of {len(ratios)} won"
    )
    if banded:
        print(f"mean miss of {NOMINAL_COVERAGE:.0%} coverage: {np.mean(misses):.3f}")


def on_little_data(splits: list[Split], losses: Sequence[str], threads: int) -> None:
    print_header("rows", *(f"{loss}s: geometric mean of ratios to the SVR" for loss in losses))
    for rows in 40, 100, 300:
        heads = [split.head(rows) for split in splits]
        ratios = (
            [our_loss(head, loss, threads) / our_loss(head, loss, threads, "SVR") for head in heads]
            for loss in losses
        )
        print_row(rows, *map(data.geometric_mean, ratios))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=("peers", "generated", "little"))
    parser.add_argument("--data", type=Path, help="a folder of CSV files, the target last")
    parser.add_argument("--suite", choices=("medium", "full", "tables"), default="medium")
    parser.add_argument("--sets", nargs="+", help="these sets in place of the suite's")
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=LOSSES)
    parser.add_argument(
        "--methods", nargs="+", choices=peers.METHODS, default=[], help="peers beside LightGBM"
    )
    parser.add_argument("--peers", type=Path, help="a CSV file that keeps the peers' losses")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if options.table == "generated":
        options.suite = "generated"
    elif options.data is None:
        parser.error(f"{options.table} needs --data")
    if options.suite == "tables":
        parser.set_defaults(losses=["quantile"], methods=["catboost", "quantile_forest"])
        options = parser.parse_args()
        if options.table == "little" or any("liquidsvm" in name for name in options.methods):
            parser.error("the SVRs and liquidSVM do not take the raw frames of the tables suite")
        if options.seed:
            parser.error("the tables suite has one split, so it takes no --seed")
    return options


def main() -> None:
    options = parse_arguments()
    if options.table == "generated":
        splits = list(generated_suite(options.seed))
    else:
        splits = data.load_suite(options.data, options.suite, options.sets, options.seed)
    if options.table == "little":
        return on_little_data(splits, options.losses, options.threads)
    known = PeerLosses(options.peers, options.suite, options.seed, options.threads)
    methods = list(dict.fromkeys(["lightgbm", *options.methods]))
    for loss in options.losses:
        against_peers(splits, loss, methods, known, options.threads)


if __name__ == "__main__":
    main()
