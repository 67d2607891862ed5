"""Time kertile beside its peers in one run, and compare their test losses.

    python bench/race.py --data FOLDER
    python bench/race.py --generated 200x8 6000x8 3000x1 3000x100 --methods liquidsvm svr

`svr_grid` solves every point of liquidSVM's default grid to liquidSVM's duality gap; `torchkm` and
`grid_search` use that grid too. Every other method is called as a new user would call it.
"""

import argparse
import json
import multiprocessing
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import data
import pandas as pd
import peers
from data import Split
from grid_peers import run_grid_search, run_torchkm
from peers import Run

import kertile


def _estimator(family: str, loss: str, levels: Sequence[float], **settings: Any) -> Any:
    return getattr(kertile, loss.capitalize() + family)(list(levels), **settings)


def run_defaults(
    family: str, split: Split, loss: str, levels: Sequence[float], *, threads: int
) -> Run:
    """Fit kertile's "SVR" or "Regressor" at its defaults."""
    return peers.timed(_estimator(family, loss, levels, n_jobs=threads).fit, split)


def run_same_grid(split: Split, loss: str, levels: Sequence[float], *, threads: int) -> Run:
    """Fit kertile's SVR to liquidSVM's scaling, grid and stopping rule."""
    lams, widths = peers.liquidsvm_grid(*split.X_train.shape)
    same_work = {"lam": lams, "width": widths, "standardize": False, "tol": 0, "atol": 1e-3}
    model = _estimator("SVR", loss, levels, n_jobs=threads, **same_work)
    return peers.timed_on_unit_box(model.fit, split)


OURS: dict[str, Callable[..., Run]] = {
    "svr_grid": run_same_grid,
    "svr": partial(run_defaults, "SVR"),
    "regressor": partial(run_defaults, "Regressor"),
}
METHODS = OURS | peers.METHODS | {"torchkm": run_torchkm, "grid_search": run_grid_search}


def measure(
    method: str, split: Split, loss: str, levels: Sequence[float], threads: int
) -> dict[str, Any] | None:
    """Run one method and print its line. Return its record, or None if it ran out of time."""
    label = f"{split.name:20} {loss:10} {method:19}"
    try:
        run = METHODS[method](split, loss, levels, threads=threads)
    except multiprocessing.TimeoutError:
        print(label, "did not finish, and is left out of the ratios", flush=True)
        return None
    test_loss = data.mean_loss(split.y_test, run.predictions, loss, levels)
    print(
        f"{label} fit {run.fit_seconds:8.3f} s   predict {1000 * run.predict_seconds:8.2f} ms"
        f"   test loss {test_loss:.6g}",
        flush=True,
    )
    return {
        "set": split.name,
        "rows": len(split.y_train),
        "loss": loss,
        "method": method,
        "fit_seconds": run.fit_seconds,
        "predict_seconds": run.predict_seconds,
        "test_loss": test_loss,
    }


def ratios(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Compare each of our methods with each peer, on the sets that both finished."""
    table = pd.DataFrame(runs).drop_duplicates(["set", "rows", "loss", "method"], keep="last")
    ours = table[table["method"].isin(OURS)]
    pairs = ours.merge(
        table.drop(ours.index), on=["set", "rows", "loss"], suffixes=("", "_peer")
    ).groupby(["loss", "method", "method_peer"])
    return [
        {
            **dict(zip(("loss", "method", "peer"), key, strict=True)),
            "sets": len(pair),
            "fit_speedup": data.geometric_mean(pair.fit_seconds_peer / pair.fit_seconds),
            "least_fit_speedup": float((pair.fit_seconds_peer / pair.fit_seconds).min()),
            "predict_speedup": data.geometric_mean(
                pair.predict_seconds_peer / pair.predict_seconds
            ),
            "loss_ratio": data.geometric_mean(pair.test_loss / pair.test_loss_peer),
        }
        for key, pair in pairs
    ]


def shape(text: str) -> tuple[int, int]:
    """Read "3000x8" as rows and features."""
    rows, features = text.split("x")
    return int(rows), int(features)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="a folder of CSV files, the target last")
    source.add_argument("--generated", type=shape, nargs="+", metavar="ROWSxFEATURES")
    parser.add_argument("--suite", choices=("race", "medium", "full"), default="race")
    parser.add_argument("--sets", nargs="+", help="these sets in place of the suite's")
    parser.add_argument("--rows", type=int, help="train on at most this many rows of each set")
    parser.add_argument("--losses", nargs="+", choices=data.LOSSES, default=data.LOSSES)
    parser.add_argument("--levels", nargs="+", type=float, default=data.LEVELS)
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=("liquidsvm", "svr_grid", "svr")
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument(
        "--earlier",
        type=Path,
        help="also compare with the runs in this JSON file, made with the same levels and seed",
    )
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    if options.generated:
        splits = [data.generated_split(n, d, options.seed) for n, d in options.generated]
    else:
        splits = data.load_suite(options.data, options.suite, options.sets, options.seed)
    splits = [split.head(options.rows) for split in splits]
    earlier = json.loads(options.earlier.read_text())["runs"] if options.earlier else []
    report = {"machine": data.machine(), "threads": options.threads, "levels": options.levels}
    print(report)

    runs = [
        record
        for loss, split, method in product(options.losses, splits, options.methods)
        if (record := measure(method, split, loss, sorted(options.levels), options.threads))
    ]
    summary = ratios(earlier + runs) if runs else []
    if summary:
        print("\nGeometric means; a loss ratio below 1 favours kertile.")
        print(pd.DataFrame(summary).to_string(index=False, float_format="{:.3f}".format))
    if options.json:
        options.json.write_text(json.dumps({**report, "runs": runs, "ratios": summary}, indent=1))


if __name__ == "__main__":
    main()
