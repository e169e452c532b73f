"""A fusion as a batch of one job, so that it is checked, written and reported like any other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sparsr import api, io
from sparsr._core.errors import describe_error
from sparsr._core.files import claimed
from sparsr.batch.jobs import Batch, Job
from sparsr.batch.outputs import Output
from sparsr.batch.planning import single
from sparsr.batch.references import files_of, references
from sparsr.batch.showing import OTHER_STACKS
from sparsr.batch.sources import Found, Source, find_sources
from sparsr.batch.task import Outcome, Task, as_result
from sparsr.image import Image

_OPTIONS = ("spacing", "like", "align", "guide", "quality", "denoise", "max_memory", "threads")


def find_stacks(inputs: Sequence[str], keys: Sequence[str], mask: str | None) -> Found:
    """In the order given. `keys` choose among DICOM series, and put them first, in their order.

    The mask is no stack, though a pattern or a folder of stacks is likely to take it in.
    """
    found = find_sources(inputs)
    others = [
        own for own in found.sources if not mask or own.path.resolve() != Path(mask).resolve()
    ]
    found.sources = others or found.sources
    if not keys:
        return found
    found.check_has(keys)
    given = set(map(Path, inputs))
    # What else lies in a DICOM folder, such as a preview, was not asked for.
    asked = [
        s for s in found.sources if s.key or s.path in given or given.isdisjoint(s.path.parents)
    ]
    chosen = [s for key in (*dict.fromkeys(keys), None) for s in asked if s.key == key]
    return replace(found, sources=chosen)


def fusion_batch(stacks: Found, output: str) -> Batch:
    """Its job has the first stack as its source, whose frame and header the result takes."""
    return single(stacks.sources[0], Path(output), stacks.passed_over)


@dataclass(frozen=True, kw_only=True)
class FusionTask(Task):
    """`extent`, `mask` and `motion` are as in `sparsr.fuse`."""

    stacks: Sequence[Source]
    extent: Any = "first"
    mask: str | None = None
    motion: Any = "auto"

    def _perform(self, job: Job) -> Outcome:
        header = as_result(self._guarding(self._headers[0]), job, {})
        lost = io.check_output(header, job.output, shape=header.shape, overwrite=True)
        with claimed(job.output):
            output = Output(job.output, None, overwrite=self.overwrite)
            if not self._only_reports(job):
                output.check_free(job.output)
            return self._restore(job, output, lost)

    def _failure(self, job: Job, error: Exception) -> Outcome:
        """The fault need not lie with the first stack, and errors name their own files."""
        return Outcome("failed", error=describe_error(error))

    def _result(self, job: Job) -> tuple[Image, api.Result]:
        images, names = [source.load() for source in self.stacks], _names(self.stacks)
        choices = {"extent": self.extent, "mask": self.mask, "motion": self.motion}
        first, found = fused(images, names, self.options, **choices)
        image = replace(found.image, metadata=found.image.metadata | {"notes": first.notes})
        return first, replace(found, image=self._guarding(image))

    def _guarding(self, image: Image) -> Image:
        """The image as one that came from every file that is read, so that none is overwritten."""
        source = replace(image.metadata["source"], files=self._files)
        return replace(image, metadata=image.metadata | {"source": source})

    @cached_property
    def _headers(self) -> list[Image]:
        return [source.inspect() for source in self.stacks]

    @cached_property
    def _files(self) -> tuple[Path, ...]:
        files = [file for header in self._headers for file in io.source_files(header)]
        others = [*references(self.options).values(), *([Path(self.mask)] if self.mask else [])]
        return (*files, *(file for path in others for file in files_of(path)))


def fused(
    stacks: list[Image], names: list[str], options: api.Options, **choices: Any
) -> tuple[Image, api.Result]:
    """The first stack, which stands for all in the record and the report, and the result."""
    given = {name: getattr(options, name) for name in _OPTIONS}
    notes = [f"{name}: {n}" for name, own in zip(names, stacks, strict=True) for n in own.notes]
    metadata = stacks[0].metadata | {"notes": notes, OTHER_STACKS: stacks[1:]}
    found = api.fuse_stacks(stacks, names=names, **given, **choices)
    return replace(stacks[0], metadata=metadata), found


def _names(stacks: Sequence[Source]) -> list[str]:
    """Their short names or, if two of those are the same, with their places in the list."""
    names = [source.shown_name for source in stacks]
    is_clear = len(set(names)) == len(names)
    return names if is_clear else [f"{name} ({n})" for n, name in enumerate(names, 1)]
