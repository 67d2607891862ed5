"""How much each input matters to the kernel."""

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.inputs import Inputs
from kertile._model.kernel.parameters import Kernel
from kertile._model.kernel.terms import UNUSED
from kertile._model.sampling import evenly, scattered
from kertile._types import Array


def relevance(kernel: Kernel, inputs: Inputs) -> tuple[Array, Array]:
    """Return the parts of features, and of labels, in the mean kernel distance between two rows."""
    metric, count = kernel.metric, len(kernel.metric.linear)
    points = metric.points(inputs[evenly(len(inputs.labels), settings.SUMMARY_ROWS)])
    gaps, origin = points - points[scattered(len(points))], np.zeros((1, points.shape[1]))
    linear = np.mean(gaps[:, metric.linear_span] ** 2, axis=0) / 2
    views = gaps[:, : metric.scales.size].reshape(-1, *metric.scales.shape)
    squares = np.square(views).mean(axis=0)
    if metric.mix.size:  # An input's part is that of its own coordinate before the mixing.
        mixing = np.eye(count) + metric.mix
        unmixed = views.swapaxes(0, 1) @ np.linalg.pinv(mixing)
        squares = np.square(unmixed).mean(axis=1) * np.square(mixing).sum(axis=2)
    sizes = np.abs(views).mean(axis=0)
    features, labels = np.zeros(count), np.zeros(inputs.labels.shape[1])
    for term in kernel.terms[1:]:
        size = term.amplitude * (linear.sum() if term.formula == "linear" else 1)
        if term.label != UNUSED:
            labels[metric.labels[term.label - metric.envelope_span.stop]] += size
            continue
        part = linear + 1e-100
        if term.formula != "linear":
            size -= _core.covariances(origin, gaps, [term._replace(envelope=UNUSED)]).mean()
            part = (sizes if term.formula == "manhattan" else squares)[term.first // count] + 1e-100
        features += (size + 1e-12) * part / part.sum()
    return features, labels
