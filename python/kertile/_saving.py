"""The format of pickled models."""

from typing import Any

# Raise it whenever a fitted attribute changes its name or meaning, and have `__setstate__` bring
# the states of older formats up to date.
FORMAT = 1


class Saved:
    """Writes the format's number into a pickle, and refuses one from a later kertile."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop("_format")) > FORMAT:
            raise ValueError(
                f"This model was saved in format {found}, and this version of kertile reads "
                f"formats up to {FORMAT}. Upgrade kertile to load it."
            )
        vars(self).update(state)
