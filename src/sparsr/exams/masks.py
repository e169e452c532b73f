"""Finding the scan that each mask was drawn on."""

import os
from collections.abc import Sequence
from pathlib import Path

from sparsr.exams import words
from sparsr.exams.scans import Scan, bids_parts, stem_of
from sparsr.exams.studies import Exam, agree


def owner_of(mask: Scan, exams: Sequence[Exam]) -> Scan | str:
    """The scan whose grid the mask shares, or why there is none.

    Scanners give many patients the same grid, so it must be of the one exam that lies nearest.
    """
    sharing = {
        exam: scans
        for exam in _nearest(mask, [exam for exam in exams if _may_be_of(mask, exam)])
        if (scans := [scan for scan in exam.scans if mask.lies_on(scan)])
    }
    if len(sharing) > 1:
        likeness = {exam: max(_likeness(mask, s)[:2] for s in sharing[exam]) for exam in sharing}
        sharing = {e: sharing[e] for e in sharing if likeness[e] == max(likeness.values())}
    if len(sharing) != 1:
        return f"a mask on the grid of {'scans of several exams' if sharing else 'no scan'}"
    return max(*sharing.values(), key=lambda scan: _likeness(mask, scan))


def _may_be_of(mask: Scan, exam: Exam) -> bool:
    """A date in a mask's name may be the day that it was drawn."""
    stated = {key: value for key, value in mask.identity.items() if key != "day"}
    return all(agree(stated, scan.identity) for scan in exam.scans)


def _nearest(mask: Scan, exams: list[Exam]) -> list[Exam]:
    """Those in the smallest tree that holds the mask and any exam."""

    def depth(exam: Exam) -> int:
        paths = mask.source.path, exam.scans[0].source.path
        return len(Path(os.path.commonpath([path.absolute() for path in paths])).parts)

    depths = [*map(depth, exams)]
    return [exam for exam, own in zip(exams, depths, strict=True) if own == max(depths)]


def _likeness(mask: Scan, scan: Scan) -> tuple[float, ...]:
    """Several scans can have one grid. The mask's sidecar tells them apart, or else its name."""
    ours = set(words.plain(mask.source.name.as_posix()).split())
    theirs = set(words.plain(scan.source.name.with_name(stem_of(scan.source)).as_posix()).split())
    named = words.first_match(words.WEIGHTINGS, words.plain(stem_of(mask.source)))
    is_linked = scan.source.key is None and scan.source.path.name in mask.links
    shared_entities = bids_parts(mask.source)[0].items() & bids_parts(scan.source)[0].items()
    return (
        is_linked,
        len(shared_entities) or len(ours & theirs),
        named == scan.contrast.name,
        mask.has_grid_of(scan),
        not scan.is_reformat,
        scan.is_anatomical,
        -len(theirs - ours),
    )
