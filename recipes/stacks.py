"""The cascade's models for thick slices: of MRI, as each kind of sequence makes them, and of CT."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import sparsr
from recipes import phantoms
from recipes.data import hounsfield_volumes, rotated_volume, volumes
from sparsr._core.types import Array
from sparsr.model import Model

MILLION = 10**6
CT_RANGE = 1200  # HU; about what sparsr finds in a CT with some bone

# Real slices are from 2 to 10 mm thick, so the anatomy is seen at many scales. Matches add 0.05 dB
# for half as much time again, which more stages put to better use.
COMMON = {"reach": 0, "shrink": 2.5, "passes": 8, "balanced": 7, "samples": 2 * MILLION}
NOISY = COMMON | {"noise": 0.01, "noise_spread": 4, "rician": True}
USUAL_GAPS = {"blur": "slice:0.9", "thickness_spread": 1.2, "unsure_profile": True}
SMALL = {"stages": 9, "parents": 8, "children": 8, "samples": 3 * MILLION // 2}
MEDIUM = {"stages": 9, "parents": 12, "children": 8}
LARGE = {"stages": 12, "parents": 16, "children": 16, "samples": 4 * MILLION}
NEAR_SCALE = {"shrink": 3, "skew": 3}  # most slices are near the sharp scans' scale
LARGEST = LARGE | NEAR_SCALE | {"children": 24, "samples": 8 * MILLION, "passes": 10, "balanced": 8}
LARGE_NEAR = LARGE | NEAR_SCALE | {"shrink": 2.4, "samples": 5 * MILLION, "stages": 8}
HALF_GAPS = {"blur": "slice:0.56", "thickness_spread": 1.4}  # wider ones are rare in thick slices

# By the name's ending: the options, and the size at each factor, which follows how common that
# anisotropy is. The small ones would gain 0.15 to 0.25 dB as large ones, but all the models must
# fit in 60 MB. A 3-D sequence thicker than 4 is rare, and is restored at the scale of 4. At 2,
# a slice covers two samples whatever its gap, so one model serves all.
MRI: dict[str, tuple[dict[str, Any], dict[int, dict[str, Any]]]] = {
    "-noisy": (NOISY | USUAL_GAPS, {2: LARGE_NEAR, 3: LARGE_NEAR, 4: LARGEST, 6: LARGE_NEAR}),
    "-gap": (
        NOISY | {"blur": "slice:0.48", "thickness_spread": 1.5},
        {3: SMALL, 4: SMALL, 6: LARGE_NEAR | HALF_GAPS | {"stages": 11, "balanced": 11}},
    ),
    "-band": (NOISY | {"blur": "band:1", "shrink": 1.8}, {2: SMALL, 3: SMALL, 4: LARGE_NEAR}),
    "": (
        COMMON | {"blur": "fwhm:1", "shrink": 1.3},
        {2: SMALL, 3: MEDIUM, 4: MEDIUM | {"children": 16, "samples": 3 * MILLION}, 6: MEDIUM},
    ),
}
CT_SIZES = {2: SMALL, 3: SMALL, 4: LARGE | {"children": 12, "balanced": 10}, 6: MEDIUM}
CT = COMMON | USUAL_GAPS
CT |= {"blur": "slice:1", "shrink": 1.5, "noise": 0.005, "noise_spread": 4}


def build(data: Path) -> Iterator[tuple[str, Callable[[], Model]]]:
    @cache
    def heads() -> list[Array]:
        """With faint spots planted, and part of a chest for the shapes of other anatomy."""
        rng = np.random.default_rng(0)
        spotted = [phantoms.with_spots(volume, rng) for volume in volumes(data / "mri" / "train")]
        chests = hounsfield_volumes(data / "ct" / "train")
        return spotted + [(chest[: len(chest) // 2] + 1024) / 2000 for chest in chests]

    @cache
    def bodies() -> list[Array]:
        """One chest alone has too few shapes and uniform materials: its model rings in plastic."""
        rng = np.random.default_rng(0)
        made = [phantoms.objects(96, rng) for _ in range(10)]
        made += [1400 * phantoms.organs(96, rng) - 1000 for _ in range(4)]
        chests = hounsfield_volumes(data / "ct" / "train")
        made += [rotated_volume(chest, rng) for chest in chests]
        made += [1500 * head - 1000 for head in volumes(data / "mri" / "train")]
        return [volume / CT_RANGE for volume in chests + made]

    def trained(images: Callable[[], list[Array]], factor: int, options: dict[str, Any]) -> Model:
        return sparsr.train(images(), (factor, 1, 1), data_range=1, **options)

    for ending, (options, sizes) in MRI.items():
        for s, size in sizes.items():
            yield f"brain/cascade-{s}x1x1{ending}.npz", partial(trained, heads, s, options | size)
    for s, size in CT_SIZES.items():
        yield f"ct/cascade-{s}x1x1.npz", partial(trained, bodies, s, CT | size)
