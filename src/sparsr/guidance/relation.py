"""How a scan's values follow its guide's: by one curve throughout, and by a line at each place."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from sparsr._core.types import Array
from sparsr.guidance.pair import Pair, Slicing
from sparsr.physics.banded import blurred, smoothed

FAINT = np.float32(0.01)  # of the data range; fainter structure says nothing of a slope
PLANE = (1, 2)
_KNOTS = (0.08, 0.2, 0.4, 0.7)  # quantiles of the guide, most where fluid meets tissue


class Curve(NamedTuple):
    """The scan as a broken line in the guide g: w_0 g + sum w_k max(g - knot_k, 0).

    It must be free to bend, as tissues do not keep their order from one contrast to another.
    """

    knots: Array
    weights: Array

    @classmethod
    def of(cls, scan: Array, guide: Array, weight: Array, slicing: Slicing) -> Curve:
        """By least squares on the slices, less their shading."""
        guide, thickened = calmed(guide), slicing.thickened
        knots = np.quantile(guide[weight > 0.5][::16], _KNOTS).astype(np.float32)
        curve, counted = cls(knots, np.empty(0)), thickened(weight) > 0.5
        volumes = calmed(scan), *curve.pieces(guide)
        scan, *pieces = (shading_free(thickened(own))[counted] for own in volumes)
        return cls(knots, np.linalg.lstsq(np.array(pieces).T, scan, rcond=1e-2)[0])

    def __call__(self, guide: Array) -> Array:
        return self.joined(self.pieces(guide))

    def pieces(self, guide: Array) -> list[Array]:
        return [guide, *(np.maximum(guide - knot, 0) for knot in self.knots)]

    def joined(self, pieces: list[Array]) -> Array:
        return reduce(np.add, map(np.multiply, self.weights, pieces, strict=True))


class Curves(NamedTuple):
    """Each way needs its own, as tissues that one contrast confuses differ in the other."""

    to_scan: Curve
    to_guide: Curve

    @classmethod
    def of(cls, pair: Pair) -> Curves:
        scan, guide, weight, slicing = pair.unguided, pair.guide, pair.weight, pair.slicing
        return cls(Curve.of(scan, guide, weight, slicing), Curve.of(guide, scan, weight, slicing))


class Agreement(NamedTuple):
    """The regression of the scan's fine structure on the guide's, within a Gaussian window."""

    slope: Array
    correlation: Array
    scan_energy: Array
    guide_energy: Array

    @classmethod
    def of(cls, scan: Array, guide: Array, across: float, within: float) -> Agreement:
        """The window is that of `windowed`."""
        products = (scan, guide), (scan, scan), (guide, guide)
        cross, own, theirs = (windowed(a * b, across, within) for a, b in products)
        own += FAINT**2
        theirs += FAINT**2
        return cls(cross / theirs, cross / np.sqrt(own * theirs), own, theirs)


def windowed(volume: Array, across: float, within: float) -> Array:
    """A Gaussian mean, with one deviation `across` the slices and another `within` them."""
    return blurred(blurred(volume, across, [0]), within, PLANE)


def calmed(volume: Array) -> Array:
    """With less noise, and no less detail across the slices."""
    return smoothed(volume, 1, PLANE)


def shading_free(volume: Array) -> Array:
    """Without what changes slowly within the slices."""
    return volume - blurred(volume, 3, PLANE)
