"""Telling which frames belong to one series, even where an anonymiser has spoiled its UID."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from pathlib import Path

import numpy as np

from sparsr.io.dicom import shared_folder
from sparsr.io.dicom.copies import Copies
from sparsr.io.dicom.frames import Frame, clustered, grouped
from sparsr.io.dicom.marks import DIRECTION

# Direction cosines are often written to three decimals.
_SAME_DIRECTION = 2e-3


def series_in(frames: list[Frame], copies: Copies) -> list[list[Frame]]:
    """Group frames by series, kind and orientation, without the copies among them."""
    identities = _Identities(frames)
    return [
        copies.distinct_frames(own)
        for kind in grouped(frames, lambda frame: (identities.of(frame), frame.kind))
        for parallel in _by_orientation(kind)
        for own in _without_namesakes(parallel, copies, identities.is_trusted(parallel[0]))
    ]


class _Identities:
    """A UID is trusted if several images share it. Otherwise the rest of the header decides."""

    def __init__(self, frames: list[Frame]) -> None:
        images = {(frame.header, frame.serial, frame.spot) for frame in frames}
        self._series = Counter(header.series_uid for header, *_ in images if header.series_uid)
        self._studies = Counter(header.study_uid for header, *_ in images)
        self._trusted: dict[Hashable, set[Hashable]] = {}
        for frame in filter(self.is_trusted, frames):
            self._trusted.setdefault(self._by_header(frame), set()).add(self._by_uid(frame))

    def is_trusted(self, frame: Frame) -> bool:
        return self._series[frame.header.series_uid] > 1

    def of(self, frame: Frame) -> Hashable:
        if self.is_trusted(frame):
            return self._by_uid(frame)
        # A few slices with spoiled UIDs go with the one series that their headers match.
        matches = self._trusted.get(self._by_header(frame), set())
        return next(iter(matches)) if len(matches) == 1 else self._by_header(frame)

    def _by_uid(self, frame: Frame) -> Hashable:
        """Some anonymisers give every series the same UID."""
        return frame.header.series_uid, frame.header.number, frame.header.patient

    def _by_header(self, frame: Frame) -> Hashable:
        """If the study's UID is scrambled too, only their folder holds the frames together."""
        header = frame.header._replace(series_uid="")
        if self._studies[header.study_uid] > 1:
            return header
        return header._replace(study_uid=""), frame.file.parent


def _by_orientation(frames: list[Frame]) -> list[list[Frame]]:
    directions = np.array([frame.placement.orientation for frame in frames])
    return clustered(frames, directions, _SAME_DIRECTION)


def _without_namesakes(frames: list[Frame], copies: Copies, is_trusted: bool) -> list[list[Frame]]:
    """Part scans that only their folders tell apart, such as two subjects anonymised alike.

    Their instance numbers start again, and they have different pixels for what should be one image.
    """

    def image(frame: Frame) -> Hashable:
        volume = [frame.marks.get(mark) for mark in ("temporal position", "b-value", *DIRECTION)]
        numbers = [frame.serial, frame.marks.get("acquisition")] if is_trusted else []
        return frame.spot, *volume, *numbers

    def clash(rivals: list[Frame]) -> bool:
        folders = grouped(rivals, lambda frame: frame.file.parent)
        return bool(folders[1:]) and len({frozenset(map(copies.digest, f)) for f in folders}) > 1

    branches = by_branch(frames)
    may_be_apart = _numbers_restart(branches) and not _complete_each_other(branches)
    if not may_be_apart or not any(map(clash, grouped(frames, image))):
        return [frames]
    return [own for branch in branches for own in _without_namesakes(branch, copies, is_trusted)]


def _numbers_restart(branches: list[list[Frame]]) -> bool:
    """Tell whether most of some branch's instance numbers recur in another."""
    serials = [{frame.serial for frame in branch} for branch in branches]
    counts = Counter(serial for own in serials for serial in own)
    return any(sum(counts[serial] > 1 for serial in own) > len(own) / 2 for own in serials)


def _complete_each_other(branches: list[list[Frame]]) -> bool:
    """Tell whether branches hold whole volumes only together, as when a disc fills up within one.

    Every position then has equally many frames, but the branches' shares of them vary.
    """
    shares: dict[Hashable, Counter[int]] = defaultdict(Counter)
    for index, branch in enumerate(branches):
        for frame in branch:
            shares[frame.spot][index] += 1
    distinct = {frozenset(share.items()) for share in shares.values()}
    is_cut = sum(map(len, distinct)) > len(branches)  # some branch is in two of them
    return is_cut and len({share.total() for share in shares.values()}) == 1


def by_branch(frames: list[Frame]) -> list[list[Frame]]:
    """Group frames by the first folder at which their paths part."""
    files = {frame.file.parent: frame.file.absolute() for frame in frames}
    depth = len(shared_folder(list(files.values())).parts)
    branches: dict[Path, tuple[str, ...]] = {
        folder: file.parent.parts[: depth + 1] for folder, file in files.items()
    }
    return grouped(frames, lambda frame: branches[frame.file.parent])
