"""Measure what cells cost against one exact centre, on all of a set's training rows.

    python bench/cells.py --data FOLDER --sets parkinsons kin8nm

The exact centre's time grows with the cube of the rows. This replaces a private setting of kertile.
"""

from unittest.mock import patch

import data
from accuracy import our_loss, print_header, print_row

from kertile._model.settings import EFFORTS


def main() -> None:
    options = data.parse_sets(__doc__)
    print_header("set", "rows", *(f"{loss} loss over the exact centre's" for loss in data.LOSSES))
    for split in data.load_suite(options.data, "full", options.sets):
        rows = len(split.y_train)
        by_cells = [our_loss(split, loss, threads=2) for loss in data.LOSSES]
        with patch.dict(EFFORTS, normal=EFFORTS["normal"]._replace(exact_rows=rows)):
            exact = [our_loss(split, loss, threads=2) for loss in data.LOSSES]
        ratios = (
            cells / whole if whole else f"{cells:.2g} over 0"
            for cells, whole in zip(by_cells, exact, strict=True)
        )
        print_row(split.name, rows, *ratios)


if __name__ == "__main__":
    main()
