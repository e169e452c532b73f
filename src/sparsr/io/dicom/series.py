"""Splitting files into series, and choosing one."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsr.io.base import Refusal, Request
from sparsr.io.dicom import Series, dicom_files
from sparsr.io.dicom.frames import Frame, frames_in, is_lost_slice, series_uid_in
from sparsr.io.dicom.stack import Stack, stack_of

_SAME_DIRECTION = 2e-3
_PLANES = ("sagittal", "coronal", "axial")

Found = tuple[Series, Stack | None]


def gather(files: Sequence[Path]) -> list[Found]:
    """Return the series in these files, each with its stack or else with its problem."""
    frames: list[Frame] = []
    damaged: list[Path] = []
    for file in files:
        try:
            frames += frames_in(file)
        except Exception:
            # The library's message is not passed on, as it can quote a patient's details.
            damaged.append(file)
    settled = {*damaged, *(frame.file for frame in frames)}
    damaged += [file for file in files if file not in settled and is_lost_slice(file, frames)]
    groups = sorted(_split(frames), key=_listing_order)
    totals, seen = Counter(group[0].number for group in groups), Counter[int]()
    found = []
    for group in groups:
        number = group[0].number
        seen[number] += 1
        found.append(
            _described(f"{number}-{seen[number]}" if totals[number] > 1 else f"{number}", group)
        )
    return _with_damaged(found, [group[0].kind[0] for group in groups], damaged)


def _with_damaged(found: list[Found], series_uids: list[str], damaged: list[Path]) -> list[Found]:
    """Refuse each series that a damaged file may belong to: a lost end slice leaves no gap.

    Damaged files that name none of several series are listed last, under the key `damaged`.
    """
    claimed = {file: series_uid_in(file) for file in damaged}
    listed = []
    for (series, stack), series_uid in zip(found, series_uids, strict=True):
        own = [file for file in damaged if claimed[file] == series_uid or len(found) == 1]
        listed.append((_spoiled(series, own), None) if own else (series, stack))
    strays = [file for file in damaged if claimed[file] not in series_uids and len(found) != 1]
    return [*listed, (_spoiled(Series("damaged", ()), strays), None)] if strays else listed


def _spoiled(series: Series, damaged: list[Path]) -> Series:
    others = f", as are {len(damaged) - 1} more files" if damaged[1:] else ""
    frames = series.frames + tuple((file, 0) for file in damaged)
    problem = f"{damaged[0].name} is truncated or damaged{others}"
    return Series(
        series.key,
        frames,
        modality=series.modality,
        description=series.description,
        problem=problem,
    )


def chosen(request: Request) -> tuple[Series, Stack]:
    """Return the series that a request names, or the only one."""
    if isinstance(request.series, Series):
        wanted = request.series
        found = [entry for entry in gather(wanted.files) if wanted.frames[0] in entry[0].frames]
    else:
        files = dicom_files(request.path, False) or dicom_files(request.path, True)
        found = _matching(gather(files), request.series)
    if not found:
        raise Refusal("holds no DICOM image")
    series, stack = found[0]
    if stack is None:
        raise Refusal(str(series.problem))
    return series, stack


def _matching(found: list[Found], key: str | int | None) -> list[Found]:
    keys = ", ".join(series.key for series, _ in found)
    if key is not None:
        matches = [entry for entry in found if entry[0].key == str(key)]
        if found and not matches:
            raise Refusal(f"has no series {key}; it has {keys}")
        return matches
    if len(found) > 1:
        raise Refusal(f"holds {len(found)} series ({keys}); choose one with --series")
    return found


def _split(frames: list[Frame]) -> list[list[Frame]]:
    """Group frames by kind and orientation. A second copy of a file counts once."""
    distinct = {
        (frame.kind, frame.instance, frame.time, str(frame.position)): frame for frame in frames
    }
    kinds: dict[tuple, list[list[Frame]]] = defaultdict(list)
    for frame in distinct.values():
        groups = kinds[frame.kind]
        group = next((group for group in groups if _parallel(group[0], frame)), None)
        if group is None:
            groups.append([frame])
        else:
            group.append(frame)
    return [
        sorted(group, key=lambda frame: frame.time) for groups in kinds.values() for group in groups
    ]


def _parallel(one: Frame, other: Frame) -> bool:
    if one.orientation is None or other.orientation is None:
        return True
    return bool(np.abs(one.orientation - other.orientation).max() < _SAME_DIRECTION)


def _listing_order(group: list[Frame]) -> tuple:
    series_uid, echo_number, echo_time, *rest = group[0].kind
    return (
        group[0].number,
        str(series_uid),
        echo_number or 0,
        echo_time or 0,
        str(rest),
        group[0].time,
    )


def _described(key: str, group: list[Frame]) -> Found:
    first = group[0]
    frames = tuple((frame.file, frame.index) for frame in group)
    series = Series(key, frames, modality=first.modality, description=first.description)
    try:
        stack = stack_of(group)
    except Refusal as refusal:
        return replace(series, problem=str(refusal)), None
    columns = stack.affine[:3, :3]
    return replace(
        series,
        shape=stack.shape,
        spacing=tuple(np.linalg.norm(columns, axis=0).tolist()),
        thickness=first.thickness,
        plane=_PLANES[np.abs(columns[:, 2]).argmax()],
    ), stack
