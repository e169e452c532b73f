"""Settling what an image's values mean, from its header and then from the values themselves."""

import math
from dataclasses import replace

import numpy as np

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import as_integers, blank, noted
from sparsr.io.label_maps import are_whole, looks_like_labels

_RADIANS = ((-math.pi, math.pi), (0.0, 2 * math.pi))
# Narrowest first: degrees, 12 bits stored or centred, milliradians (GE, Philips), and Siemens.
_PHASE_RANGES = (
    *_RADIANS,
    *((-180.0, 180.0), (0.0, 360.0), (0.0, 4096.0), (-2048.0, 2048.0)),
    *((-1000 * math.pi, 1000 * math.pi), (-4096.0, 4096.0)),
)
# A `mask` with more values than this may be a masked scan, so its values have to confirm it.
_MOST_MASK_VALUES = 32


def as_declared(image: Image, labels: bool | None, stored: np.dtype | None) -> Image:
    """Return a header with the caller's word on labels applied, and a label map's own type."""
    if labels:
        return replace(image, meaning="labels")
    if image.meaning != "labels":
        return image
    if labels is False:
        return replace(image, meaning="intensity")
    return replace(image, pixels=blank(image.shape, stored or image.dtype))


def as_decoded(image: Image, labels: bool | None, stored: np.dtype | None) -> Image:
    """Return a decoded image with the meaning that its values bear out."""
    if image.meaning == "phase":
        return _with_phase_range(image)
    if labels is not None:
        return image
    is_declared = image.meaning == "labels"
    if _is_label_map(image, stored) and are_whole(image.pixels, stored):
        pixels = np.rint(image.pixels) if image.dtype.kind == "f" else image.pixels
        image = replace(image, pixels=as_integers(pixels, stored), meaning="labels")
        note = "taken as a label map, by its few values in flat regions; --no-labels overrides"
        return image if is_declared else noted(image, note)
    if is_declared:
        note = "it is marked as a label map, but its values are intensities; --labels overrides"
        return noted(replace(image, meaning="intensity"), note)
    return image


def _is_label_map(image: Image, stored: np.dtype | None) -> bool:
    if image.meaning == "labels":
        if not image.metadata.get("named_as_mask"):
            return True
        is_few = len(np.unique(image.pixels)) <= _MOST_MASK_VALUES
        return is_few or looks_like_labels(image.pixels, image.spatial_axes, stored)
    is_volume = len(image.spatial_axes) == 3 and not image.colour and image.gradients is None
    if not is_volume or not looks_like_labels(image.pixels, image.spatial_axes, stored):
        return False
    # A blanked scan and a lone screen capture are flat too, so a scanner's header decides for them.
    is_from_scanner = image.modality is not None or "dicom" in image.metadata
    is_lone_slice = any(image.shape[axis] == 1 for axis in image.spatial_axes)
    return not (is_from_scanner and (is_lone_slice or np.ptp(image.pixels) == 0))


def _with_phase_range(image: Image) -> Image:
    """Find the scale of phase that is not in radians, as sidecars say only `arbitrary` for it."""
    values = np.nan_to_num(image.pixels, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if image.phase_range != _RADIANS[0]:
        return image
    in_radians = image.metadata.get("sidecar", {}).get("Units") == "rad"
    known = _RADIANS if in_radians else _PHASE_RANGES
    fitting = next((ends for ends in known if _holds(ends, low, high)), None)
    # Phase that wraps reaches both ends of its range, so a much wider range is not its own.
    is_filled = fitting and high - low > 0.9 * (fitting[1] - fitting[0])
    if not is_filled and not in_radians and _wraps(values, high - low):
        fitting = low, high
    if fitting is None:
        note = "its phase is unwrapped, so it is restored like any other values"
        return noted(replace(image, meaning="intensity"), note)
    return replace(image, phase_range=fitting)


def _holds(ends: tuple[float, float], low: float, high: float) -> bool:
    slack = 1e-3 * (ends[1] - ends[0])  # scanners round pi to their integer steps
    return ends[0] - slack <= low and high <= ends[1] + slack


def _wraps(values: Array, span: float) -> bool:
    """Tell whether neighbours ever lie at nearly opposite ends of the values' span."""
    steps = (np.abs(np.diff(values, axis=axis)) for axis in range(values.ndim))
    return any((step > 0.9 * span).any() for step in steps)
