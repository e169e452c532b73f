"""Synthetic volumes, for the shapes and contrasts that a few heads and one chest do not hold."""

import numpy as np
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from sparsr._core.types import Array

_OVERSAMPLING = 2  # drawn finer and then averaged, so that edges hold partial volumes
_VOXELS_PER_SPOT = 2500  # a heavy load of lesions, yet about 1% of the tissue


def _field(side: int, wavelength: float, rng: np.random.Generator, stretch: float = 1) -> Array:
    """Smooth noise of deviation 1, drawn out by up to `stretch` along random directions."""
    waves = np.meshgrid(
        fft.fftfreq(side), fft.fftfreq(side), fft.rfftfreq(side), indexing="ij", sparse=True
    )
    metric = Rotation.random(rng=rng).as_matrix() * stretch ** rng.uniform(0, 1, (3, 1))
    squares = sum(
        np.square(sum(m * k for m, k in zip(row, waves, strict=True)), dtype="f4") for row in metric
    )
    noise = fft.rfftn(rng.standard_normal((side,) * 3, np.float32))
    field = fft.irfftn(noise / (1 + squares * np.float32(wavelength**2)) ** 3, (side,) * 3)
    return (field - field.mean()) / field.std()


def _averaged(fine: Array) -> Array:
    side = len(fine) // _OVERSAMPLING
    return fine.reshape((side, _OVERSAMPLING) * 3).mean(axis=(1, 3, 5))


def organs(side: int, rng: np.random.Generator) -> Array:
    """Overlapping smooth bodies from 0 to 1, with layered rims, vessels and some texture."""
    side *= _OVERSAMPLING
    volume = np.full((side,) * 3, rng.random(), np.float32)
    textures = [_field(side, 8 * 3 ** rng.random(), rng, 4) for _ in range(2)]
    for _ in range(5):
        wavelength = 50 * 4 ** rng.random()
        depth = (_field(side, wavelength, rng, 3) - rng.uniform(0, 1.2)) * wavelength / 6
        for _ in range(rng.integers(1, 4)):
            tone = rng.random() ** 1.5 * (1 + 0.12 * rng.random() * textures[rng.integers(2)])
            volume = np.where(depth > 0, tone, volume).astype(np.float32)
            depth = depth - rng.uniform(2, 12) * (1 + 0.3 * _field(side, 60, rng))
    vessels = np.hypot(*(_field(side, 70, rng, 2) for _ in range(2))) < 0.15
    return np.clip(_averaged(np.where(vessels, np.float32(rng.random()), volume)), 0, None)


def objects(side: int, rng: np.random.Generator) -> Array:
    """Plates, rods and balls of uniform materials in air, in Hounsfield units.

    Tables, implants and end plates often lie nearly along a scanner's axes, and so do these.
    """
    side *= _OVERSAMPLING
    points = np.ogrid[:side, :side, :side]
    volume = np.full((side,) * 3, rng.choice([-1000, -1000, -100, 40]), np.float32)
    for _ in range(14):
        tilt = Rotation.from_rotvec(rng.normal(0, 0.05 * 20 ** rng.random(), 3)).as_matrix()
        centred = [(at - rng.uniform(0, side)).astype(np.float32) for at in points]
        radii = rng.permutation([3 * 6 ** rng.random(), *(side * 0.1 * 10 ** rng.random(2))])
        x, y, z = (
            np.abs(sum(np.float32(m / radius) * at for m, at in zip(row, centred, strict=True)))
            for row, radius in zip(tilt, radii, strict=True)
        )
        inside = np.maximum(x if rng.random() < 0.5 else np.hypot(x, y), np.maximum(y, z)) < 1
        volume[inside] = rng.choice(
            [-1000, rng.uniform(-120, 150), rng.uniform(200, 1200)], p=(0.25, 0.5, 0.25)
        )
    return _averaged(ndimage.gaussian_filter(volume, 0.7))


def with_spots(volume: Array, rng: np.random.Generator) -> Array:
    """A copy with faint, small lesions in its tissue, which a model must not take for noise."""
    tissue, planted = np.argwhere(volume[4:-4, 4:-4, 4:-4] > 0.15), volume.copy()
    offsets = np.moveaxis(np.mgrid[-4:5, -4:5, -4:5], 0, -1)
    for x, y, z in tissue[rng.integers(len(tissue), size=len(tissue) // _VOXELS_PER_SPOT)]:
        distances = np.linalg.norm(offsets - rng.uniform(-0.5, 0.5, 3), axis=-1)
        spot = np.clip(1.5 + 2 * rng.random() ** 2 - distances, 0, 1)
        planted[x : x + 9, y : y + 9, z : z + 9] += (
            rng.choice([-1, 1]) * rng.uniform(0.1, 0.3) * spot
        )
    return np.maximum(planted, 0)
