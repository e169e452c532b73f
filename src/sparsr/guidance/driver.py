"""From a restored scan and its registered guide to a correction, or to the reason for none."""

from typing import NamedTuple

import numpy as np

from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.types import Array
from sparsr.guidance.distortion import undistorted
from sparsr.guidance.examples import crops, example, layer_step, teaching_axes
from sparsr.guidance.pair import Pair, Slicing
from sparsr.guidance.relation import Curves
from sparsr.guidance.stages import Stages
from sparsr.physics.banded import blurred

TOO_LITTLE = "the two share too little tissue to learn from"
UNEVEN = "it is not as sharp across the slices as along them"
NO_HELP = "it does not predict the scan's own slices"

_LEAST_VOXELS = 20_000  # a cube of 27
_LEAST_SIDE = 4
_LEAST_GAIN = 0.15  # dB
_CAUTION = 0.84  # of the correction that would leave the least error
_BACKGROUND = 0.04  # of the data range, above the darkest parts


class Guidance(NamedTuple):
    """What to add to the unguided result or else the `reason` not to, and the held-out gain."""

    correction: Array | None = None
    reason: str | None = None
    gain_db: float | None = None


def follow(scan: Array, guide: Array, known: Array, slicing: Slicing, quality: str) -> Guidance:
    """From the restored `scan` and the `guide`, which both show the voxels that are `known`."""
    weight, rng = _weight(scan, known), np.random.default_rng(0)
    if np.count_nonzero(weight > 0.5) < _LEAST_VOXELS or min(scan.shape) < _LEAST_SIDE:
        return Guidance(reason=TOO_LITTLE)
    pair = Pair(scan, undistorted(guide, scan, weight, slicing), weight, slicing)
    if not (axes := teaching_axes(pair)):
        return Guidance(reason=UNEVEN)
    examples, step = [], layer_step(pair, axes)
    for crop in track(list(crops(pair, axes, step)), "Thickening the slices again"):
        with reporting_to(unheard):
            examples.append(example(pair, crop, rng))
    if sum(np.count_nonzero(own.held_out) for own in examples) < _LEAST_VOXELS // 20:
        return Guidance(reason=TOO_LITTLE)
    stages = Stages.learn(examples, Curves.of(pair), quality, rng)
    if stages.gain_db < _LEAST_GAIN:
        return Guidance(reason=NO_HELP, gain_db=stages.gain_db)
    del examples
    correction = _trust(slicing.axis.factor / step) * stages.correction(pair)
    return Guidance(correction, gain_db=stages.gain_db)


def _trust(layers_per_slice: float) -> np.float32:
    """The share of the learned correction to apply, given the examples' layers to a slice.

    The more layers, the smoother the examples are beside the real guide, and the less of its detail
    the regression passes. The error is least at about 0.7 * layers^0.35. It is flat there, while
    what a lesion of the guide's leaves is in proportion: a sixth less costs only 3% of the gain.
    """
    return np.float32(_CAUTION * 0.7 * min(layers_per_slice, 4) ** 0.35)


def _weight(scan: Array, known: Array) -> Array:
    """1 in tissue, fading to 0 toward the background and toward what either does not show."""
    level = blurred(scan, 2.5, range(3))
    level -= min(np.quantile(level[::4, ::4, ::4], 0.01), _BACKGROUND)
    weight = np.clip(2 * level / np.float32(_BACKGROUND) - 1, 0, 1)
    if known.all():
        return weight
    return weight * known * np.clip(4 * blurred(known, 2, range(3)) - 3, 0, 1)
