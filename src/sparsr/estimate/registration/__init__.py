"""Rigid registration of two volumes, of any spacing, orientation and contrast."""

from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.estimate.registration.correlation import Match
from sparsr.estimate.registration.pair import LEAST_PATCHES, Pair
from sparsr.estimate.registration.pyramid import Volume
from sparsr.geometry.rigid import moved
from sparsr.image import Image

NO_OVERLAP = "they show too little in common"
OTHER_ANATOMY = "they do not show the same anatomy"
MIRRORED = "one is a mirror image of the other, as when a header swaps left and right"

_UNMOVED = 0.05  # pixels; a smaller motion is within the registration's own error
_LEAST_DISTINCTNESS = 0.17  # pairs of people reached 0.15, and one person's scans at least 0.2
_LEAST_POLARITY = 0.85  # one contrast gave at least 0.94, and T1 against FLAIR 0.66


@dataclass(frozen=True, eq=False)
class Registration:
    """Where the fixed volume's anatomy lies in the moving one, and whether to believe it.

    Attributes:
        transform: (4, 4). From the fixed image's world to the moving one's.
        similarity: The mean squared correlation of small patches, from 0 to 1.
        overlap: The share of the smaller field of view, or of the mask, that both volumes show.
        distinctness: Of what a miss by one slice leaves unexplained, the share that the transform
            explains. Two people's heads are alike in outline only, so for them it is near 0.
        polarity: 1 if what is brighter in one is always brighter in the other, and -1 if darker.
        failure: Why the transform must not be used, such as `NO_OVERLAP`, or None.
    """

    transform: Array
    similarity: float
    overlap: float
    distinctness: float
    polarity: float
    failure: str | None

    @property
    def same_contrast(self) -> bool:
        return self.polarity >= _LEAST_POLARITY


def register(
    fixed: Image, moving: Image, *, mask: Image | Array | None = None, start: Array | None = None
) -> Registration:
    """Find the rigid motion between two volumes whose worlds have the same unit.

    NaN and padding count as unknown, and a series is judged by its first volume. Give
    stacks as they were acquired: once restored, their thickness is unknown, so what only one of
    them resolves counts against the match, and `failure` can be a false alarm.

    Args:
        mask: The part to register: an image in the fixed one's world, or an array of its shape.
        start: A transform to trust in place of the headers. It is kept unless another is clearly
            better. Any shift from it is searched, and rotations of up to 25 degrees.
    """
    start = np.eye(4) if start is None else np.asarray(start, float)
    with using_threads(None):
        pair = Pair(Volume.of(fixed), Volume.of(moving), _region(mask, fixed))
        match, missed = pair.best_match(start)
        ours, theirs = moved(match.transform, match.points), moved(start, match.points)
        is_unmoved = (np.linalg.norm(ours - theirs, axis=1) < _UNMOVED * pair.pixel).all()
        transform = start if is_unmoved else match.transform
        overlap, is_mirrored = pair.overlap(transform), pair.is_mirrored(match, start)
    distinctness = (match.similarity - missed) / (1 - missed)
    failure = OTHER_ANATOMY if distinctness < _LEAST_DISTINCTNESS else None
    failure = MIRRORED if is_mirrored else failure
    failure = NO_OVERLAP if len(match.points) < LEAST_PATCHES else failure
    return Registration(
        transform, match.similarity, overlap, distinctness, _polarity(match), failure
    )


def _region(mask: Image | Array | None, fixed: Image) -> Volume | None:
    if mask is None:
        return None
    mask = mask if isinstance(mask, Image) else Image(np.asarray(mask), "XYZ", fixed.affine)
    return Volume.of(replace(mask, pixels=np.nan_to_num(mask.pixels) != 0, padding=None))


def _polarity(match: Match) -> float:
    """The correlations' mean sign, with the clear ones counting most."""
    cubes = match.correlations**3
    return float(cubes.sum() / np.abs(cubes).sum()) if cubes.any() else 0.0
