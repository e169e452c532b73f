"""The `brain` models of `romp`. The other coupled methods learn from their input, or the user's."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import sparsr
from recipes.data import slices, volumes
from sparsr._core.types import Array
from sparsr.model import Model
from sparsr.pipeline.profiles import NARROW

# 3x is the paper's setting, and 2x what a slice gets by default.
BLURS = {3: "bicubic", 2: str(NARROW)}
NOISES = (0, 0.01, 0.03, 0.1)


def build(data: Path) -> Iterator[tuple[str, Callable[[], Model]]]:
    @cache
    def images() -> list[Array]:
        return slices(volumes(data / "mri" / "train"), step=12)

    def trained(factor: int, noise: float) -> Model:
        blur = BLURS[factor]
        return sparsr.train(images(), factor, method="romp", blur=blur, noise=noise, data_range=1)

    for factor in BLURS:
        for noise in NOISES:
            tag = f"-noise{noise}" if noise else ""
            yield f"brain/romp-{factor}x{factor}{tag}.npz", partial(trained, factor, noise)
