"""The models of `hcsr`, `csr` and `two-layer`. Each is trained once, and serves every factor."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import sparsr
from recipes.data import photographs
from sparsr.model import Model

# The name, the folder of photographs, and what `sparsr.train` is given.
MODELS = (
    ("hcsr-{}", "train", {"method": "hcsr"}),
    ("hcsr-{}-paper", "kodak5", {"method": "hcsr", "preset": "paper"}),
    ("csr-{}", "train", {"method": "csr"}),
    ("two-layer-{}", "train", {"method": "two-layer"}),
)
FACTORS = (2, 3, 4)


def build(data: Path) -> Iterator[tuple[str, Callable[[], Model]]]:
    @cache
    def trained(index: int) -> Model:
        _, folder, options = MODELS[index]
        return sparsr.train(photographs(data / "photos" / folder), 2, data_range=1, **options)

    def member(index: int, factor: int) -> Model:
        return replace(trained(index), factors=(factor, factor))

    for index, (name, _, _) in enumerate(MODELS):
        for factor in FACTORS:
            yield f"photo/{name.format(f'{factor}x{factor}')}.npz", partial(member, index, factor)
