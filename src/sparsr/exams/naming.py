"""The names of an exam's results. They come from a fixed vocabulary, never from a description."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from sparsr.batch import bids
from sparsr.exams import kinship, words
from sparsr.exams.contrast import UNKNOWN
from sparsr.exams.scans import Scan, stem_of
from sparsr.exams.studies import Exam
from sparsr.io.sidecars import name_parts

SUFFIX = ".nii.gz"
_LONGEST_MASK_NAME = 60


def contrast_name(stacks: Sequence[Scan]) -> str:
    """A stack whose sidecar is missing takes its name from the others."""
    return next((own.contrast.name for own in stacks if own.contrast.name != UNKNOWN), UNKNOWN)


class Names:
    """Gives out each name once, so the best scan of a contrast gets the plainest.

    `part` counts the exam's references from 1. Those after the first have a folder of their own.
    """

    def __init__(self, folder: Path, exam: Exam, part: int) -> None:
        self.folder, self.exam, self.part = folder, exam, part
        self._taken: set[str] = set()

    def volume(self, stacks: Sequence[Scan]) -> Path:
        first, contrast = stacks[0], stacks[0].contrast
        echoes = {own.contrast.echo or 0 for own in self._echoes_of(first)}
        marks = [
            contrast_name(stacks),
            "fatsat" if contrast.is_fat_suppressed and contrast.name in words.WEIGHTINGS else None,
            f"echo-{sorted(echoes).index(contrast.echo or 0) + 1}" if len(echoes) > 1 else None,
            contrast.part,
            "post" if contrast.after_agent and contrast.is_anatomical else None,
        ]
        return self._free(self._numbered("_".join(filter(None, marks))))

    def mask(self, mask: Scan, volume: Path, stack: int | None) -> Path:
        """The volume's name, and then the words of the mask's that are of no scan or patient."""
        texts = (text for scan in self.exam.scans for text in (scan.name, *scan.identity.values()))
        known = set(words.plain(" ".join(texts)).split())
        own = [] if mask.source.key else words.plain(stem_of(mask.source)).split()
        kept = "_".join(
            word for word in own if word not in known and re.fullmatch("[a-z0-9]+", word)
        )
        stem = volume.name.removesuffix(SUFFIX) + (f"_stack-{stack}" if stack else "")
        return self._free(self._numbered(f"{stem}_{kept[:_LONGEST_MASK_NAME] or 'mask'}"))

    def _echoes_of(self, scan: Scan) -> list[Scan]:
        """Those of its name only, as a proton-density scan and its T2 echo need no numbers."""
        sisters = [own for own in self.exam.scans if kinship.are_echoes(scan, own)]
        return [own for own in (scan, *sisters) if own.contrast.name == scan.contrast.name]

    def _numbered(self, stem: str) -> Iterator[Path]:
        folder = self.folder / self.exam.folder / (f"part-{self.part}" if self.part > 1 else "")
        yield folder / f"{stem}{SUFFIX}"
        yield from (folder / f"{stem}_{n}{SUFFIX}" for n in itertools.count(2))

    def _free(self, candidates: Iterator[Path]) -> Path:
        path = next(path for path in candidates if str(path).casefold() not in self._taken)
        self._taken.add(str(path).casefold())
        return path


class BidsNames(Names):
    """A result keeps the entities that all its stacks share, and gains `space-exam`."""

    def volume(self, stacks: Sequence[Scan]) -> Path:
        (entities, kind), *others = (name_parts(own.source.path) for own in stacks)
        shared = {k: v for k, v in entities.items() if all(own.get(k) == v for own, _ in others)}
        folder = self.folder / self.exam.folder / stacks[0].source.path.parent.name
        space = {"space": f"exam{self.part}" if self.part > 1 else "exam"}
        marks = itertools.chain([""], map(str, itertools.count(2)))
        stems = (bids.derived_stem(shared | space, kind, mark) for mark in marks)
        return self._free(folder / (stem + SUFFIX) for stem in stems)

    def mask(self, mask: Scan, volume: Path, stack: int | None) -> Path:
        return self.volume([mask])
