"""The models of `hcsr`, `csr` and `two-layer`. Each serves every factor; `csr` uses `hcsr`'s."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import sparsr
from recipes.data import photographs
from sparsr.model import Model

# The name, the folder of photographs, and what `sparsr.train` is given.
MODELS = (
    ("hcsr", "train", {"method": "hcsr"}),
    ("hcsr-paper", "kodak5", {"method": "hcsr", "preset": "paper"}),
    ("two-layer", "train", {"method": "two-layer"}),
)


def build(data: Path) -> Iterator[tuple[str, Callable[[], Model]]]:
    def trained(folder: str, options: dict[str, Any]) -> Model:
        return sparsr.train(photographs(data / "photos" / folder), 2, data_range=1, **options)

    for name, folder, options in MODELS:
        yield f"photo/{name}.npz", partial(trained, folder, options)
