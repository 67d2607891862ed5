"""Compare the Regressors' test losses with their peers', as Markdown tables.

    python bench/accuracy.py peers --data FOLDER [--suite full] [--peers FILE]
    python bench/accuracy.py generated
    python bench/accuracy.py little --data FOLDER

`peers` and `generated` fit tuned LightGBM, unless --peers names a CSV file of losses measured
before on the same splits, with the columns suite, kind, set, method and loss. `little` compares
with the plain SVR on few rows.
"""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import data
import numpy as np
import pandas as pd
import peers
from data import LEVELS, LOSSES, Array, Split

import kertile

PEERS = ("liquidsvm", "lightgbm", "lightgbm_default", "catboost", "quantile_forest")
INTEGER_TARGETS = ("abalone", "wine_red", "wine_white")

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


def predict(split: Split, loss: str, threads: int, family: str = "Regressor") -> Array:
    model = getattr(kertile, loss.capitalize() + family)(list(LEVELS), n_jobs=threads)
    return model.fit(split.X_train, split.y_train).predict(split.X_test)


def our_loss(split: Split, loss: str, threads: int, family: str = "Regressor") -> float:
    return data.mean_loss(split.y_test, predict(split, loss, threads, family), loss)


def print_row(*cells: object) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def best_peer(split: Split, loss: str, options: argparse.Namespace) -> float:
    if options.peers is None:
        run = peers.run_lightgbm(split, loss, threads=options.threads)
        return data.mean_loss(split.y_test, run.predictions, loss)
    table = pd.read_csv(options.peers)
    same = (table.suite == options.suite) & (table.kind == loss) & (table.set == split.name)
    return table.loss[same & table.method.isin(PEERS)].min()


def against_peers(splits: Iterable[Split], options: argparse.Namespace) -> None:
    print_header("set", "rows", "pinball loss", "ratio", "coverage", "expectile loss", "ratio")
    ratios, misses = [], []
    for split in splits:
        predictions = [predict(split, loss, options.threads) for loss in LOSSES]
        ours = [
            data.mean_loss(split.y_test, *pair) for pair in zip(predictions, LOSSES, strict=True)
        ]
        ratio = np.divide(ours, [best_peer(split, loss, options) for loss in LOSSES])
        covered = data.band_coverage(split.y_test, predictions[0])
        texts = [f"{value:.4g}" for value in ours]
        print_row(split.name, len(split.y_train), texts[0], ratio[0], covered, texts[1], ratio[1])
        ratios.append(ratio)
        misses += [] if split.name in INTEGER_TARGETS else [abs(covered - 0.9)]
    for loss, column in zip(LOSSES, np.transpose(ratios), strict=True):
        print(
            f"{loss}: median {np.median(column):.3f}, geometric mean "
            f"{data.geometric_mean(column):.3f}, worst {column.max():.3f}, "
            f"{np.sum(column < 1)} of {len(column)} won"
        )
    print(f"mean miss of 90% coverage, without {INTEGER_TARGETS}: {np.mean(misses):.3f}")


def on_little_data(splits: list[Split], threads: int) -> None:
    print_header("rows", *(f"{loss}s: geometric mean of ratios to the SVR" for loss in LOSSES))
    for rows in 40, 100, 300:
        heads = [split.head(rows) for split in splits]
        ratios = (
            [our_loss(head, loss, threads) / our_loss(head, loss, threads, "SVR") for head in heads]
            for loss in LOSSES
        )
        print_row(rows, *map(data.geometric_mean, ratios))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=("peers", "generated", "little"))
    parser.add_argument("--data", type=Path, help="a folder of CSV files, the target last")
    parser.add_argument("--suite", choices=("medium", "full"), default="medium")
    parser.add_argument("--sets", nargs="+", help="these sets in place of the suite's")
    parser.add_argument("--peers", type=Path, help="a CSV file of the peers' losses")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if options.table == "generated":
        return against_peers(generated_suite(options.seed), options)
    if options.data is None:
        parser.error(f"{options.table} needs --data")
    splits = data.load_suite(options.data, options.suite, options.sets, options.seed)
    if options.table == "peers":
        return against_peers(splits, options)
    return on_little_data(splits, options.threads)


if __name__ == "__main__":
    main()
