"""What the regression reads at a voxel: candidates for the scan's lost detail, and their context.

If the scan is locally a * guide + b, then it lost a times the detail that the guide loses when it
is thickened. So the candidates are that detail, smoothed in several ways, alone and times estimates
of the slope a. Where only one of the two shows a structure, the slope falls to 0.
"""

from typing import NamedTuple

import numpy as np

from sparsr._core.types import Array
from sparsr.guidance.pair import Pair
from sparsr.physics.banded import blurred, smoothed

MORE = 1
HALO = 14  # voxels within a slice, beyond which nothing bears on a feature to speak of
OWN_FEATURES = 16  # the first so many, and the first of the context, know nothing of the guide
OWN_CONTEXT = 5
_PLANE, _ALL = (1, 2), (0, 1, 2)
_FAINT = np.float32(0.01)  # of the data range; fainter structure says nothing of the slope
_KNOTS = (0.08, 0.2, 0.4, 0.7)  # quantiles of the guide, most where fluid meets tissue


class Agreement(NamedTuple):
    """The regression of the scan's fine structure on the guide's, within a Gaussian window."""

    slope: Array
    correlation: Array
    scan_energy: Array
    guide_energy: Array

    @classmethod
    def of(cls, scan: Array, guide: Array, across: float, within: float) -> "Agreement":
        """The window's deviation is `across` the slices, and `within` them."""
        cross, own, theirs = (
            _blurred(a * b, across, within)
            for a, b in ((scan, guide), (scan, scan), (guide, guide))
        )
        own += _FAINT**2
        theirs += _FAINT**2
        return cls(cross / theirs, cross / np.sqrt(own * theirs), own, theirs)


def knots_of(guide: Array) -> Array:
    """Where the scan's value may bend as a function of the guide's, from a sample of those."""
    return np.quantile(guide, _KNOTS).astype(np.float32)


