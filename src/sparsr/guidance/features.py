"""What the regression reads at a voxel: candidates for the scan's lost detail, and their context.

If the scan is locally a * guide + b, then it lost a times the detail that the guide loses when it
is thickened. So the candidates are that detail, smoothed in several ways, alone and times estimates
of the slope a. Where only one of the two shows a structure, the slope falls to 0.
"""

from collections.abc import Sequence

import numpy as np

from sparsr._core.types import Array, Shape
from sparsr.guidance.pair import Pair
from sparsr.guidance.relation import FAINT, Agreement, Curve, calmed, shading_free, windowed
from sparsr.physics.banded import blurred, smoothed

HALO = 14  # voxels within a slice, beyond which nothing bears on a feature to speak of
OWN_FEATURES, OWN_CONTEXT = 16, 7  # the first so many of each know nothing of the guide
_ALL = (0, 1, 2)

type Readings = tuple[list[Array], list[Array]]


class Maps:
    """The volumes that features are read from. `update` makes those that follow the estimate.

    Attributes:
        detail: What the guide loses when it is thickened and restored.
        near, far: How the two thick scans' textures agree, in a narrow window and a wide one.
        mimic: What no slice shows of the scan as the `Curve` makes it from the guide.
        surprise: What the scan's slices show beyond those of that mimic.
    """

    def __init__(self, pair: Pair, curve: Curve) -> None:
        self.pair, self.factor, unseen = pair, pair.slicing.axis.factor, pair.slicing.unseen
        self.detail = pair.guide - pair.thick_guide
        self.calm_detail, self.calm_thick = calmed(self.detail), calmed(pair.thick_guide)
        self.broad_detail, self.calm_guide = calmed(self.calm_detail), calmed(pair.guide)
        self.guide_edges = smoothed(pair.guide, 0.5, _ALL) - blurred(pair.guide, 1.3, _ALL)
        self.scan_texture, self.guide_texture = (
            smoothed(own, 0.5, (1, 2)) - windowed(own, self.factor / 3, 1.2)
            for own in (pair.unguided, pair.thick_guide)
        )
        self.near = Agreement.of(self.scan_texture, self.guide_texture, self.factor / 4, 0.9)
        self.far = Agreement.of(self.scan_texture, self.guide_texture, self.factor / 2, 2.5)
        self.surroundings = blurred(pair.unguided, 2, _ALL)
        self.update(pair.unguided)
        pieces = curve.pieces(self.calm_guide)
        self.pieces = list(map(unseen, pieces))
        self.mimic = curve.joined(self.pieces)
        found = shading_free(self.calm - calmed(self.unseen))
        expected = shading_free(curve.joined(pieces) - self.mimic)
        self.confirmed, self.surprise = Agreement.of(found, expected, 0.7, 0.6), found - expected

    def update(self, estimate: Array) -> None:
        self.estimate, self.calm = estimate, calmed(estimate)
        self.edges = estimate - blurred(estimate, 1.3, _ALL)
        self.sharp = Agreement.of(self.edges, self.guide_edges, 1.2, 1.2)
        self.unseen = self.pair.slicing.unseen(estimate)

    def read(self, voxels: Array) -> tuple[Array, Array]:
        """Features (48, n) and context (c, n), at these flat indices."""
        at = _Stencil(voxels, self.estimate.shape)
        # Odd differences are turned to face uphill, as nothing else tells the two ways apart.
        uphill = np.tanh(at.odd(self.calm, 1) / FAINT)
        parts = (
            self._of_the_scan(at, uphill),
            self._of_the_guide(at, uphill),
            self._of_the_mimic(at),
        )
        features, context = (_stacked(own) for own in zip(*parts, strict=True))
        return features, context

    def _of_the_scan(self, at: _Stencil, uphill: Array) -> Readings:
        value, calm, edges = at(self.estimate), at(self.calm), at(self.edges)
        texture, unseen = at(self.scan_texture), at(self.unseen)
        steps = (1, 2, round(self.factor))
        bends = [calm - at.even(self.calm, step) for step in steps]
        rises = [uphill * at.odd(self.calm, step) for step in steps]
        features = [*bends, *rises, *(value - at.even(self.estimate, step) for step in (1, 2))]
        features += [value - calm, edges, texture, unseen, at.even(self.unseen, 1)]
        features += [value - at(self.pair.unguided), unseen * calm, np.full_like(value, FAINT)]
        around, energy = at(self.surroundings), at(self.near.scan_energy)
        return features, [calm, around, energy, texture, edges, bends[1], rises[0]]

    def _of_the_guide(self, at: _Stencil, uphill: Array) -> Readings:
        agreements = self.near, self.far, self.sharp
        near, far, sharp = (at(own.slope) for own in agreements)
        detail, calm, broad = at(self.detail), at(self.calm_detail), at(self.broad_detail)
        thick, texture, edges = at(self.calm_thick), at(self.guide_texture), at(self.guide_edges)
        beside, bend = at.even(self.calm_detail, 1), thick - at.even(self.calm_thick, 1)
        rise, thick_rise = (uphill * at.odd(own, 1) for own in (self.calm_detail, self.calm_thick))
        across = uphill * at.odd(self.calm, 1) * thick_rise / (thick_rise**2 + FAINT**2 / 4)
        features = [calm, detail, broad, beside, at.even(self.calm_detail, 2), bend, texture, edges]
        features += [rise, thick_rise, uphill * at.odd(self.calm_detail, 2), across * calm]
        features += [near * own for own in (calm, detail, beside, texture, rise, thick_rise)]
        features += [far * own for own in (calm, detail, broad, texture)]
        features += [sharp * calm, sharp * edges]
        guide, energy = at(self.calm_guide), at(self.near.guide_energy)
        context = [guide, guide, thick, calm, texture, rise, thick_rise, rise + thick_rise, across]
        context += [near, far, sharp, near * calm, far * calm, sharp * edges - at(self.edges)]
        context += [*(at(own.correlation) for own in agreements), energy]
        return features, [*context, energy / at(self.near.scan_energy)]

    def _of_the_mimic(self, at: _Stencil) -> Readings:
        mimic, surprise, confirmed = at(self.mimic), at(self.surprise), at(self.confirmed.slope)
        features = [*map(at, self.pieces), surprise]
        features += [mimic * confirmed, mimic * np.clip(confirmed, 0, 1) ** 2]
        context = [mimic, confirmed, at(self.confirmed.correlation), surprise, np.abs(surprise)]
        return features, context


class _Stencil:
    """Reads a volume at some voxels, and at their neighbours across the slices."""

    def __init__(self, voxels: Array, shape: Shape) -> None:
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


def _stacked(groups: Sequence[list[Array]]) -> Array:
    return np.array([row for group in groups for row in group], np.float32)
