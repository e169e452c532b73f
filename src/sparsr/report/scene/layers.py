"""A layer of a scene, and its pixels as chunks. Only a few chunks are ever in memory."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sparsr._core.threads import parallel_stream
from sparsr._core.types import Array
from sparsr.geometry.tiling import box_between
from sparsr.report.scene import chunks
from sparsr.report.scene.chunks import CHUNK
from sparsr.report.scene.scales import MISSING, Scale, Window
from sparsr.report.scene.upright import Upright

_SAMPLE_SIDE = 5  # planes and rows of a block that is tried, to choose a coding and foresee a size
_SAMPLED_VOXELS, _MOST_BLOCKS = 2**18, 64

type Place = tuple[int, int, int, int]  # a chunk's level, and its number along x, y and z
type Placed = tuple[Place, Array]


@dataclass(frozen=True, eq=False)
class Layer:
    """A volume has one level. A picture has more, each half as large, until one chunk holds it.

    Attributes:
        scales: One for each member.
        windows: Likewise, unless it is seen in the result's window.
        transform: (4, 4), from the result's world to this image's.
        gain: What its values are multiplied by, to be in the result's units.
    """

    key: str
    title: str
    upright: Upright
    scales: tuple[Scale, ...]
    transform: Array
    windows: tuple[Window, ...] = ()
    gain: float = 1.0
    is_jpeg: bool = False

    @property
    def levels(self) -> int:
        across = max(self.upright.shape) / CHUNK[0]
        return 1 + max(math.ceil(math.log2(across)), 0) if self.upright.is_flat else 1

    def from_scene(self, scene: Upright) -> Array:
        """(4, 4), from the scene's voxels to this layer's."""
        return np.linalg.solve(self.upright.to_world, self.transform @ scene.to_world)

    def reduced(self, strides: tuple[int, ...], coarseness: int) -> Self:
        scales = tuple(scale.coarser(coarseness) for scale in self.scales)
        return replace(self, upright=self.upright.thinned(strides), scales=scales)

    def description(self, scene: Upright) -> dict[str, Any]:
        return {
            "key": self.key,
            "title": self.title,
            "shape": self.upright.shape,
            "levels": self.levels,
            "fromScene": self.from_scene(scene).tolist(),
            "toFile": self.upright.to_file.tolist(),
            "uneven": self.upright.uneven(),
            "gain": self.gain,
            "scales": [scale.description() for scale in self.scales],
            "windows": self.windows,
        }

    def expected_bytes(self) -> float:
        """Of a volume's members together, going by a few of them."""
        count = len(self.scales)
        samples = [self._sample(member) for member in {0, count // 3, 2 * count // 3, count - 1}]
        rates = [chunks.bytes_per_voxel(sample, chunks.best_axes(sample)) for sample in samples]
        return float(np.mean(rates)) * math.prod(self.upright.shape) * count

    def parts(self) -> Iterator[tuple[str, bytes]]:
        """Each chunk's name and bytes. Names sort by member, and then from the coarsest level."""
        for member in range(len(self.scales)):
            yield from self._parts(member)

    def _parts(self, member: int) -> Iterator[tuple[str, bytes]]:
        axes = () if self.is_jpeg else chunks.best_axes(self._sample(member))

        def packed(placed: Placed) -> tuple[str, bytes]:
            (level, x, y, z), codes = placed
            name = f"{member:05d}-{self.levels - 1 - level:02d}-{self.key}-{x}-{y}-{z}"
            return name, chunks.jpeg(codes) if self.is_jpeg else chunks.exact(codes, axes)

        return parallel_stream(packed, self._chunks(member))

    def _pixels(self, member: int) -> Array:
        pixels = self.upright.pixels
        return pixels[np.unravel_index(member, pixels.shape[:-4])]

    def _sample(self, member: int) -> Array:
        """Blocks of a few whole rows, spread over the member, as (block, z, y, x, sample)."""
        pixels = self._pixels(member)
        sides = np.minimum(pixels.shape[:3], (_SAMPLE_SIDE, _SAMPLE_SIDE, CHUNK[0]))
        count = min(min(_SAMPLED_VOXELS, pixels[..., 0].size) // sides.prod(), _MOST_BLOCKS)
        # Multiples of these irrational numbers fill a cube more evenly than random ones do.
        shares = np.outer(np.arange(1, count + 1), (0.8192, 0.6710, 0.5497)) % 1
        starts = (shares * (pixels.shape[:3] - sides + 1)).astype(int)
        blocks = [pixels[box_between(start, start + sides)] for start in starts]
        return self.scales[member].codes(np.stack(blocks))

    def _chunks(self, member: int) -> Iterator[Placed]:
        for x, y, z in np.ndindex(self._counts(self.levels - 1)):
            yield from self._tree(member, (self.levels - 1, x, y, z))

    def _counts(self, level: int) -> tuple[int, ...]:
        pairs = zip(self.upright.shape, CHUNK, strict=True)
        return tuple(math.ceil(length / (side << level)) for length, side in pairs)

    def _tree(self, member: int, place: Place) -> Generator[Placed, None, Array]:
        """Yield the chunks under this one and then itself, and return its codes."""
        level, x, y, z = place
        if level == 0:
            sides = zip((z, y, x), CHUNK[::-1], strict=True)
            window = tuple(slice(at * side, (at + 1) * side) for at, side in sides)
            codes = self.scales[member].codes(self._pixels(member)[window])
        else:
            columns, rows, _ = self._counts(level - 1)
            quarters: list[list[Array]] = []
            for row in range(2 * y, min(2 * y + 2, rows)):
                quarters.append([])
                for column in range(2 * x, min(2 * x + 2, columns)):
                    finer = yield from self._tree(member, (level - 1, column, row, z))
                    quarters[-1].append(self._halved(finer))
            codes = np.concatenate([np.concatenate(row, axis=2) for row in quarters], axis=1)
        yield place, codes
        return codes

    def _halved(self, codes: Array) -> Array:
        """Means of four, but labels and phases cannot be averaged."""
        if self.upright.image.meaning != "intensity":
            return codes[:, ::2, ::2]
        if codes.shape[1] % 2 or codes.shape[2] % 2:
            odd = (0, codes.shape[1] % 2, codes.shape[2] % 2, 0)
            codes = np.pad(codes, [(0, count) for count in odd], "edge")
        means = ((_sums_of_four(codes) + 2) >> 2).astype(np.uint16)
        if not codes.all():
            means[_sums_of_four(codes == MISSING) > 0] = MISSING
        return means


def _sums_of_four(codes: Array) -> Array:
    rows = np.add(codes[:, ::2], codes[:, 1::2], dtype=np.uint32)
    return rows[:, :, ::2] + rows[:, :, 1::2]
