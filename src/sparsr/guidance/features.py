"""What the regression reads at a voxel: candidates for the scan's lost detail, and their context.

If the scan is locally a * guide + b, then it lost a times the detail that the guide loses when it
is thickened. So the candidates are that detail, smoothed in several ways, alone and times estimates
of the slope a. Where only one of the two shows a structure, the slope falls to 0.
"""

from collections.abc import Sequence

import numpy as np

from sparsr._core.types import Array
from sparsr.guidance.bilateral import bilateral
from sparsr.guidance.pair import Pair
from sparsr.guidance.relation import (
    FAINT,
    PLANE,
    Agreement,
    Curves,
    calmed,
    shading_free,
    windowed,
)
from sparsr.guidance.stencil import Stencil
from sparsr.physics.banded import blurred, convolved, smoothed

HALO = 14  # voxels within a slice, beyond which nothing bears on a feature to speak of
OWN_FEATURES, OWN_CONTEXT = 9, 8  # the first so many of each know nothing of the guide
_ALL = (0, 1, 2)
_CONTRADICTED = 3 * FAINT  # the RMS of a guide's excess at which its detail counts half
_SAME_TISSUE, _LIKE_TISSUE = 0.05, 0.125  # differences in the guide, of its data range

type Readings = tuple[list[Array], list[Array]]


