"""Sorting scans into exams. An exam is one patient's one study, and in doubt scans stay apart."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sparsr.exams.scans import Scan

_DATA_TYPES = ("anat", "dwi")  # BIDS's folders, which part one session's scans


@dataclass(frozen=True, eq=False)
class Exam:
    """`folder` is where its results go, below the output folder."""

    folder: Path
    scans: tuple[Scan, ...]


def exams_among(scans: Sequence[Scan], named: Collection[Path], *, is_bids: bool) -> list[Exam]:
    """`named` are the inputs as they were given."""
    places: dict[object, list[Scan]] = defaultdict(list)
    for scan in scans:
        has_study = "StudyInstanceUID" in scan.identity and not is_bids
        places[(scan.source.key is None, None if has_study else _place(scan))].append(scan)
    groups = list(places.values()) if is_bids else _by_identity(places.values(), named)
    folders = [_shared_folder(group) for group in groups] if is_bids else _folders(groups)
    return [Exam(*own) for own in zip(folders, map(_with_agent, groups), strict=True)]


def agree(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    """Whether two identities differ in nothing that both state."""
    return all(second.get(key, value) == value for key, value in first.items())


def _place(scan: Scan) -> Path:
    """The folder of a file, or of a series' folder, stands for a study that is not stated."""
    path = scan.source.path.absolute()
    if scan.source.is_folder and _home(scan).name != scan.source.name.stem:
        return path  # it holds several series
    return path.parent.parent if path.parent.name in _DATA_TYPES else path.parent


def _by_identity(places: Iterable[list[Scan]], named: Collection[Path]) -> list[list[Scan]]:
    """Scans that were named one by one make one exam, unless two folders have the same contrast."""
    groups = [group for place in places for group in _parted(place)]
    picked = [group for group in groups if all(scan.source.path in named for scan in group)]
    scans = [scan for group in picked for scan in group]
    contrasts = Counter(name for group in picked for name in {s.contrast.name for s in group})
    if len(picked) < 2 or max(contrasts.values()) > 1 or len(_parted(scans)) > 1:
        return groups
    return [scans, *(group for group in groups if group not in picked)]


def _parted(scans: list[Scan]) -> list[list[Scan]]:
    """A scan that states less joins the one group that it agrees with, and none if several do."""
    alike: dict[frozenset[tuple[str, str]], list[Scan]] = defaultdict(list)
    for scan in scans:
        alike[frozenset(scan.identity.items())].append(scan)
    groups: list[tuple[dict[str, str], list[Scan]]] = []
    for stated in sorted(alike, key=len, reverse=True):
        fitting = [group for group in groups if agree(group[0], dict(stated))]
        if len(fitting) == 1:
            fitting[0][0].update(stated)
            fitting[0][1].extend(alike[stated])
        else:
            groups.append((dict(stated), alike[stated]))
    return [members for _, members in groups]


def _home(scan: Scan) -> Path:
    """The folder that holds a scan's files, in the tree that the output mirrors."""
    name = scan.source.name
    if not scan.source.is_folder:
        return name.parent.parent if name.parent.name in _DATA_TYPES else name.parent
    return name.with_name(name.stem.removesuffix(f"_series-{scan.source.key}"))


def _shared_folder(scans: Sequence[Scan]) -> Path:
    return Path(os.path.commonpath([_home(scan) for scan in scans]))


def _folders(groups: Sequence[Sequence[Scan]]) -> list[Path]:
    """Each exam's folder mirrors its input's. Exams that share one get a folder each within it."""
    homes = [_shared_folder(group) for group in groups]
    homes = homes if len(set(homes)) > 1 else [Path()] * len(homes)
    sharing = Counter(str(home).casefold() for home in homes)
    folders, seen = [], Counter[str]()
    for home, group in zip(homes, groups, strict=True):
        folder = home / _study_name(group) if sharing[str(home).casefold()] > 1 else home
        seen[key := str(folder).casefold()] += 1
        is_numbered = seen[key] > 1 or folder == home / "study"
        folders.append(folder.with_name(f"{folder.name}-{seen[key]}") if is_numbered else folder)
    return folders


def _study_name(scans: Sequence[Scan]) -> str:
    """A name that stays when other studies come, and that tells nothing of the patient."""
    stated = {key: value for scan in scans for key, value in scan.identity.items()}
    if uid := stated.get("StudyInstanceUID"):
        return "study-" + hashlib.sha256(uid.encode(errors="replace")).hexdigest()[:8]
    parts = [f"{key[:3]}-{stated[key]}" for key in ("subject", "session") if key in stated]
    return "_".join(parts) or "study"


def _with_agent(scans: Sequence[Scan]) -> tuple[Scan, ...]:
    """An agent stays in the body, so every scan that follows one with it has it too."""
    enhanced = [own for own in scans if own.contrast.after_agent and not own.precedes_its_agent]

    def settled(scan: Scan) -> Scan:
        is_open = scan.contrast.after_agent is None
        has_agent = any(map(scan.follows, enhanced)) if is_open else scan in enhanced
        return replace(scan, contrast=replace(scan.contrast, after_agent=has_agent))

    return tuple(map(settled, scans))