class Maps:
    """The volumes that features are read from. `update` makes those that follow the estimate."""

    def __init__(self, pair: Pair, knots: Array) -> None:
        self.pair, factor = pair, pair.slicing.axis.factor
        self.detail = pair.guide - pair.thick_guide
        self.calm_detail = _calm(self.detail)
        self.broad_detail = _calm(self.calm_detail)
        self.calm_guide, self.calm_thick = _calm(pair.guide), _calm(pair.thick_guide)
        self.scan_texture, self.guide_texture = (
            smoothed(own, 0.5, _PLANE) - _blurred(own, factor / 3, 1.2)
            for own in (pair.unguided, pair.thick_guide)
        )
        self.near = Agreement.of(self.scan_texture, self.guide_texture, factor / 4, 0.9)
        self.far = Agreement.of(self.scan_texture, self.guide_texture, factor / 2, 2.5)
        # Tissues need not keep their order from one contrast to the other, so the scan is taken as
        # a broken line in the guide, and each of its pieces loses a detail of its own.
        pieces = (self.calm_guide, *(np.maximum(self.calm_guide - knot, 0) for knot in knots))
        self.pieces = list(map(pair.slicing.unseen, pieces))
        self.guide_edges = smoothed(pair.guide, 0.5, _ALL) - blurred(pair.guide, 1.3, _ALL)
        self.update(pair.unguided)

    def update(self, estimate: Array) -> None:
        self.estimate, self.calm = estimate, _calm(estimate)
        self.edges = estimate - blurred(estimate, 1.3, _ALL)
        self.sharp = Agreement.of(self.edges, self.guide_edges, 1.2, 1.2)
        self.unseen = self.pair.slicing.unseen(estimate)

    def read(self, voxels: Array) -> tuple[Array, Array]:
        """Features (k, n) and context (c, n), at these flat indices."""
        at = _Stencil(voxels, self.estimate.shape)
        # Odd differences are turned to face uphill, as nothing else tells the two ways apart.
        uphill = np.tanh(at.odd(self.calm, 1) / _FAINT)
        parts = [read(at, uphill) for read in (self._of_the_scan, self._of_the_guide)]
        features, context = (np.array([*own, *theirs]) for own, theirs in zip(*parts, strict=True))
        return features, context

    def _of_the_scan(self, at: "_Stencil", uphill: Array) -> tuple[list[Array], list[Array]]:
        value, calm, edges = at(self.estimate), at(self.calm), at(self.edges)
        texture, unseen = at(self.scan_texture), at(self.unseen)
        steps = (1, 2, round(self.pair.slicing.axis.factor))
        bends = [calm - at.even(self.calm, step) for step in steps]
        rises = [uphill * at.odd(self.calm, step) for step in steps]
        features = [*bends, *rises, *(value - at.even(self.estimate, step) for step in (1, 2))]
        features += [value - calm, edges, texture, unseen, at.even(self.unseen, 1)]
        features += [value - at(self.pair.unguided), unseen * calm, np.full_like(value, _FAINT)]
        return features, [calm, texture, edges, bends[1], rises[0]]

    def _of_the_guide(self, at: "_Stencil", uphill: Array) -> tuple[list[Array], list[Array]]:
        near, far, sharp = (at(own.slope) for own in (self.near, self.far, self.sharp))
        detail, calm, broad = at(self.detail), at(self.calm_detail), at(self.broad_detail)
        beside, pieces = at.even(self.calm_detail, 1), list(map(at, self.pieces))
        thick, texture, edges = at(self.calm_thick), at(self.guide_texture), at(self.guide_edges)
        bend = thick - at.even(self.calm_thick, 1)
        rise, thick_rise = (uphill * at.odd(own, 1) for own in (self.calm_detail, self.calm_thick))
        features = [calm, detail, broad, beside, at.even(self.calm_detail, 2), *pieces]
        features += [bend, texture, edges, rise, thick_rise, uphill * at.odd(self.calm_detail, 2)]
        features += [near * own for own in (calm, detail, beside, texture, rise, thick_rise)]
        features += [far * own for own in (calm, detail, broad, texture, bend, pieces[0])]
        features += [sharp * calm, sharp * edges, calm * calm, calm * at(self.scan_texture)]
        context = [at(self.calm_guide), thick, calm, texture, rise, thick_rise, rise + thick_rise]
        context += [near, far, sharp, near * calm, far * calm, sharp * edges - at(self.edges)]
        context += [at(own.correlation) for own in (self.near, self.far, self.sharp)]
        energy = at(self.near.guide_energy)
        agreed = at(self.near.correlation) ** 2
        context += [energy, energy / at(self.near.scan_energy), energy * (1 - agreed), agreed]
        context += [at(self.sharp.guide_energy) / at(self.sharp.scan_energy)] if MORE else []
        return features, context if MORE else context[:-3]


class _Stencil:
    """Reads a volume at some voxels, and at their neighbours across the slices."""

    def __init__(self, voxels: Array, shape: tuple[int, ...]) -> None:
        self.voxels, self.depth, self.area = voxels, shape[0], shape[1] * shape[2]
        self.layers = voxels // self.area
        self.stepped: dict[int, Array] = {0: voxels}

    def __call__(self, volume: Array, step: int = 0) -> Array:
        if step not in self.stepped:
            steps = np.clip(step, -self.layers, self.depth - 1 - self.layers)
            self.stepped[step] = self.voxels + steps * self.area
        return volume.take(self.stepped[step], mode="clip")

    def even(self, volume: Array, step: int) -> Array:
        return (self(volume, step) + self(volume, -step)) / 2

    def odd(self, volume: Array, step: int) -> Array:
        return (self(volume, step) - self(volume, -step)) / 2


def _calm(volume: Array) -> Array:
    """With less noise, and no less detail across the slices."""
    return smoothed(volume, 1, _PLANE)


def _blurred(volume: Array, across: float, within: float) -> Array:
    return blurred(blurred(volume, across, [0]), within, _PLANE)
