"""Finding the images in a TIFF file, so that none is dropped or made up."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast
from xml.etree import ElementTree

import tifffile

from sparsr.io.base import Refusal, Request

_DESCRIPTION = 270
_UNDESCRIBED = ("generic", "uniform")


@dataclass(frozen=True)
class Contents:
    """A file's images, each a tifffile page or series, with their numbers among the series."""

    tiff: Any
    flavour: str
    parts: list[Any]
    first_index: int
    files: tuple[Path, ...]
    notes: list[str]


@contextmanager
def contents_of(request: Request) -> Iterator[Contents]:
    """Open a file, and list the images that the request asks for."""
    with tifffile.TiffFile(request.path) as tiff:
        _check_directories(tiff)
        if tiff.is_ome:  # tifffile prefers Micro-Manager's own index, which has no calibration
            cast(Any, tiff).is_mmstack = False
        files = _companions(tiff, request.path)
        missing = sum(not file.is_file() for file in files)
        if missing:
            notes = [f"{missing} other files of its OME set are missing, so it is read alone"]
            flavour, files, parts = "ome", [], _pages(tiff, notes)
        else:
            notes = []
            flavour, parts = _described_parts(tiff, notes)
        first = 0
        if request.series is not None:
            if str(request.series) not in map(str, range(1, len(parts) + 1)):
                raise Refusal(f"has no image {request.series}; it has 1 to {len(parts)}")
            first = int(request.series) - 1
            parts = parts[first : first + 1]
        yield Contents(tiff, flavour, parts, first, (request.path, *files), notes)


def _check_directories(tiff: Any) -> None:
    """tifffile stops at a broken link between pages, which would drop the rest unnoticed."""
    if not len(tiff.pages):
        raise Refusal("truncated or damaged: it has no page")
    if _DESCRIPTION in _listed_tags(tiff) and _DESCRIPTION not in tiff.pages.first.tags:
        raise Refusal("truncated or damaged: its description of the axes is cut off")
    if tiff.is_scanimage or tiff.is_lsm or tiff.is_ndpi:
        return
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise Refusal(f"truncated or damaged after page {len(tiff.pages)}")


def _listed_tags(tiff: Any) -> list[int]:
    """Return the tags in the first directory, with those that tifffile could not read."""
    layout, file = tiff.tiff, tiff.filehandle
    file.seek(tiff.pages.first.offset)
    [count] = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    return [
        struct.unpack_from(tiff.byteorder + "H", file.read(layout.tagsize))[0] for _ in range(count)
    ]


def _companions(tiff: Any, path: Path) -> list[Path]:
    """Return the other files over which an OME set is spread."""
    if not tiff.is_ome:
        return []
    root = ElementTree.fromstring(tiff.ome_metadata)
    links = root.iterfind(".//{*}TiffData/{*}UUID")
    names = {link.get("FileName", "") for link in links if link.text != root.get("UUID")}
    return [path.parent / name for name in sorted(names - {path.name, ""})]


def _described_parts(tiff: Any, notes: list[str]) -> tuple[str, list[Any]]:
    series = tiff.series
    kind = series[0].kind
    if kind in _UNDESCRIBED:
        stated = (tiff.imagej_metadata or {}).get("images", 1)
        if stated > len(tiff.pages):
            raise Refusal(f"truncated or damaged: it has {len(tiff.pages)} of {stated} images")
        return "plain", _pages(tiff, notes)
    if any(entry.dataoffset is None and any(page is None for page in entry) for entry in series):
        raise Refusal("truncated or damaged: planes that its description lists are missing")
    if any(entry.is_pyramidal for entry in series):
        notes.append("the pyramid's reduced copies are not carried over")
    return kind if kind in ("ome", "imagej") else "shaped", list(series)


def _pages(tiff: Any, notes: list[str]) -> list[Any]:
    pages = [page.aspage() for page in tiff.pages]
    full = [page for page in pages if not page.is_reduced] or pages
    if len(full) < len(pages):
        notes.append("thumbnails and reduced copies are not carried over")
    return full
