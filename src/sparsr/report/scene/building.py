"""Putting a scene together from an input, its result and the run's record."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from sparsr._core.types import Array
from sparsr.geometry.axes import slice_axis
from sparsr.image import SPATIAL_AXES, Image
from sparsr.report.parts import SCENE, Parts
from sparsr.report.scene import scales
from sparsr.report.scene.chunks import CHUNK
from sparsr.report.scene.colours import unusual_white
from sparsr.report.scene.fitting import ROOM_BESIDE_IT, ROOM_IN_A_PAGE, fittings, losses
from sparsr.report.scene.layers import Layer
from sparsr.report.scene.scales import Measured, Scale, Window
from sparsr.report.scene.upright import Upright, states_orientation
from sparsr.report.wording import Record, is_fusion


@dataclass(frozen=True, eq=False)
class Subject:
    """What is shown.

    Attributes:
        other_stacks: Those of a fusion after the first, in the record's order.
        reference: A volume that the result was aligned to.
    """

    acquired: Image
    result: Image
    record: Record
    uncertainty: Image | None = None
    other_stacks: Sequence[Image] = ()
    reference: Image | None = None

    @property
    def transform(self) -> Array:
        """(4, 4), from the result's world to the input's."""
        alignment = self.record.get("alignment")
        return np.array(alignment["transform"]) if alignment else np.eye(4)


def write_scene(subject: Subject, parts: Parts) -> None:
    """A volume that is thinned to fit the page is written again, fuller, to lie beside it."""
    layers = _layers(subject)
    noise = 0 if subject.record.get("channels") else subject.record.get("noise") or 0
    fitted = _written(fittings(layers, noise, ROOM_IN_A_PAGE), parts)
    has_fuller = False
    if _voxels(fitted) < _voxels(layers):
        roomier = fittings(layers, noise, ROOM_BESIDE_IT)
        fuller = takewhile(lambda found: _voxels(found[0]) > _voxels(fitted), roomier)
        if has_fuller := bool(beside := _written(fuller, parts.fuller)):
            _describe(parts.fuller, subject, layers, beside, has_fuller=False)
    _describe(parts, subject, layers, fitted, has_fuller=has_fuller)


def _written(choices: Iterator[tuple[list[Layer], float]], parts: Parts) -> list[Layer]:
    """The first that does fit, if any. Sizes were foreseen from a sample, and are seldom wrong."""
    for layers, room in choices:
        if sum(parts.put(*part) for layer in layers for part in layer.parts()) <= room:
            return layers
        parts.clear()
    return []


def _voxels(layers: Sequence[Layer]) -> int:
    return math.prod(layers[0].upright.shape)


def _describe(
    parts: Parts, subject: Subject, whole: list[Layer], fitted: list[Layer], *, has_fuller: bool
) -> None:
    more = {"losses": losses(whole, fitted), "hasFuller": has_fuller}
    parts.put(SCENE, json.dumps(_description(subject, fitted) | more, allow_nan=False).encode())


def _layers(subject: Subject) -> list[Layer]:
    acquired, result, same = Upright.of(subject.acquired), Upright.of(subject.result), np.eye(4)
    own, windows = _by_member(acquired, partial(scales.scale_for, acquired.image))
    title = "Original" if acquired.image.kind == "photo" else "Acquired"
    title = "Stack 1" if is_fusion(subject.record) else title
    layers = [
        Layer("result", "Result", result, _for_result(own, subject.result), same, windows),
        Layer("acquired", title, acquired, own, subject.transform),
        *_other_stacks(subject),
    ]
    if subject.uncertainty is not None:
        errors = Upright.of(subject.uncertainty)
        own, windows = _by_member(errors, scales.error_scale)
        layers.append(Layer("error", "Error map", errors, own, same, windows))
    if subject.reference is not None:
        reference = Upright.of(subject.reference)
        own, windows = _by_member(reference, partial(scales.scale_for, reference.image))
        layers.append(Layer("reference", "Reference", reference, own[:1], same, windows[:1]))
    return layers


def _for_result(own: tuple[Scale, ...], result: Image) -> tuple[Scale, ...]:
    """The input's scales, though its whole numbers may have become fractions."""
    is_whole = result.dtype.kind != "f"
    return tuple(replace(s, is_whole=is_whole) if isinstance(s, Measured) else s for s in own)


