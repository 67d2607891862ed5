"""The CRPS of kertile's distributions beside NGBoost's and a quantile forest's, on the medium sets.

    python bench/crps.py --data FOLDER --peers FILE

Every method is judged alike, by twice its mean pinball loss at 100 evenly spaced levels. The peers'
scores are kept in FILE, so a later run fits only kertile. NGBoost holds pandas to an older release,
and so is not in the `bench` extra: `pip install ngboost`.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Self

import data
import numpy as np
import peers
from data import Array, Split
from peer_losses import PeerLosses
from scipy.stats import norm
from sklearn.model_selection import train_test_split

from kertile import QuantileRegressor

GRID = tuple((np.arange(100) + 0.5) / 100)


class StoppedNGBoost:
    """A normal law, or a log-normal one if the targets are positive and it validates better.

    A fifth of the rows choose the law and the rounds, and then all rows are fitted. The rate is
    five times NGBoost's default, so that 400 rounds go as far as 2,000 would.
    """

    def fit(self, X: Array, y: Array) -> Self:
        from ngboost import NGBRegressor

        booster = partial(NGBRegressor, learning_rate=0.05, verbose=False, random_state=0)
        X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=0)
        trials = []
        for self.logged_ in (False, True) if y.min() > 0 else (False,):
            values = np.log(y) if self.logged_ else y
            self.mean_, self.scale_ = values.mean(), values.std()
            self.model_ = booster(n_estimators=400).fit(
                X_fit, self._scaled(y_fit), X_held, self._scaled(y_held), early_stopping_rounds=20
            )
            self.rounds_ = self.model_.best_val_loss_itr + 1
            trials.append((crps(y_held, self.predict(X_held)), dict(vars(self))))
        vars(self).update(min(trials, key=lambda trial: trial[0])[1])
        self.model_ = booster(n_estimators=self.rounds_).fit(X, self._scaled(y))
        return self

    def _scaled(self, y: Array) -> Array:
        return ((np.log(y) if self.logged_ else y) - self.mean_) / self.scale_

    def predict(self, X: Array) -> Array:
        law = self.model_.pred_dist(X, max_iter=self.rounds_).params
        scaled = law["loc"][:, None] + law["scale"][:, None] * norm.ppf(GRID)
        values = self.mean_ + self.scale_ * scaled
        return np.exp(values) if self.logged_ else values


def crps(y: Array, quantiles: Array) -> float:
    return 2 * data.mean_loss(y, quantiles, "quantile", GRID)


class PeerScores(PeerLosses):
    def _measure(self, split: Split, loss: str, method: str) -> tuple[str, str, str]:
        if method == "ngboost":
            run = peers.timed(StoppedNGBoost().fit, split)
        else:
            run = peers.run_quantile_forest(split, "quantile", GRID, threads=self.threads)
        return f"{crps(split.y_test, run.predictions):.6g}", "", f"{run.fit_seconds:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="a folder of CSV files")
    parser.add_argument("--sets", nargs="+", help="these sets in place of the suite's")
    parser.add_argument("--peers", type=Path, help="a CSV file that keeps the peers' scores")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    kept, ratios = PeerScores(options.peers, "medium", 0, options.threads), []
    print("| set | kertile | NGBoost | forest | over NGBoost | over forest |\n" + "|---" * 6 + "|")
    for split in data.load_suite(options.data, names=options.sets):
        others = np.array(
            [kept.get(split, "crps", name) for name in ("ngboost", "quantile_forest")]
        )
        model = QuantileRegressor(n_jobs=options.threads).fit(split.X_train, split.y_train)
        own = crps(split.y_test, model.predict_distribution(split.X_test).quantile(GRID))
        ratios.append(own / others)
        cells = [*(f"{score:.4g}" for score in (own, *others)), *(f"{r:.3f}" for r in ratios[-1])]
        print(f"| {split.name} | {' | '.join(cells)} |", flush=True)
    # Not a geometric mean: a discrete target that is met exactly has a score of 0.
    medians = " | ".join(f"{median:.3f}" for median in np.median(ratios, axis=0))
    print(f"| median | | | | {medians} |")
    print(f"\nBelow both on {np.sum(np.max(ratios, axis=1) < 1)} of {len(ratios)} sets.")


if __name__ == "__main__":
    main()
