"""Finding the frames and the series that are there twice. Only equal pixels make a copy."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from sparsr.io.dicom import name_pattern, shared_folder
from sparsr.io.dicom.frames import Frame, grouped
from sparsr.io.dicom.pixels import planes_in
from sparsr.io.limits import MAX_INPUT_PLANE, MAX_INPUT_SAMPLES


class Copies:
    """Compares frames' pixels, reading a file at most once, and remembers what it drops."""

    def __init__(self, files: Sequence[Path], frames: list[Frame]) -> None:
        by_file = {own[0].file: own for own in grouped(frames, lambda frame: frame.file)}
        self._digests = cache(lambda file: _digests_of(by_file[file]))
        self._patterns = Counter(map(name_pattern, files))
        self._dropped: dict[Path, set[Path]] = {}

    def digest(self, frame: Frame) -> Hashable:
        """Return a value that only frames with the same pixels share."""
        digests = self._digests(frame.file)
        return digests[frame.index] if digests else frame

    def distinct_frames(self, frames: list[Frame]) -> list[Frame]:
        """Drop the frames of a series that repeat another's place, marks and pixels."""
        alike = grouped(frames, lambda frame: (frame.spot, *frame.marks.items()))
        alike = [self._without_twins(group, lambda frame: frame.serial) for group in alike]
        if self._repeats_are_copies(alike):
            alike = [self._without_twins(group, lambda _: 0) for group in alike]
        return [frame for group in alike for frame in group]

    def _repeats_are_copies(self, alike: list[list[Frame]]) -> bool:
        """Tell renumbered copies from slices that are blank in every volume of a series.

        Only without copies does each position have the same number of images.
        """
        fullest = max(alike, key=len)
        if len(fullest) == 1 or len(grouped(fullest, self.digest)) == len(fullest):
            return False
        if len({frame.file for frame in fullest}) == 1:
            return False  # the frames of a film may well repeat
        counts = Counter[Hashable]()
        for group in alike:
            counts[group[0].spot] += len(grouped(group, self.digest)) if group[1:] else 1
        return len(set(counts.values())) == 1

    def _without_twins(self, frames: list[Frame], key: Callable[[Frame], Hashable]) -> list[Frame]:
        kept = []
        for suspects in grouped(frames, key):
            for twins in grouped(suspects, self.digest) if suspects[1:] else [suspects]:
                kept += self._original([[frame] for frame in twins])
        return kept

    def distinct_series(self, stacks: list[list[Frame]]) -> list[list[Frame]]:
        """Drop the stacks that repeat another under a new UID, as a second export does."""
        by_first = {stack[0]: stack for stack in stacks}
        kept = []
        for suspects in grouped(by_first, lambda first: _outline(by_first[first])):
            twins = [suspects]
            if suspects[1:]:
                twins = grouped(suspects, lambda first: self._contents(by_first[first]))
            kept += [self._original([by_first[first] for first in group]) for group in twins]
        return kept

    def _contents(self, frames: list[Frame]) -> Hashable:
        return frozenset((frame.spot, self.digest(frame)) for frame in frames)

    def _original(self, twins: list[list[Frame]]) -> list[Frame]:
        """Keep the one that is named like most files, or else has the shortest name."""

        def oddness(frames: list[Frame]) -> tuple[int, int, Path]:
            file = frames[0].file
            return -self._patterns[name_pattern(file)], len(str(file)), file

        original, *others = sorted(twins, key=oddness) if twins[1:] else twins
        for frames in others:
            self._dropped.setdefault(original[0].file, set()).update(self.of(frames))
            self._dropped[original[0].file].update(frame.file for frame in frames)
        return original

    def of(self, frames: list[Frame]) -> tuple[Path, ...]:
        """Return the files that were dropped as copies of these frames."""
        files = {frame.file for frame in frames}
        return tuple(
            sorted({copy for file in files for copy in self._dropped.get(file, ())} - files)
        )


def note_on(copies: Sequence[Path], originals: Sequence[Path]) -> str:
    """Name the files that were left out, from the folder that holds them and their originals."""
    first = (
        copies[0]
        .absolute()
        .relative_to(shared_folder([f.absolute() for f in (*copies, *originals)]))
    )
    if copies[1:]:
        return f"{first} and {len(copies) - 1} more files are copies of others, and are left out"
    return f"{first} is a copy of another file, and is left out"


def _outline(frames: list[Frame]) -> Hashable:
    header, kind = frames[0].header, frames[0].kind
    spots = frozenset(frame.spot for frame in frames)
    return header._replace(series_uid="", study_uid=""), kind._replace(file=""), len(frames), spots


def _digests_of(frames: list[Frame]) -> list[bytes]:
    """Return a digest of the values of each of a file's frames, or none if it cannot be decoded."""
    plane = prod(frames[0].kind.size)
    if plane <= MAX_INPUT_PLANE and plane * len(frames) <= MAX_INPUT_SAMPLES:
        with suppress(Exception):
            planes = (values.astype(np.float32) for _, values in planes_in(frames))
            return [hashlib.sha256(one.tobytes()).digest() for one in planes]
    return []
