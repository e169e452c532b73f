"""Cutting a grid into overlapping blocks of bounded size."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from sparsr._core.threads import spans
from sparsr._core.types import Shape

type Box = tuple[slice, ...]

_LEAST_CORE = 8  # shorter cores spend more time on calls than on samples


@dataclass(frozen=True)
class Footprint:
    """What a computation asks of a block. All lengths count coarse samples, per axis.

    Attributes:
        halo: The context with which a block matches the whole to 60 dB.
        bytes_per_cell: The peak working memory for each coarse sample.
        alignment: Blocks start at multiples of this. If empty, they start anywhere.
        longest: The longest core that a block may have. If empty, any.
    """

    halo: Shape
    bytes_per_cell: float
    alignment: Shape = ()
    longest: Shape = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "alignment", self.alignment or (1,) * len(self.halo))

    def __or__(self, other: Footprint) -> Footprint:
        """Enough for either of two computations."""
        return Footprint(
            tuple(map(max, self.halo, other.halo, strict=True)),
            max(self.bytes_per_cell, other.bytes_per_cell),
            tuple(map(math.lcm, self.alignment, other.alignment, strict=True)),
            self.longest or other.longest,
        )

    def __add__(self, other: Footprint) -> Footprint:
        """Enough for a computation that reads, and keeps, the result of another."""
        halo = tuple(a + b for a, b in zip(self.halo, other.halo, strict=True))
        memory = self.bytes_per_cell + other.bytes_per_cell
        return replace(self | other, halo=halo, bytes_per_cell=memory)


@dataclass(frozen=True)
class Tiling:
    """Cores of `core` samples that partition `shape`, each read with `halo` samples around it.

    >>> list(Tiling.within((100, 20), halo=(5, 5), most=1200))
    [(slice(0, 50, None), slice(0, 20, None)), (slice(50, 100, None), slice(0, 20, None))]
    """

    shape: Shape
    core: Shape
    halo: Shape

    @classmethod
    def within(cls, shape: Shape, halo: Shape, most: float, longest: Shape = ()) -> Tiling:
        """Blocks of at most `most` samples, halo included, and cores of at most `longest`.

        Each cut goes where it shrinks a block most for the work that its halo repeats. No core is
        cut below its halo, as time would then grow without bound, so `most` may be exceeded.
        """
        tiling = cls(shape, shape, halo)
        for axis, limit in enumerate(longest or shape):
            tiling = tiling._cut(axis, math.ceil(shape[axis] / limit))
        while tiling.block_size > most:
            options = map(tiling._cut_finer, range(len(shape)))
            if not (smaller := [option for option in options if option is not None]):
                break
            tiling = min(smaller, key=tiling._price)
        return tiling

    @property
    def block_size(self) -> int:
        """The samples in the largest block."""
        sides = zip(self.shape, self.core, self.halo, self._counts, strict=True)
        return math.prod(min(n, core + halo * min(count - 1, 2)) for n, core, halo, count in sides)

    @property
    def work(self) -> int:
        """The samples in all blocks together."""
        sides = zip(self.shape, self.halo, self._counts, strict=True)
        return math.prod(n + 2 * halo * (count - 1) for n, halo, count in sides)

    def __iter__(self) -> Iterator[Box]:
        """Each block's core."""
        return itertools.product(*map(spans, self.shape, self.core, strict=True))

    def around(self, core: Box, alignment: int = 1) -> tuple[Box, Box]:
        """A core's block, which starts at a multiple of `alignment`, and the core's place in it."""
        sides = zip(core, self.halo, self.shape, strict=True)
        block = tuple(with_halo(own, halo, alignment, slice(0, n)) for own, halo, n in sides)
        pairs = zip(core, block, strict=True)
        return block, tuple(slice(own.start - at.start, own.stop - at.start) for own, at in pairs)

    @property
    def _counts(self) -> Shape:
        return tuple(math.ceil(n / core) for n, core in zip(self.shape, self.core, strict=True))

    def _cut(self, axis: int, count: int) -> Tiling:
        side = math.ceil(self.shape[axis] / count)
        return replace(self, core=(*self.core[:axis], side, *self.core[axis + 1 :]))

    def _cut_finer(self, axis: int) -> Tiling | None:
        """The fewest further cuts along an axis that make blocks smaller."""
        least = max(self.halo[axis], _LEAST_CORE) if self.halo[axis] else 1
        for count in range(self._counts[axis] + 1, self.shape[axis] // least + 1):
            if (finer := self._cut(axis, count)).block_size < self.block_size:
                return finer
        return None

    def _price(self, finer: Tiling) -> float:
        return math.log(finer.work / self.work) / math.log(self.block_size / finer.block_size)


def with_halo(core: slice, halo: int, alignment: int, bounds: slice) -> slice:
    """A core with its halo, from a multiple of `alignment` on, as far as `bounds` allow."""
    start = max((core.start - halo) // alignment, math.ceil(bounds.start / alignment)) * alignment
    return slice(min(start, core.start), min(core.stop + halo, bounds.stop))


def box_between(starts: Iterable[float], stops: Iterable[float]) -> Box:
    """The slices between two corners, whose coordinates are whole numbers of any type."""
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))
