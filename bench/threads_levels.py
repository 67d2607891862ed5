"""Time the default SVRs on one thread and on two, and with 5 levels and with 99.

python bench/threads_levels.py --data FOLDER
"""

from collections.abc import Sequence

import data
import numpy as np
from race import run_defaults

PERCENTILES = list(np.arange(1, 100) / 100)


def seconds(split: data.Split, loss: str, levels: Sequence[float], threads: int) -> float:
    """Return the quicker of two fits, since one that lasts a second is easily disturbed."""
    return min(
        run_defaults("SVR", split, loss, levels, threads=threads).fit_seconds for _ in range(2)
    )


def main() -> None:
    options = data.parse_sets(__doc__)
    print(data.machine())
    for loss in data.LOSSES:
        speedups, slowdowns = [], []
        for split in data.load_suite(options.data, "race", options.sets):
            one, two, many = (
                seconds(split, loss, levels, threads)
                for levels, threads in ((data.LEVELS, 1), (data.LEVELS, 2), (PERCENTILES, 2))
            )
            speedups.append(one / two)
            slowdowns.append(many / two)
            print(f"{loss:10}{split.name:14}{one:6.2f} s, {two:6.2f} s, {many:6.2f} s", flush=True)
        print(
            f"{loss}: two threads are {data.geometric_mean(speedups):.2f}x as fast as one; "
            f"99 levels take {data.geometric_mean(slowdowns):.2f}x the time of 5"
        )


if __name__ == "__main__":
    main()
