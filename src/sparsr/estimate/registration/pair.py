"""Two volumes at a few spacings, registered from the coarsest to the finest."""

import math
from functools import partial

import numpy as np

from sparsr._core.threads import parallel_map
from sparsr._core.types import Array
from sparsr.estimate.registration.correlation import SPLINE_VARIANCE, Match, Patches, refined
from sparsr.estimate.registration.pyramid import Volume
from sparsr.estimate.registration.search import rough_poses
from sparsr.geometry.resampling import resample, translation

LEAST_PATCHES = 20  # fewer can be made to agree by chance
# Samples along the side of the smaller volume, and at most along the larger. They bound the time.
_SEARCH_SIDES, _FINEST_SIDES = (20, 48), (110, 200)
_ROUGH_PATCHES, _FINE_PATCHES = 600, 4000
_SMOOTHING = 0.25  # samples squared, against noise and aliasing
_CANDIDATES = 3
_SURE = 0.6  # two people's heads reach a similarity of 0.45, and wrong poses of one head less
_NO_MIRROR = 0.8  # mirrored heads reached a similarity of 0.71
_MIRRORED = 0.85  # of what the match leaves unexplained
_CLEARLY_BETTER = 1.1  # a symmetric object has other poses as good as the start's

type Level = tuple[Patches, Volume]


class Pair:
    """Only the part of `fixed` within the `mask` counts.

    Attributes:
        pixel: The coarser of the two volumes' finest spacings.
        levels: Both volumes on cubic voxels, each level up to twice as fine as the one before.
    """

    def __init__(self, fixed: Volume, moving: Volume, mask: Volume | None) -> None:
        self.fixed, self.moving = fixed, moving
        own = fixed.size if mask is None else np.cbrt(mask.values.sum() * mask.spacing.prod())
        sizes = min(own, moving.size), max(np.cbrt(v.extent.prod()) for v in (fixed, moving))
        self.pixel = max(fixed.spacing.min(), moving.spacing.min())
        finest = max(self.pixel, *np.divide(sizes, _FINEST_SIDES))
        coarsest = max(finest, *np.divide(sizes, _SEARCH_SIDES))
        self.levels: list[tuple[Volume, Volume]] = []
        for spacing in np.geomspace(finest, coarsest, 1 + math.ceil(math.log2(coarsest / finest))):
            fixed, moving = parallel_map(partial(Volume.at, spacing=spacing), (fixed, moving))
            self.levels.insert(0, (fixed.inside(mask), moving))

    def best_match(self, start: Array) -> tuple[Match, float]:
        """The best match, and the mean similarity when it is missed by a slice along any axis."""
        rough = [self._prepared(level, start) for level in self.levels[:2]]
        # At the coarsest level a small, round object is little but an outline, and spins freely.
        descents = (_descended(own, start, _ROUGH_PATCHES) for own in (rough[1:], rough) if own)
        best = max(descents, key=_evidence)
        if best.similarity < _SURE or self.overlap(best.transform) < 0.5:
            poses = rough_poses(*self.levels[0], start, _CANDIDATES)
            found = max((_descended(rough, pose, _ROUGH_PATCHES) for pose in poses), key=_evidence)
            best = found if _evidence(found) > _CLEARLY_BETTER * _evidence(best) else best
        best, finest = self._finished(best)
        return best, self._missed(finest, best.transform)

    def is_mirrored(self, match: Match, start: Array) -> bool:
        """Whether the moving volume fits clearly better once it is reflected.

        A head is nearly symmetric, so one whose header swaps left and right still registers.
        """
        if match.similarity > _NO_MIRROR or len(match.points) < LEAST_PATCHES:
            return False
        rough = [self._prepared(level, match.transform) for level in self.levels[:2]]
        own, middle = _descended(rough[-1:], match.transform, _ROUGH_PATCHES), match.points.mean(0)
        signs = 1 - 2 * np.eye(3, 4)
        flips = [translation(middle) @ np.diag(row) @ translation(-middle) for row in signs]
        starts = (pose @ flip for pose in (match.transform, start) for flip in flips)
        found = (_descended(rough, pose, _ROUGH_PATCHES) for pose in starts)
        best = max(found, key=_evidence)
        if _evidence(best) <= _evidence(own):
            return False
        return 1 - self._finished(best)[0].similarity < _MIRRORED * (1 - match.similarity)

    def overlap(self, transform: Array) -> float:
        """The share of the smaller known part that both volumes show."""
        fixed, moving = self.levels[:2][-1]
        mapping = np.linalg.solve(moving.affine, transform @ fixed.affine)
        shared = np.isfinite(fixed.values + resample(moving.values, mapping, fixed.values.shape))
        least = min(np.isfinite(volume.values).sum() for volume in (fixed, moving))
        return min(float(shared.sum() / max(least, 1)), 1.0)

    def _finished(self, rough: Match) -> tuple[Match, Level]:
        """The match as refined on the fine levels, and the last of those."""
        fine = [self._prepared(own, rough.transform) for own in self.levels[2:] or self.levels[-1:]]
        return _descended(fine, rough.transform, _FINE_PATCHES), fine[-1]

    def _prepared(self, level: tuple[Volume, Volume], transform: Array) -> Level:
        """Each is blurred across the other's slices, so that both show the same detail."""
        (fixed, moving), area = level, level[0].spacing[0] ** 2
        ours = self.fixed.lacking_blur(self.moving, transform) / area + SPLINE_VARIANCE
        theirs = self.moving.lacking_blur(self.fixed, np.linalg.inv(transform)) / area
        return Patches.of(fixed.blurred(ours + _SMOOTHING)), moving.blurred(theirs + _SMOOTHING)

    def _missed(self, level: Level, transform: Array) -> float:
        patches, moving = level[0].landing(level[1], transform, _FINE_PATCHES // 4), level[1]
        reach = max(2 * moving.spacing[0], *self.fixed.spacing, *self.moving.spacing)
        misses = (transform @ translation(reach * way) for way in (*np.eye(3), *-np.eye(3)))
        return float(np.mean([Match.of(patches, moving, miss).similarity for miss in misses]))


def _descended(levels: list[Level], transform: Array, most: int) -> Match:
    for patches, moving in levels:
        match = refined(patches.landing(moving, transform, most), moving, transform)
        transform = match.transform
    return match


def _evidence(match: Match) -> float:
    return match.similarity * len(match.points) / (len(match.points) + 2 * LEAST_PATCHES)