def _other_stacks(subject: Subject) -> Iterator[Layer]:
    """Each where the fusion found it to lie, and in the result's units."""
    found = zip(subject.other_stacks, subject.record.get("stacks", ())[1:], strict=False)
    for number, (image, stack) in enumerate(found, 2):
        if not stack["left_out"]:
            upright, pose = Upright.of(image), np.array(stack["pose"]) @ subject.transform
            own = scales.scale_for(image, upright.pixels)[:1]
            yield Layer(f"stack{number}", f"Stack {number}", upright, own, pose, gain=stack["gain"])


def _by_member(
    upright: Upright, choose: Callable[[Array], tuple[Scale, Window]]
) -> tuple[tuple[Scale, ...], tuple[Window, ...]]:
    """What is chosen for each channel, for each of its members: frames in time must look alike."""
    image, shape = upright.image, upright.pixels.shape[:-4]
    letters = _series_letters(image)
    channels = "CT" if image.gradients is not None else "C"
    by_channel: dict[tuple[int, ...], tuple[Scale, Window]] = {}
    found = []
    for index in np.ndindex(shape):
        key = tuple(at if own in channels else -1 for at, own in zip(index, letters, strict=True))
        if key not in by_channel:
            members = tuple(slice(None) if at < 0 else at for at in key)
            by_channel[key] = choose(upright.pixels[members])
        found.append(by_channel[key])
    return tuple(scale for scale, _ in found), tuple(window for _, window in found)


def _description(subject: Subject, layers: Sequence[Layer]) -> dict[str, Any]:
    image, scene = subject.acquired, layers[0].upright
    colour = (image.colour or "L").replace("CMYK", "RGB")
    return {
        "shape": scene.shape,
        "chunk": CHUNK,
        "toWorld": scene.to_world.tolist(),
        "unit": None if image.unstated_spacing else image.unit,
        "kind": image.kind,
        "isAnatomical": states_orientation(scene.image),
        "planes": scene.planes(),
        "firstPlane": _first_plane(subject, layers[1], scene),
        "meaning": image.meaning,
        "colour": colour if scales.is_coloured(image) else None,
        "white": unusual_white(image) if scales.is_coloured(image) else None,
        "isCt": scales.is_ct(image),
        "series": _series(image),
        "steps": [scale.step for scale in layers[0].scales],
        "layers": [layer.description(scene) for layer in layers],
    }


def _first_plane(subject: Subject, acquired: Layer, scene: Upright) -> int:
    """A plane across the acquired slices, since that is where restoring them shows."""
    across = slice_axis(subject.acquired)
    if scene.is_flat or across is None:
        return 0
    row = (acquired.upright.to_file @ acquired.from_scene(scene))[across, :3]
    return 1 if np.abs(row).argmax() == 2 else 0


def _series_letters(image: Image) -> list[str]:
    return [letter for letter in image.axes if letter not in SPATIAL_AXES + "S"]


def _series(image: Image) -> list[dict[str, Any]]:
    """For each axis of members, what it is called, and a remark on each place along it."""
    found = []
    for letter in _series_letters(image):
        count = image.shape[image.axes.index(letter)]
        frames = "Volume" if len(image.spatial_axes) == 3 else "Frame"
        title = {"C": "Channel", "T": frames}.get(letter, f"Axis {letter}")
        remarks = [""] * count
        if letter == "T" and image.gradients is not None and len(image.gradients) == count:
            remarks = [f"b = {b:.0f}" if math.isfinite(b) else "" for b in image.gradients[:, 3]]
        found.append({"title": title, "remarks": remarks})
    return found
