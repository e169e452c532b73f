"""Fit the error map to the bundled models' real errors: python -m recipes.uncertainty DATA."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize

import sparsr
from recipes.data import hounsfield_volumes, volumes
from sparsr._core.types import Array
from sparsr.estimate.uncertainty import NINETY_PERCENT
from sparsr.geometry.tiling import box_between
from sparsr.physics import Profile, Separable, noisy
from sparsr.pipeline.uncertainty import WEIGHTS, ErrorMap

FACTORS = (1.5, 2, 2, 2, 2.5, 3, 3, 3, 3.5, 4, 4, 4, 4, 5, 5, 6, 6, 6, 8, 10)
SLICES = ("slice:1",) * 4 + ("slice:0.8", "slice:0.65", "slice:0.35", "fwhm:1")
BANDS = ("band:1", "band:1")
OVERLAPPING = ("slice:1.6", "band:0.5")  # of thin slices only
SIDE, DEPTH = 104, 56  # of a crop; noise is estimated otherwise in planes under 100 pixels wide
VOXELS = 1500  # drawn from each
# An edge that restoring missed lies where the result looks flat. So an interval that holds 90% of
# the errors wherever it is drawn holds more in truly flat tissue, and fewer at true edges. These
# quantiles lean against that: for the flatter half of the tissue, the middle, and the top fifth.
QUANTILES = (0.875, 0.91, 0.955)
RIDGE = 1e-4
NEGLIGIBLE = 1e-3  # of the data range; it keeps the logarithm of a tiny error from counting


class Samples(NamedTuple):
    """Voxels: their terms and conditions, their errors, and the quantile to fit for each."""

    log_sizes: Array
    noises: Array
    conditions: Array
    errors: Array
    quantiles: Array


def subjects(data: Path) -> list[tuple[Array, bool]]:
    """Each volume, and whether it is a CT. The one CT counts twice."""
    heads = [(1000 * volume, False) for volume in volumes(data / "mri" / "train")]
    return heads + [(volume, True) for volume in hounsfield_volumes(data / "ct" / "train")] * 2


def crop(volume: Array, depth: int, air: float, rng: np.random.Generator) -> Array:
    """Along any axes, and mostly tissue."""
    shape = np.array([SIDE, SIDE, depth])
    volume = volume.transpose(rng.permutation(3))
    while True:
        corner = rng.integers(volume.shape - shape + 1)
        found = volume[box_between(corner, corner + shape)]
        if np.mean(found > air) > 0.3:
            return np.ascontiguousarray(found)


def without_grain(volume: Array, level: float) -> Array:
    """Fine detail below about this level is removed: in a sharp scan, much of it is noise."""
    smooth = ndimage.gaussian_filter(volume, 1.2)
    power = ndimage.uniform_filter(np.square(detail := volume - smooth), 3)
    return smooth + detail * power / (power + np.float32(level**2))


def simulate(
    volume: Array, is_ct: bool, factor: float, rng: np.random.Generator
) -> tuple[sparsr.Plan, Array]:
    """A run on thick slices of the volume, and the truth on its grid."""
    count = max(round(DEPTH / factor / 2) * 2, 12)
    truth = crop(volume, round(count * factor), -500 if is_ct else 100, rng)
    if rng.random() < 0.5:
        truth = without_grain(truth, rng.uniform(10, 50))
    if rng.random() < 0.25:  # many scans are smoother than these
        truth = ndimage.gaussian_filter(truth, rng.uniform(0.4, 0.8))
    choices = SLICES + BANDS + (OVERLAPPING if factor <= 3 else ())
    choices = [own for own in choices if not (is_ct and own.startswith("band"))]
    profile, form = Profile.parse(rng.choice(choices)), rng.random()
    pixel = 2 if form < 0.08 and factor >= 4 else 1  # to be enlarged in plane as well
    profiles = (Profile("fwhm", 0.75),) * 2 + (profile,)
    slices = Separable.shrinking(truth.shape, (pixel, pixel, factor), profiles).forward(truth)
    noise = 0 if rng.random() < 0.3 else rng.uniform(3, 20 if is_ct else 45)
    slices = noisy(slices, noise, rng, rician=not is_ct)
    if 0.08 < form < 0.3 and factor <= 8:  # zero-filled in plane, as scanners store most images
        slices, truth, pixel = zero_filled(slices, is_ct), zero_filled(truth, is_ct), 0.5
    if rng.random() < 0.3 and factor >= 4:  # to be restored only part of the way
        thinning = (1, 1, rng.choice([2, factor / 2]))
        truth = Separable.shrinking(truth.shape, thinning, [Profile()] * 3).forward(truth)
    affine, modality = np.diag([pixel, pixel, factor, 1.0]), "CT" if is_ct else "MR"
    plan = sparsr.plan(
        sparsr.Image(slices, "XYZ", affine, "mm", modality=modality),
        np.divide(truth.shape, slices.shape),
        blur=",".join(map(str, profiles)),
        denoise=rng.random() if rng.random() < 0.3 else None,
        self_check=False,
    )
    return plan, truth


def zero_filled(volume: Array, is_ct: bool) -> Array:
    middle = volume[(slice(SIDE // 4, SIDE // 4 + SIDE // 2),) * 2]
    doubling = Separable.enlarging(middle.shape, (2, 2, 1), [Profile()] * 3)
    found = doubling.interpolate_consistently(middle, lobes=4)
    return found if is_ct else np.abs(found)


def samples(plan: sparsr.Plan, truth: Array, air: float, rng: np.random.Generator) -> Samples:
    """Of a run, and mostly in tissue."""
    errors, result = ErrorMap.of(plan, plan.channels[0]), plan.run().pixels
    given, scale = errors.circumstances, errors.findings.data_range
    slices, restored, axis = errors.evidence(plan.image.pixels, result, plan.grid)
    is_tissue = ndimage.gaussian_filter(truth, 2) > air
    chosen = (is_tissue | (rng.random(truth.shape) < 0.3)) & (result != 0)
    at = np.unravel_index(rng.choice(np.flatnonzero(chosen), VOXELS), truth.shape)
    own = (*(index // round(given.zoom) for index in at[:2]), at[2])
    slopes = np.linalg.norm(np.gradient(truth), axis=0)
    kinds = np.digitize(slopes[at], np.quantile(slopes[is_tissue], [0.5, 0.8]))
    return Samples(
        np.column_stack([size[own] for size in given.log_sizes(slices, restored, axis)]),
        np.column_stack([np.full(VOXELS, given.noise), given.noise_floor(restored)[own]]),
        given.conditions(axis)[at[2]],
        np.abs(result - truth)[at] / scale,
        np.where(is_tissue[at], np.take(QUANTILES, kinds), 0.9),
    )


def examples(data: Path) -> Iterator[Samples]:
    rng, scans = np.random.default_rng(0), subjects(data)
    for factor in FACTORS:
        for volume, is_ct in scans:
            yield samples(*simulate(volume, is_ct, factor, rng), -500 if is_ct else 100, rng)


def deviations(weights: Array, given: Samples) -> tuple[Array, Array]:
    """The formula of `Circumstances.deviations`, and its derivative by each of a voxel's terms."""
    *exponents, scale, noise, floor = (given.conditions @ weights).T
    detail = np.exp(2 * (scale + np.sum(given.log_sizes.T * exponents, axis=0)))
    noises = np.square(given.noises.T * np.exp([noise, floor]))
    found = np.sqrt(detail + noises.sum(axis=0))
    return found, np.vstack([given.log_sizes.T * detail, detail, noises]) / found


