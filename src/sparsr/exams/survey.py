"""Registering an exam's scans, which shows where each one lies and which are one contrast.

The best scan is the reference. Every other one is registered to the first stack of its contrast if
there is one, as that is the most exact, and otherwise to the reference, or to a scan that has been.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsr._core.errors import SparsrError, describe_error
from sparsr._core.types import Array
from sparsr.estimate.registration import NO_OVERLAP
from sparsr.exams import kinship
from sparsr.exams.comparing import Comparer
from sparsr.exams.scans import Scan
from sparsr.fusion.inputs import MOST_STACKS
from sparsr.geometry.rigid import moved

_MOST_OF_A_FIELD = 0.7


@dataclass(frozen=True)
class Placement:
    """Where a scan lies. Other scans are named by their places in the exam.

    Attributes:
        reference: The scan whose grid it is to take.
        first: The first stack of the volume that it goes into.
        via: The scan that it was registered to, or acquired with.
        transform: (4, 4), from the reference's world to its own, in RAS and mm.
        similarity: Of that registration.
        is_spare: It is a reformat or a thicker reconstruction of `first`, and adds nothing.
    """

    reference: int
    first: int
    via: int
    transform: list[list[float]]
    similarity: float = 1.0
    is_spare: bool = False


def survey(scans: Sequence[Scan]) -> dict[int, Placement | str]:
    """Each scan's placement, or why it has none. The best scans come first."""
    return _Survey(scans).run()


class _Survey:
    def __init__(self, scans: Sequence[Scan]) -> None:
        self.scans, self.leaders = scans, kinship.leaders(scans)
        self.echoes = {s for s in scans if any(kinship.are_echoes(s, other) for other in scans)}
        self.placed: dict[Scan, Placement] = {}
        self.problems: dict[Scan, str] = {}
        self.voxels = Comparer()
        self.usable = [*filter(self._is_usable, scans)]
        self.enhanced = self.voxels.enhanced(self.usable)

    def run(self) -> dict[int, Placement | str]:
        parts, waiting = [], self.usable
        while free := [scan for scan in waiting if scan not in self.leaders]:
            parts.append(self._grow(kinship.ranked(free)[0], kinship.ranked(waiting)))
            waiting = [scan for scan in waiting if scan not in self.placed]
        main, *others = sorted(parts, key=len, reverse=True) or [[]]
        for part in others:
            self._judge(part, main[0])
        for scan in waiting:
            self.problems[scan] = f"it must move with {self.leaders[scan].name}, which has failed"
        found = {scan: self.placed[scan] for part in (main, *others) for scan in part}
        return {self.scans.index(scan): own for scan, own in (found | self.problems).items()}

    def _is_usable(self, scan: Scan) -> bool:
        try:
            if scan.contrast.part == "phase" and scan not in self.leaders:
                raise SparsrError("it is phase, and no magnitude image on its grid can place it")
            self.voxels.image(scan)
        except Exception as error:
            self.problems[scan] = describe_error(error)
        return scan not in self.problems

    def _grow(self, reference: Scan, waiting: list[Scan]) -> list[Scan]:
        """Place all that can be on the reference. Each one placed may give another a hold."""
        index, part, count = self.scans.index(reference), [reference], 0
        self.placed[reference] = Placement(index, index, index, np.eye(4).tolist())
        while count < len(part):
            count = len(part)
            for scan in waiting:
                if scan not in self.placed and (found := self._place(scan, part)):
                    self.placed[scan] = found
                    part.append(scan)
        return part

    def _place(self, scan: Scan, part: list[Scan]) -> Placement | None:
        leader, reference = self.leaders.get(scan), part[0]
        if (leader and leader not in part) or kinship.are_opposite_sides(scan, reference):
            return None
        firsts = (o for o in part if self._is_reformat_of(scan, o) or self._joins(scan, o, part))
        first = next(firsts, scan)
        if leader:
            return self._beside(leader, scan, first)
        holds = kinship.holds_for(scan, [other for other in part if other not in self.leaders])
        for other in holds if first is scan else [first]:
            match = self.voxels.match(other, scan)
            transform = match.transform @ self.placed[other].transform
            if not match.failure and _share_a_centre(reference, scan, transform):
                found = self._beside(other, scan, first)
                return replace(found, transform=transform.tolist(), similarity=match.similarity)
        # A few reformatted slices may be too little to register, but they lie as their source does.
        return self._beside(first, scan, first) if scan.is_reformat and first is not scan else None

    def _is_reformat_of(self, scan: Scan, original: Scan) -> bool:
        if not (scan.is_reformat and original.is_sharp and not self.placed[original].is_spare):
            return False
        if not (original.contrast.may_equal(scan.contrast) and _share_a_centre(original, scan)):
            return False
        match = self.voxels.match(original, scan)
        return bool(match.failure) or match.same_contrast

    def _beside(self, other: Scan, scan: Scan, first: Scan) -> Placement:
        """The placement of a scan that lies as the other does."""
        via, is_spare = self.scans.index(other), first is not scan and first.is_sharp
        return replace(
            self.placed[other], via=via, first=self.scans.index(first), is_spare=is_spare
        )

    def _joins(self, scan: Scan, first: Scan, part: list[Scan]) -> bool:
        """Whether a stack belongs to the volume that `first` begins."""
        members = [own for own in part if self.scans[self.placed[own].first] is first]
        if not (scan.is_stack and 0 < len(members) < MOST_STACKS):
            return False
        if not (first.is_stack or _is_thinner_ct(first, scan)):
            return False
        for member in members:
            is_echo = not self.echoes.isdisjoint((scan, member))
            if not kinship.may_be_one_contrast(member, scan, is_echo=is_echo):
                return False
        is_same_phase = (first in self.enhanced) == (scan in self.enhanced)
        return is_same_phase and self.voxels.look_alike(first, scan)

    def _judge(self, part: list[Scan], reference: Scan) -> None:
        """Scans that match one another but not the reference are another part of the body.

        One contrast alone has failed, unless its headers say that it lies elsewhere.
        """
        own = part[0]
        volumes = {self.placed[scan].first for scan in part if scan not in self.leaders}
        sites = own.site[0], reference.site[0]
        is_elsewhere = (all(sites) and sites[0] != sites[1]) or not _share_a_centre(reference, own)
        if len(volumes) > 1 or is_elsewhere or kinship.are_opposite_sides(own, reference):
            return
        why = self.voxels.match(reference, own).failure or NO_OVERLAP
        problem = f"it cannot be registered to {reference.name}: {why}"
        self.problems |= dict.fromkeys(part, problem)


def _share_a_centre(first: Scan, second: Scan, transform: Array | None = None) -> bool:
    """Whether either holds the middle of the other. Stations of a spine share only their ends."""
    transform = np.eye(4) if transform is None else transform
    return second.holds(moved(transform, first.centre)) or first.holds(
        moved(np.linalg.inv(transform), second.centre)
    )


def _is_thinner_ct(first: Scan, scan: Scan) -> bool:
    """A CT's thick slices are computed from the same data as its thin ones."""
    covers = first.field_of_view > _MOST_OF_A_FIELD * scan.field_of_view
    return first.is_sharp and covers and first.contrast.name == scan.contrast.name == "CT"
