"""Accuracy on real data that scikit-learn ships. A change that costs a few per cent fails here."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from reference import losses
from samples import ESTIMATORS, loss_of

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def tumours():
    """A skewed target: a tumour's area, from its texture and shape."""
    table = load_breast_cancer().data
    return table[:, [1, 4, 5, 6, 7, 8, 9, 10, 11]], table[:, 3]


def pixels():
    """A target with ties at both ends: one pixel of a digit, from the rows around it."""
    table = load_digits().data[:900]
    return np.delete(table[:, 16:48], 20, axis=1), table[:, 36]


SETS = {"diabetes": lambda: load_diabetes(return_X_y=True), "tumours": tumours, "pixels": pixels}
# The losses of release 0.1.0, for each of ESTIMATORS.
RELEASED = {
    "diabetes": [13.3, 951.0, 13.07, 934.1],
    "tumours": [24.86, 4831.0, 23.11, 3630.0],
    "pixels": [0.4803, 1.511, 0.3802, 1.271],
}


def cross_validated_loss(kind, X, y):
    found = cross_val_predict(kind(LEVELS), X, y, cv=PredefinedSplit(np.arange(len(y)) % 3))
    return losses(y[:, None] - found, loss_of(kind), LEVELS).mean()


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_loss_is_no_higher_than_it_was_released_with(kind, name):
    released = RELEASED[name][ESTIMATORS.index(kind)]
    assert cross_validated_loss(kind, *SETS[name]()) < 1.03 * released
