"""Spheres planted in a scan, to see whether restoring erases lesions or invents them."""

import numpy as np
from scipy import ndimage

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.evaluation.bench.cases import Case, Files, volume
from sparsr.evaluation.bench.conditions import Trial
from sparsr.geometry.tiling import box_between

DIAMETERS = (2, 3, 4, 5, 6)  # mm
_CONTRAST = 0.2  # of the data range
_PER_DIAMETER = 12  # half of them bright, and half dark
_APART = 16  # mm, so that one sphere's blur does not reach the next
_JITTER = 0.19  # of that: 3 mm either way, which spans a thick slice
_MARGIN = 5  # mm around a sphere, where its own blur falls


def planted_volume(name: str, files: Files) -> list[Case]:
    return [plant(case) for case in volume(name, files)]


def plant(case: Case) -> Case:
    """Add bright and dark spheres, in equal numbers, to the smoothest tissue.

    The labels are each sphere's diameter, negative for a dark one.
    """
    spacing = np.array(case.image.spacing)
    centres = _sites(case, spacing)
    if len(centres) < 2 * len(DIAMETERS):
        raise SparsrError(f"{case.name}: too little tissue to plant lesions in")
    reach = np.ceil(max(DIAMETERS) / 2 / spacing).astype(int)
    offsets = np.moveaxis(np.indices(2 * reach + 1), 0, -1).reshape(-1, 3) - reach
    distances = np.linalg.norm(offsets * spacing, axis=1)
    labels = np.zeros(case.truth.shape, np.int8)
    for number, centre in enumerate(centres[: len(centres) // 2 * 2]):
        diameter = DIAMETERS[number // 2 % len(DIAMETERS)]
        labels[*(centre + offsets[distances <= diameter / 2 + 0.01]).T] = diameter * (-1) ** number
    return case.holding(case.truth + np.float32(_CONTRAST) * np.sign(labels), labels)


def measure_lesions(result: Array, trial: Trial) -> dict[str, float]:
    """The share of the contrast that is left, by diameter, and the worst errors elsewhere.

    Bright and dark spheres cancel any error that the tissue under them shares.
    """
    case = trial.case
    assert case.labels is not None
    if not case.labels.any():
        raise SparsrError(f"{case.name}: no planted lesion is left after cropping")
    error, signs = result - case.truth, np.sign(case.labels)
    kept = {
        f"contrast_{diameter}mm": 1 + float((error * signs)[inside].mean()) / _CONTRAST
        for diameter in DIAMETERS
        if (inside := np.abs(case.labels) == diameter).any()
    }
    window = [2 * round(_MARGIN / step) + 1 for step in case.image.spacing]
    elsewhere = case.head & ~ndimage.maximum_filter(case.labels != 0, window)
    worst = float(np.percentile(np.abs(error[elsewhere]), 99.9))
    return {"contrast": float(np.mean([*kept.values()])), **kept, "error_99.9": worst}


def _sites(case: Case, spacing: Array) -> Array:
    """Points of a jittered lattice in smooth tissue that is bright enough for a dark sphere."""
    steps = np.ceil(_APART / spacing).astype(int)
    ranges = tuple(
        slice(step, n - step, step) for n, step in zip(case.truth.shape, steps, strict=True)
    )
    lattice = np.mgrid[ranges].reshape(3, -1).T
    jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, lattice.shape)
    sites = lattice + np.round(jitter * steps).astype(int)
    around = [case.truth[box_between(site - steps // 4, site + steps // 4 + 1)] for site in sites]
    tissue = [index for index, block in enumerate(around) if block.mean() > 1.25 * _CONTRAST]
    tissue.sort(key=lambda index: around[index].std())
    return sites[tissue[: _PER_DIAMETER * len(DIAMETERS)]]
