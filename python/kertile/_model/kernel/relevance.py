"""How much each input matters to the kernel."""

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.inputs import Inputs
from kertile._model.kernel.parameters import Kernel
from kertile._model.kernel.terms import NO_LABEL
from kertile._model.sampling import evenly, scattered
from kertile._types import Array


def relevance(kernel: Kernel, inputs: Inputs) -> tuple[Array, Array]:
    """Return the parts of features, and of labels, in the mean kernel distance between two rows."""
    metric, count = kernel.metric, len(kernel.metric.linear)
    points = metric.points(inputs[evenly(len(inputs.labels), settings.SUMMARY_ROWS)])
    gaps, origin = points - points[scattered(len(points))], np.zeros((1, points.shape[1]))
    linear = np.mean(gaps[:, metric.linear_span] ** 2, axis=0) / 2
    parts = np.array(
        [metric.scales[0] ** 2, np.abs(gaps[:, count : 2 * count]).mean(axis=0), linear]
    )
    if metric.mix.size:
        parts[0] *= np.sum((np.eye(count) + metric.mix) ** 2, axis=1)
    parts += 1e-100
    features, labels = np.zeros(count), np.zeros(inputs.labels.shape[1])
    for term in kernel.terms[1:]:
        size = term.amplitude * (linear.sum() if term.formula == "linear" else 1)
        if term.label != NO_LABEL:
            labels[metric.labels[term.label - metric.linear_span.stop]] += size
            continue
        if term.formula != "linear":
            size -= _core.covariances(origin, gaps, [term]).mean()
        part = parts[term.first // count]
        features += (size + 1e-12) * part / part.sum()
    return features, labels
