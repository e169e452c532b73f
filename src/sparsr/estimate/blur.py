"""A picture's point-spread function, as its contrast over bicubic shrinking's at two frequencies.

A spectrum alone cannot tell a soft lens from a soft scene. But scenes are made of edges with
little beside them, so the filter that undoes the blur is one that leaves the slopes beside edges
smallest: it removes a sharpened edge's halo, or a soft one's skirt. A fitted rule weighs that
evidence with the spectrum's, and gives the loss to expect from each profile that could be assumed.
"""

import itertools

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.edges import FEWEST_EDGES, REACH
from sparsr.estimate.noise.spectra import (
    COLUMN,
    FEWEST_PATCHES,
    ROW,
    cosines,
    spread_patches,
    transposed_mean,
)
from sparsr.estimate.rule import bundled_rule
from sparsr.physics import Profile

# The profiles to choose from, as the two contrasts of `Profile`, in steps of 5% and of 10%.
CANDIDATES = [
    (round(1.05**m, 2), round(1.1**n, 2))
    for m, n in itertools.product(range(-16, 11), range(-16, 11))
    if -7 <= n - m <= 8
]
_TRIAL_FILTERS = np.array(
    [
        [far, near, 1, near, far]
        for near in (-0.36, -0.18, 0, 0.13, 0.26, 0.4)
        for far in (-0.08, 0, 0.08, 0.16)
    ],
    np.float32,
)
_FLAT = 0.004  # a squared slope, beside an edge's own of 1, below which all count alike
_ISOLATION = (0.09, 0.37)  # where the edges are split: clean ones say most, and busy ones are many
_DETAIL = (0.12, 0.45)  # likewise the patches, of which the flattest show only noise
_MID_BAND = (np.hypot(ROW, COLUMN) > 2.1) & (np.hypot(ROW, COLUMN) < 5.2)
_ROUNDING = np.float32(1 / 12 / 255**2)


def find_blur(plane: Array, edges: Array) -> Profile | None:
    """The profile that is expected to restore a normalised plane best. None if it shows too little.

    `edges` are its `strong_edges`.
    """
    features = blur_features(plane, edges)
    if features is None:
        return None
    middle, nyquist = CANDIDATES[int(bundled_rule("blur")(features).argmin())]
    return Profile.parse(f"bicubic:{middle}:{nyquist}")


def blur_features(plane: Array, edges: Array) -> Array | None:
    patches = spread_patches(plane[None], 1000, stride=1)
    if len(edges) < FEWEST_EDGES or len(patches) < FEWEST_PATCHES:
        return None
    return np.concatenate([2 * _slopes_left(edges), _log_spectra(patches)])


def _slopes_left(edges: Array) -> Array:
    """The mean log slope that each trial filter leaves 1 and 2 pixels from an edge."""
    around = (edges[:, REACH + at - 2 : REACH + at + 3] for at in (-1, 1, -2, 2))
    before, after, *further = (np.log(np.square(own @ _TRIAL_FILTERS.T) + _FLAT) for own in around)
    groups = _split(np.hstack([before, after, sum(further)]), _ISOLATION)
    return np.concatenate([group.mean(axis=0) for group in groups])


def _log_spectra(patches: Array) -> Array:
    """The mean log power at each frequency, in the patches with the most detail and in the next."""
    power = np.square(patches @ cosines()) + _ROUNDING
    order = np.argsort(-(power @ _MID_BAND.astype(np.float32)))
    spectra = [np.log(power[group]).mean(axis=0) for group in _split(order, _DETAIL)[:-1]]
    return transposed_mean(np.array(spectra))[:, 1:].ravel()


def _split(rows: Array, shares: tuple[float, ...]) -> list[Array]:
    return np.split(rows, [int(share * len(rows)) for share in shares])


def is_like_a_box(profile: Profile) -> bool:
    middle, nyquist = profile.contrast or (1, 1)
    return 0.95 <= middle <= 1.05 and 1.3 <= nyquist <= 1.5


def in_words(profile: Profile) -> str:
    """
    >>> [in_words(Profile.parse(f"bicubic:{pair}")) for pair in ("0.6:0.3", "1:1.33", "1.3:1.6")]
    ['soft', 'crisp, as if shrunk with a box', 'sharpened']
    """
    middle, nyquist = profile.contrast or (1, 1)
    if middle < 0.93 or nyquist < 0.8:
        return "soft" if middle < 0.8 else "slightly soft"
    if is_like_a_box(profile):
        return "crisp, as if shrunk with a box"
    if nyquist > 1.4 * middle:
        return "aliased"
    return "sharpened" if middle > 1.12 else "about as sharp as bicubic shrinking leaves it"
