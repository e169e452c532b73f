"""napari's reader and writers for sparsr's formats."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import napari
from napari.layers import Layer
from napari.utils.notifications import show_info, show_warning

import sparsr
from sparsr import Image, SparsrError, io
from sparsr.napari.layers import LayerData, layers_in, shared_world
from sparsr.napari.sources import Source, in_memory
from sparsr.napari.worlds import is_volume_scan, own_world

type Paths = str | Sequence[str]


def reader_for(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    """napari offers every folder to every reader, and only those with DICOM files are sparsr's."""
    first = _listed(path)[0]
    if first.is_dir() and (first.suffix == ".zarr" or not any(map(io.is_dicom, first.rglob("*")))):
        return None
    return read


def read(paths: Paths) -> list[LayerData]:
    """The layers of every image. Scans share the world of those that are open, or of the first."""
    layers, shared = [], shared_world(_open_layers())
    for name, image in _images(_listed(paths)):
        world = own_world(image)
        if is_volume_scan(image):
            world = shared = world if shared is None else shared
        layers += layers_in(world, image, name)
        for note in image.notes:
            show_info(f"{name}: {note}")
    return layers


def save(source: Source, path: str) -> list[str]:
    """The file dialog has asked before a file is replaced. Return what the format cannot hold."""
    return sparsr.save(in_memory(source.image), path, overwrite=True)


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write(path, Layer.create(data, attributes, "image"))


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write(path, Layer.create(data, attributes, "labels"))


def _write(path: str, layer: Layer) -> list[str]:
    try:
        lost = save(Source.of(layer, among=_open_layers()), path)
    except SparsrError as error:  # napari swallows a ValueError, and with it the cause
        raise OSError(str(error)) from error
    for sentence in lost:
        show_info(sentence)
    return [path]


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str) else list(map(Path, paths))


def _open_layers() -> Sequence[Layer]:
    """napari does not tell a reader or a writer which viewer has called it."""
    viewer = napari.current_viewer()
    return viewer.layers if viewer else ()


def _images(paths: list[Path]) -> Iterator[tuple[str, Image]]:
    if len(paths) > 1 and all(map(io.is_dicom, paths)):  # slices that are opened as a stack
        for folder in dict.fromkeys(path.parent for path in paths):
            listed = io.list_series(folder)
            yield from _series(folder, [own for own in listed if set(own.files) & set(paths)])
        return
    for path in paths:
        stem, suffix = io.split_name(path)
        if path.is_dir() or not suffix:  # a folder or an archive
            yield from _series(path, io.list_series(path, recursive=True))
        else:
            yield stem, sparsr.load(path)


def _series(path: Path, listed: list[io.Series]) -> list[tuple[str, Image]]:
    """One bad series does not keep the rest shut. Names leave out all that an operator typed."""
    found, errors = [], []
    for series in listed:
        name = " ".join(filter(None, ["series", series.key, series.plane, series.traits]))
        try:
            found.append((name, sparsr.load(path, series=series)))
        except SparsrError as error:
            errors.append(error)
    if not found:
        raise errors[0] if errors else SparsrError(f"{path}: it holds no DICOM images")
    for problem in errors:
        show_warning(str(problem))
    return found