def fit(given: Samples) -> Array:
    """Quantile regression of the errors' logarithms, with the pinball loss's corner rounded."""
    start = np.zeros((given.conditions.shape[1], given.log_sizes.shape[1] + 3))
    start[0, -3:] = -4, -1, 0
    is_damped = np.arange(len(start))[:, None] > 0

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(start.shape)
        found, derivatives = deviations(weights, given)
        reach = NINETY_PERCENT * found + NEGLIGIBLE
        excess = np.log((given.errors + NEGLIGIBLE) / reach)
        rounded, tilt = np.hypot(excess, 0.05), given.quantiles - 0.5
        slopes = -(tilt + excess / rounded / 2) * NINETY_PERCENT / reach
        gradient = (derivatives * slopes @ given.conditions).T / len(found)
        value = np.mean(tilt * excess + rounded / 2) + RIDGE * np.sum(is_damped * weights**2)
        return value, (gradient + 2 * RIDGE * is_damped * weights).ravel()

    found = optimize.minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", tol=1e-6)
    return found.x.reshape(start.shape)


def main(data: Path) -> None:
    given = Samples(*map(np.concatenate, zip(*examples(data), strict=True)))
    weights = fit(given)
    header = "From recipes/uncertainty.py: a row for each term, and a column for each condition."
    np.savetxt(WEIGHTS, weights.T, "%7.3f", header=header)
    covered = given.errors < NINETY_PERCENT * deviations(weights, given)[0]
    print(f"90% intervals cover {covered.mean():.1%} of the training voxels")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
