"""Forecast the sets of the forward suite with a plain QuantileRegressor, as Markdown tables.

    python bench/forward.py --data FOLDER [--peers FILE] [--sets births wind]
    python bench/forward.py --data FOLDER --table statsforecast

Each set trains up to 70, 80 and 90% of its distinct times and tests on the next 10%, and the three
tests are pooled. The tables are:

peers          our loss over the best of LightGBM, a quantile forest and a trend with boosting
statsforecast  AutoETS or MSTL beside us, on the sets without other inputs
within         a random fifth of the rows from inside the period, against the time as a plain input
update         partial_fit of each of the last 30 times, or days if times are finer, against refits
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import data
import forward_peers
import numpy as np
import pandas as pd
import peers
from accuracy import NOMINAL_COVERAGE, print_header, print_row
from data import LEVELS, Array, Split
from peer_losses import PeerLosses

from kertile import QuantileRegressor

UPDATES = 30
Sets = dict[str, pd.DataFrame]


def read_series(folder: Path, name: str) -> pd.DataFrame:
    frame = data.read_frame(folder, name)
    return frame.assign(time=pd.to_datetime(frame.time)).sort_values("time", kind="stable")


def split_of(name: str, train: pd.DataFrame, test: pd.DataFrame) -> Split:
    X_train, X_test = (part.iloc[:, :-1] for part in (train, test))
    y_train, y_test = (part.iloc[:, -1].to_numpy(dtype=np.float64) for part in (train, test))
    return Split(name, X_train, y_train, X_test, y_test)


def forward_splits(name: str, frame: pd.DataFrame) -> list[Split]:
    distinct, ranks = np.unique(frame.time, return_inverse=True)
    tenths = np.searchsorted(np.arange(7, 10) * len(distinct) // 10, ranks, side="right")
    return [split_of(name, frame[tenths < at], frame[tenths == at]) for at in (1, 2, 3)]


def scores(splits: list[Split], predictions: list[Array]) -> tuple[float, float]:
    """Return the loss and the coverage of the pooled tests."""
    y, pooled = np.concatenate([split.y_test for split in splits]), np.vstack(predictions)
    return data.mean_loss(y, pooled, "quantile"), data.fair_coverage(y, pooled, NOMINAL_COVERAGE)


def ours(splits: list[Split], threads: int) -> tuple[float, float, float]:
    """Return the loss, the coverage and the mean time of a fit."""
    runs = [peers.timed(QuantileRegressor(LEVELS, n_jobs=threads).fit, split) for split in splits]
    seconds = float(np.mean([run.fit_seconds for run in runs]))
    return *scores(splits, [run.predictions for run in runs]), seconds


class ForwardLosses(PeerLosses):
    """The peers' losses, each over all of a set's splits."""

    def best(self, splits: list[Split]) -> float:
        self.splits = splits
        return min(self.get(splits[0], "quantile", method) for method in forward_peers.METHODS)

    def _measure(self, split: Split, loss: str, method: str) -> tuple[str, str, str]:
        start, forecast = time.perf_counter(), forward_peers.METHODS[method]
        found, covered = scores(self.splits, [forecast(each, self.threads) for each in self.splits])
        return f"{found:.6g}", f"{covered:.4f}", f"{time.perf_counter() - start:.2f}"


def print_summary(ratios: dict[str, float], coverages: list[float]) -> None:
    print(
        f"\ngeometric mean {data.geometric_mean(ratios.values()):.3f}, "
        f"worst {max(ratios.values()):.3f} ({max(ratios, key=ratios.__getitem__)}); "
        f"mean coverage {np.mean(coverages):.3f}, least {min(coverages):.3f}"
    )


def against_peers(sets: Sets, options: argparse.Namespace) -> None:
    known = ForwardLosses(options.peers, "forward", 0, options.threads)
    print_header("set", "rows", "loss", "ratio", "coverage", "fit, s")
    ratios, coverages = {}, []
    for name, frame in sets.items():
        splits = forward_splits(name, frame)
        loss, covered, seconds = ours(splits, options.threads)
        ratios[name] = loss / known.best(splits)
        coverages.append(covered)
        print_row(name, len(frame), f"{loss:.6g}", ratios[name], covered, seconds)
    print_summary(ratios, coverages)


def against_statsforecast(sets: Sets, options: argparse.Namespace) -> None:
    print_header("set", "loss", "StatsForecast's", "ratio", "coverage", "StatsForecast's")
    for name, frame in sets.items():
        if frame.shape[1] == 2 and frame.time.is_unique:
            splits = forward_splits(name, frame)
            loss, covered, _ = ours(splits, options.threads)
            theirs = scores(splits, [forward_peers.statsforecast(split) for split in splits])
            print_row(name, f"{loss:.6g}", f"{theirs[0]:.6g}", loss / theirs[0], covered, theirs[1])


def within_the_period(sets: Sets, options: argparse.Namespace) -> None:
    print_header("set", "loss", "ratio to time=None", "coverage", "fit, s", "with time=None")
    ratios, coverages = {}, []
    plain = QuantileRegressor(LEVELS, time=None, n_jobs=options.threads)
    for name, frame in sets.items():
        is_test = np.random.default_rng(0).permutation(len(frame)) < len(frame) // 5
        split = split_of(name, frame[~is_test], frame[is_test])
        loss, covered, seconds = ours([split], options.threads)
        run = peers.timed(plain.fit, split)
        ratios[name] = loss / scores([split], [run.predictions])[0]
        coverages.append(covered)
        print_row(name, f"{loss:.6g}", ratios[name], covered, seconds, run.fit_seconds)
    print_summary(ratios, coverages)


def updates_against_refits(sets: Sets, options: argparse.Namespace) -> None:
    """Both models end with the same rows, and forecast the last tenth of the times."""
    print_header("set", "update, ms", "refit, s", "times quicker", "loss over refit's", "coverage")
    ratios, coverages = {}, []
    for name, frame in sets.items():
        split = forward_splits(name, frame)[-1]
        X, y = split.X_train, split.y_train
        starts = np.unique(X.time.dt.floor("D"), return_index=True)[1][-UPDATES:]
        model = QuantileRegressor(LEVELS, n_jobs=options.threads)
        refit = peers.timed(model.fit, split)
        model.fit(X[: starts[0]], y[: starts[0]])
        seconds = []
        for day in map(slice, starts, [*starts[1:], len(y)]):
            batch = replace(split, X_train=X[day], y_train=y[day], X_test=X[:1])
            seconds.append(peers.timed(model.partial_fit, batch).fit_seconds)
        loss, covered = scores([split], [model.predict(split.X_test)])
        ratios[name] = loss / scores([split], [refit.predictions])[0]
        coverages.append(covered)
        times = f"{1000 * np.mean(seconds):.1f}", refit.fit_seconds
        print_row(
            name, *times, f"{refit.fit_seconds / np.mean(seconds):.0f}", ratios[name], covered
        )
    print_summary(ratios, coverages)


TABLES: dict[str, Callable[[Sets, argparse.Namespace], None]] = {
    "peers": against_peers,
    "statsforecast": against_statsforecast,
    "within": within_the_period,
    "update": updates_against_refits,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="a folder of CSV files")
    parser.add_argument("--table", choices=TABLES, default="peers")
    parser.add_argument("--sets", nargs="+", help="these sets in place of the suite's")
    parser.add_argument("--peers", type=Path, help="a CSV file that keeps the peers' losses")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    names = options.sets or data.set_files(options.data)
    TABLES[options.table]({name: read_series(options.data, name) for name in names}, options)


if __name__ == "__main__":
    main()
