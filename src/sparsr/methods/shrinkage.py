"""Removing noise whose spectrum is known, by shrinking the cosine coefficients of patches."""

from dataclasses import dataclass

import numpy as np

from sparsr._core.threads import parallel_map, spans
from sparsr._core.types import Array
from sparsr.estimate.noise.spectra import SIDE, Noise, cosines
from sparsr.geometry.tiling import Footprint

# Eight of the 64 grids of patches, no two in one row or column. Twice as many gain 0.04 dB.
_GRIDS = tuple((row, 3 * row % SIDE) for row in range(SIDE))
SHRINKAGE_FOOTPRINT = Footprint((SIDE, SIDE), 20, (SIDE, SIDE))
_STRIP = 2**16  # samples at a time, which stay in the cache


@dataclass(frozen=True)
class Shrinkage:
    """Each coefficient c becomes c^5 / (c^4 + t^4), with t `threshold` times the noise's there.

    A picture is sparse in cosines and noise is not, so what is large is kept. Only a `share` of
    the change is made. `noise` is on the scale of normalised planes.
    """

    noise: Noise
    threshold: float
    share: float = 1.0

    def __call__(self, plane: Array, light: Array) -> Array:
        """The plane with less noise. `light` is the brightness, on which the noise may depend."""
        margins = [(SIDE, SIDE + -n % SIDE) for n in plane.shape]
        padded, lit = (np.pad(own, margins, "symmetric") for own in (plane, light))
        height = max(_STRIP // (padded.shape[1] * SIDE), 4) * SIDE
        strips = [
            slice(own.start, own.stop + 2 * SIDE) for own in spans(len(padded) - 2 * SIDE, height)
        ]
        noise = np.concatenate(parallel_map(lambda s: self._noise_in(padded[s], lit[s]), strips))
        return plane - noise[: plane.shape[0], : plane.shape[1]] * np.float32(self.share)

    def _noise_in(self, strip: Array, light: Array) -> Array:
        """What is taken for noise, within the strip's margins."""
        usual = np.square(self.threshold * self.noise.deviation) * np.array(
            self.noise.spectrum or 1
        )
        usual = (usual * (np.arange(SIDE**2) > 0)).astype(np.float32)  # a patch keeps its mean
        found = np.zeros_like(strip)
        for top, left in _GRIDS:
            covered = np.s_[top : top - SIDE, left : left - SIDE]
            patches, limits = _patches(strip[covered]), usual
            if self.noise.by_light:
                lights = _patches(light[covered])[:, :, 1::4, 1::4].mean(axis=(2, 3)).reshape(-1, 1)
                limits = usual * np.interp(lights, *np.transpose(self.noise.by_light)).astype("f4")
            coefficients = patches.reshape(-1, SIDE**2) @ cosines()
            ratios = np.square(coefficients) / (limits + np.float32(1e-12))
            coefficients /= 1 + np.square(np.minimum(ratios, 1e6, out=ratios), out=ratios)
            _patches(found[covered])[...] += (coefficients @ cosines().T).reshape(patches.shape)
        return found[SIDE:-SIDE, SIDE:-SIDE] / len(_GRIDS)


def _patches(plane: Array) -> Array:
    """A view as (rows, columns, 8, 8)."""
    return plane.reshape(len(plane) // SIDE, SIDE, -1, SIDE).swapaxes(1, 2)
