"""Moving values to the output grid without mixing them."""

import itertools
from collections.abc import Sequence

import numpy as np

from sparsr._core.types import Array
from sparsr.api.grid import Span, length


def nearest(block: Array, spans: Sequence[Span]) -> Array:
    """Each output sample takes the value of the source cell that it lies in."""
    for axis, span in enumerate(spans):
        block = block.take(np.floor(span.source_positions() + 0.5).astype(int), axis, mode="clip")
    return block


def voted(block: Array, spans: Sequence[Span]) -> Array:
    """Each output sample takes the label with the most linear-interpolation weight around it.

    `block` is (*space, sample), and a label is all the samples of a pixel. Outlines come out
    smoother than by `nearest`, at a cost that does not depend on the number of labels.
    """
    corners = []
    for sides in itertools.product(*map(_sides, spans)):
        indices, weights = (np.ix_(*part) for part in zip(*sides, strict=True))
        corners.append((block[indices], np.prod(np.broadcast_arrays(*weights), axis=0)))
    winner, most = corners[0][0].copy(), np.zeros_like(corners[0][1])
    for label, own in corners:
        others = (w * (label == other).all(axis=-1) for other, w in corners if other is not label)
        votes = sum(others, own)
        np.copyto(winner, label, where=(votes > most)[..., None])
        most = np.maximum(most, votes)
    return winner


def _sides(span: Span) -> list[tuple[Array, Array]]:
    """The source indices on either side of each output sample, with their weights."""
    positions = np.clip(span.source_positions(), 0, length(span.source) - 1).round(6)
    below = positions.astype(int)
    share = (positions - below).astype(np.float32)
    sides = [(below, 1 - share), (np.ceil(positions).astype(int), share)]
    return sides if share.any() else sides[:1]