class Maps:
    """The volumes that features are read from. `update` makes those that follow the estimate.

    Attributes:
        detail: What no slice shows of the guide.
        near, far: How the two thick scans' textures agree, in a narrow window and a wide one.
        mimic: What no slice shows of the scan, as a curve makes it from the guide.
        surprise: What the scan's slices show beyond those of that mimic.
        excess: What the guide's slices show beyond those that a curve makes from the scan's. A
            lesion that only the guide has stands out in it, whatever tissue it resembles.
    """

    def __init__(self, pair: Pair, curves: Curves) -> None:
        self.pair, self.factor, unseen = pair, pair.slicing.axis.factor, pair.slicing.unseen
        self.detail, self.calm_guide = unseen(pair.guide), calmed(pair.guide)
        self.soft_guide, thick_guide = smoothed(pair.guide, 0.5, _ALL), pair.guide - self.detail
        self.guide_edges = self.soft_guide - blurred(pair.guide, 1.3, _ALL)
        self.surroundings = blurred(pair.unguided, 2, _ALL)
        self.update(pair.unguided)
        self._mimic(curves)
        self._compare_textures(thick_guide)
        self._find_excess(thick_guide, curves)

    def _mimic(self, curves: Curves) -> None:
        pieces = curves.to_scan.pieces(self.calm_guide)
        self.pieces = list(map(self.pair.slicing.unseen, pieces))
        self.mimic = curves.to_scan.joined(self.pieces)
        expected = curves.to_scan.joined(pieces) - self.mimic
        self.surprise = shading_free(self.calm - self.calm_unseen - expected)
        self.calm_detail = self.pieces[0]
        self.broad_detail = calmed(self.calm_detail)
        self.detail_energy = blurred(self.calm_detail**2, 1.2, _ALL) + FAINT**2

    def _compare_textures(self, thick_guide: Array) -> None:
        self.texture, theirs = (
            smoothed(own, 0.5, PLANE) - windowed(own, self.factor / 3, 1.2)
            for own in (self.pair.unguided, thick_guide)
        )
        self.near = Agreement.of(self.texture, theirs, self.factor / 4, 0.9)
        self.far = Agreement.of(self.texture, theirs, self.factor / 2, 2.5)
        self.scaled_detail = self.pair.slicing.unseen(self.near.slope * self.calm_detail)

    def _find_excess(self, thick_guide: Array, curves: Curves) -> None:
        expected = curves.to_guide(smoothed(self.pair.unguided - self.unseen, 0.5, PLANE))
        self.excess = shading_free(smoothed(thick_guide, 0.5, PLANE) - expected)
        self.broad_excess = calmed(calmed(self.excess))
        self.excess_energy = windowed(self.excess**2, 1, 1)

    def update(self, estimate: Array) -> None:
        unseen = self.pair.slicing.unseen
        self.estimate, self.calm, self.unseen = estimate, calmed(estimate), unseen(estimate)
        self.calm_unseen, self.edges = calmed(self.unseen), estimate - blurred(estimate, 1.3, _ALL)
        self.sharp = Agreement.of(self.edges, self.guide_edges, 1.2, 1.2)
        plain = convolved(convolved(estimate, np.full(5, 1 / 5), [0]), np.full(3, 1 / 3), PLANE)
        self.to_same = unseen(bilateral(estimate, self.soft_guide, _SAME_TISSUE, 2) - plain)
        self.to_like = unseen(bilateral(estimate, self.soft_guide, _LIKE_TISSUE, 3) - estimate)

    def read(self, voxels: Array) -> tuple[Array, Array]:
        """Features (32, n) and context (c, n), at these flat indices.

        What the context lists twice is asked about twice as often.
        """
        at = Stencil(voxels, self.estimate.shape)
        # Odd differences are turned to face uphill, as nothing else tells the two ways apart.
        uphill = np.tanh(at.odd(self.calm, 1) / FAINT)
        parts = (
            self._of_the_scan(at, uphill),
            self._of_the_guide(at, uphill),
            self._of_the_curves(at),
        )
        features, context = (_stacked(own) for own in zip(*parts, strict=True))
        return features, context

    def _of_the_scan(self, at: Stencil, uphill: Array) -> Readings:
        value, calm, unseen = at(self.estimate), at(self.calm), at(self.unseen)
        added = value - at(self.pair.unguided)
        features = [uphill * at.odd(self.calm, step) for step in (1, 2)]
        features += [value - at.even(self.estimate, step) for step in (1, 2)]
        features += [calm - at.even(self.calm, round(self.factor)), added]
        features += [unseen, unseen * calm, at(self.calm_unseen)]
        around = self.surroundings, self.texture, self.edges, self.near.scan_energy
        return features, [calm, calm, unseen, added, *map(at, around)]

    def _of_the_guide(self, at: Stencil, uphill: Array) -> Readings:
        near, far, sharp = (at(own.slope) for own in (self.near, self.far, self.sharp))
        guide, calm = at(self.calm_guide), at(self.calm_detail)
        beside, correlation = at.even(self.calm_detail, 1), at(self.far.correlation)
        rise, whole_rise = (uphill * at.odd(own, 1) for own in (self.calm_detail, self.calm_guide))
        thick_rise, to_same = whole_rise - rise, at(self.to_same)
        # However strong the guide's detail is, this is no stronger than the scan's own texture.
        bounded = calm * correlation * np.sqrt(at(self.near.scan_energy) / at(self.detail_energy))
        features = [at(self.detail), beside, at.even(self.calm_detail, 2), bounded]
        features += [rise, thick_rise, uphill * at.odd(self.calm_detail, 2)]
        features += [near * beside, near * thick_rise, at(self.scaled_detail), sharp * calm]
        features += [far * calm, far * at(self.broad_detail), to_same, at(self.to_like)]
        context = [guide, guide, guide - calm, calm, rise, whole_rise, to_same]
        context += [far, far * calm, correlation, sharp, at(self.sharp.correlation)]
        return features, [*context, at(self.near.guide_energy)]

    def _of_the_curves(self, at: Stencil) -> Readings:
        mimic, surprise, energy = at(self.mimic), at(self.surprise), at(self.excess_energy)
        pieces, belief = list(map(at, self.pieces)), 1 / (1 + energy / _CONTRADICTED**2)
        features = [*pieces, at.even(self.mimic, 1), belief * mimic, belief * pieces[0]]
        context = [mimic, surprise, np.abs(surprise), at(self.excess), at(self.broad_excess)]
        return features, [*context, energy, energy]


def _stacked(groups: Sequence[list[Array]]) -> Array:
    return np.array([row for group in groups for row in group], np.float32)
