"""What the widget asks of the API. Layers are read as a job is made, and not while it runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import sparsr
from sparsr import Image, api
from sparsr.napari.sources import Source, in_memory


@dataclass(frozen=True, eq=False)
class Upscaling:
    """`options` are arguments of `sparsr.upscale`."""

    source: Source
    options: dict[str, Any]
    wants_error_map: bool = False

    def draft(self) -> Upscaling | None:
        """The quickest job with the same grid, unless that is this one."""
        if self.options["quality"] == "fast" and self.options["guide"] is None:
            return None
        quick = {"quality": "fast", "guide": None, "self_check": False}
        return Upscaling(self.source, self.options | quick)

    def plan(self, progress: Any) -> sparsr.Plan:
        image, options = self._inputs()
        return sparsr.plan(image, **options, progress=progress)

    def run(self, progress: Any) -> api.Result:
        """An image that can have no error map still gets its result, and a note."""
        image, arguments = self._inputs()
        options = api.Options(**arguments)
        why_not = self.wants_error_map and sparsr.Plan(image, options).why_no_uncertainty
        is_mapped = self.wants_error_map and not why_not
        result = api.restore(image, options, uncertainty=is_mapped, progress=progress)
        notes = [f"there is no error map: {why_not}"] if why_not else []
        return replace(result, record=result.record | {"notes": result.record["notes"] + notes})

    def _inputs(self) -> tuple[Image, dict[str, Any]]:
        """A layer too large for memory is refused before it is read."""
        image, options = self.source.image, _loaded(self.options)
        if not isinstance(image.pixels, np.ndarray):
            blank = np.broadcast_to(np.zeros((), image.dtype), image.shape)
            api.estimate(replace(image, pixels=blank), api.Options(**options))
        return in_memory(image), options


@dataclass(frozen=True, eq=False)
class Fusing:
    """`options` are arguments of `sparsr.fuse`."""

    stacks: list[Image]
    names: list[str]
    options: dict[str, Any]

    def run(self, progress: Any) -> api.Result:
        stacks, options = list(map(in_memory, self.stacks)), _loaded(self.options)
        return api.fuse_stacks(stacks, **options, names=self.names, progress=progress)


def _loaded(options: dict[str, Any]) -> dict[str, Any]:
    """A guide or a mask is an image too."""
    return {name: in_memory(v) if isinstance(v, Image) else v for name, v in options.items()}
