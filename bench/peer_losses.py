"""The peers' test losses, fitted when first needed and kept in a CSV file.

Losses carry over between runs, so only kertile need be fitted again after a change.
"""

import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path

import data
import pandas as pd
import peers
from data import Split

KEY = ["suite", "kind", "set", "method"]
COLUMNS = [*KEY, "loss", "coverage", "seconds"]

# Where a suite runs a peer with settings of its own.
VARIANTS: dict[tuple[str, str], Callable[..., peers.Run]] = {
    ("tables", "lightgbm"): partial(peers.run_lightgbm, boosting=peers.LIGHTGBM_ON_TABLES),
    ("full", "liquidsvm"): peers.METHODS["liquidsvm_cells"],
}


class PeerLosses:
    """The losses on one suite. New ones are added to the file, unless it is marked read-only."""

    def __init__(self, path: Path | None, suite: str, seed: int, threads: int) -> None:
        self.path, self.suite, self.threads = path, suite, threads
        self.label = f"{suite}_seed{seed}" if seed else suite  # Another seed is another split.
        self.table = pd.DataFrame(columns=COLUMNS)
        if path and path.exists():
            self.table = pd.read_csv(path, dtype=str)
            if list(self.table) != COLUMNS:
                raise ValueError(f"{path} must have the columns {COLUMNS}; got {list(self.table)}.")
            if not path.stat().st_mode & stat.S_IWUSR:  # Root could write to it all the same.
                self.path = None

    def get(self, split: Split, loss: str, method: str) -> float:
        key = [self.label, loss, split.name, method]
        if not self._rows(key).any():
            self.table.loc[len(self.table)] = [*key, *self._measure(split, loss, method)]
            if self.path:
                self.table.to_csv(self.path, index=False)
        return float(self.table.loss[self._rows(key)].iloc[-1])

    def _rows(self, key: list[str]) -> pd.Series:
        return self.table[KEY].eq(key).all(axis=1)

    def _measure(self, split: Split, loss: str, method: str) -> tuple[str, str, str]:
        fit = VARIANTS.get((self.suite, method), peers.METHODS[method])
        run = fit(split, loss, threads=self.threads)
        coverage = data.band_coverage(split.y_test, run.predictions)
        return (
            f"{data.mean_loss(split.y_test, run.predictions, loss):.6g}",
            f"{coverage:.4f}" if loss == "quantile" else "",
            f"{run.fit_seconds:.2f}",
        )
