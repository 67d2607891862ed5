"""The format of pickled models."""

from typing import Any

# Raise it whenever a fitted attribute or a class in one changes its name or meaning, and have
# `Saved.__setstate__` bring the states of older formats up to date.
FORMAT = 1


def restore(number: int, kind: type) -> Any:
    """Start to load a model. Pickles call this by name, before they read anything of the state."""
    if number > FORMAT:
        raise ValueError(
            f"This model was saved in format {number}, and this version of kertile reads formats "
            f"up to {FORMAT}. Upgrade kertile to load it."
        )
    return object.__new__(kind)


class Saved:
    """Writes the format's number into a pickle, in place of scikit-learn's version."""

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (FORMAT, type(self)), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name != "_format"})
