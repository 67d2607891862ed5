"""Where every pickled model starts to load. Pickles name this module, so it cannot move."""

from typing import TypeVar

from kertile._io import format_1
from kertile._io.record import check_format

_Estimator = TypeVar("_Estimator")

format_1.lend_estimator_names()  # A pickle looks its class up before it calls `restore`.


def restore(number: int, kind: type[_Estimator]) -> _Estimator:
    """Return an empty estimator. This runs before anything of its state is read."""
    check_format(number)
    if number == 1:
        format_1.lend_part_names()
    return object.__new__(kind)
