"""How well error maps cover the errors: python -m benchmarks.uncertainty SHARP_SCAN..."""

import sys
from dataclasses import astuple, replace

import numpy as np
from scipy import ndimage

import sparsr
from sparsr.estimate.data_range import find_data_range
from sparsr.estimate.pairs import air_level
from sparsr.estimate.values import is_in_hounsfield_units
from sparsr.evaluation import coverage
from sparsr.physics import Profile, Separable, noisy

SIDES = (120, 120, 96)  # the middle of each scan; every factor divides the last
# The factor, the profile, and the noise as a share of the data range.
CONDITIONS = (
    (2, "slice:1", 0.0),
    (2, "slice:1", 0.03),
    (3, "slice:1", 0.015),
    (4, "slice:1", 0.0),
    (4, "slice:1", 0.015),
    (4, "slice:1", 0.04),
    (6, "slice:0.67", 0.015),
    (8, "slice:1", 0.015),
    (3, "slice:0.33", 0.015),
    (4, "band:1", 0.015),
)


def measure(path, factor, blur, noise):
    """The scan is given thick slices and their header, and restored with the defaults."""
    whole = sparsr.load(path).pixels.astype(np.float32)
    sides = zip(whole.shape, SIDES, strict=True)
    truth = whole[tuple(slice(max(n - side, 0) // 2, (n + side) // 2) for n, side in sides)]
    is_ct, data_range = is_in_hounsfield_units(whole), find_data_range(whole, "scan")
    profile, rng = Profile.parse(blur), np.random.default_rng(0)
    slices = Separable.shrinking(truth.shape, (1, 1, factor), [profile] * 3).forward(truth)
    slices = noisy(slices, noise * data_range, rng, rician=not is_ct)
    image = sparsr.Image(slices, "XYZ", np.diag([1, 1, factor, 1]), "mm")
    image = replace(
        image,
        modality="CT" if is_ct else "MR",
        encoding="3D" if profile.is_band else "2D",
        thickness=factor * profile.width,
    )
    result, errors = sparsr.plan(image).run_with_uncertainty()
    tissue = ndimage.gaussian_filter(truth, 2) > air_level(data_range, is_ct=is_ct)
    return astuple(coverage(result, errors, truth, mask=tissue))


def main(paths):
    print("Slices, noise: % covered (least to most) overall, in flat tissue, at edges; contrast")
    for factor, blur, noise in CONDITIONS:
        *shares, contrasts = np.transpose([measure(path, factor, blur, noise) for path in paths])
        cells = [
            f"{s.mean():.0f} ({s.min():.0f} to {s.max():.0f})" for s in np.multiply(shares, 100)
        ]
        print(f"{factor}x {blur}, {noise:.1%}", *cells, f"{contrasts.mean():.1f}", sep=" | ")


if __name__ == "__main__":
    main(sys.argv[1:])
