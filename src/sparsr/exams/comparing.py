"""What two scans' voxels say of them: where one lies in the other, and whether they are alike."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import combinations

import numpy as np

from sparsr._core.errors import SparsrError, describe_error
from sparsr.estimate.registration import Registration, register
from sparsr.exams import kinship
from sparsr.exams.contrast import UNKNOWN
from sparsr.exams.likeness import Likeness, likeness
from sparsr.exams.scans import Scan
from sparsr.geometry.axes import first_volume
from sparsr.image import Image
from sparsr.io.geometry import affine_in

_HELD_SCANS = 6
_LEAST_CORRELATION = 0.6  # real stacks of one contrast had at least 0.72
_MOST_EXCESS = 0.025  # and at most 0.01
_MOST_MARKED_IF_UNSTATED = 0.04  # and 0.025, if they held still; two kinds of T1 had 0.08
_ENHANCEMENT = 0.002  # an excess; a repeat on the very same slices has no other cause for one
_ENHANCING = ("T1w", "CT", UNKNOWN)


class Comparer:
    """It registers each pair once, and holds only a few scans at a time."""

    def __init__(self) -> None:
        self.image = lru_cache(_HELD_SCANS)(_first_volume)
        self.match = cache(self._match)
        self.likeness = cache(self._likeness)

    def look_alike(self, first: Scan, second: Scan) -> bool:
        """Where a header does not state the contrast, the voxels must agree more closely."""
        found = self.likeness(first, second)
        if not found or found.correlation < _LEAST_CORRELATION or abs(found.excess) > _MOST_EXCESS:
            return False
        is_stated = first.contrast.is_stated and second.contrast.is_stated
        return is_stated or found.brighter + found.darker < _MOST_MARKED_IF_UNSTATED

    def enhanced(self, scans: Sequence[Scan]) -> set[Scan]:
        """The scans with an agent that no header mentions.

        It shows where a scan is repeated and has brightened. All that come later have it too.
        """
        repeats = set()
        sensitive = [own for own in scans if own.is_anatomical and own.contrast.name in _ENHANCING]
        for first, second in combinations(sensitive, 2):
            is_repeat = first.has_grid_of(second) and not kinship.are_echoes(first, second)
            if is_repeat and kinship.may_be_one_contrast(first, second, is_echo=False):
                found = self.likeness(first, second)
                if found and abs(found.excess) > _ENHANCEMENT:
                    repeats.add(second if found.excess > 0 else first)
        return repeats | {own for own in scans if any(own.follows(other) for other in repeats)}

    def _match(self, fixed: Scan, moving: Scan) -> Registration:
        try:
            return register(self.image(fixed), self.image(moving))
        except Exception as error:  # one odd scan must not cost the exam its others
            return Registration(np.eye(4), 0.0, 0.0, 0.0, 0.0, describe_error(error))

    def _likeness(self, first: Scan, second: Scan) -> Likeness | None:
        match = self.match(first, second)
        if match.failure or not match.same_contrast:
            return None
        return likeness(self.image(first), self.image(second), match.transform)


def _first_volume(scan: Scan) -> Image:
    """The volume that stands for a series: the first, or the least diffusion-weighted."""
    image = scan.source.load(labels=False)
    pixels = first_volume(image).copy()
    known = pixels[np.isfinite(pixels)]
    if not known.size or known.min() == known.max():
        raise SparsrError("it is blank")
    affine = affine_in(image, "mm")
    return Image(pixels, "XYZ", affine, padding=image.padding, modality=image.modality)
