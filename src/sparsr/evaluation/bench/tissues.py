"""What a study would measure in a T1 scan: tissue volumes, overlaps, and spots in white matter.

The tissues are model-labelled, by intensity thresholds that are fitted on the truth and applied
alike to it and to each result. They are good for comparing methods, and are not anatomy.
"""

import math

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_multiotsu

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.evaluation.bench.cases import MASK_SUFFIX, Case, Files, volume
from sparsr.evaluation.bench.conditions import Trial
from sparsr.evaluation.metrics import dice, head_mask
from sparsr.evaluation.pairs import Unsuitable
from sparsr.evaluation.segmentation.brain import heaviest_part

TISSUES = ("csf", "gm", "wm")  # from dark to bright
_BINS = 256  # the usual histogram for Otsu's method
_MASK_SPACING = 2  # mm; a brain's outline needs no finer grid
_BRAIN_LEVELS = (0.6, 1.5)  # of the median deep in the head: bone is darker, and fat brighter
_BRIDGE = 5  # mm of erosion, which parts the brain from the scalp and the eyes
_CLEFT = 8  # mm of closing, which takes in the sulci and the ventricles
_WM_EROSIONS = 2  # voxels, which keeps blurred edges from counting as spots
_SURROUND = 3  # voxels: a Gaussian that is wider than a spot, and narrower than coil shading
_SPOT_CONTRAST = 0.05  # of the data range: 2.5 deviations of the simulated noise
_SMALLEST_SPOT = 2.5  # cubic mm: three voxels of about 1 mm, as fewer look like noise


def brain_volume(name: str, files: Files) -> list[Case]:
    """A head, labelled with its brain: the file `NAME_mask`, or else `find_brain`'s."""
    (case,) = volume(name, files)
    if name + MASK_SUFFIX in files:
        brain = volume(name + MASK_SUFFIX, files)[0].truth > 0
    else:
        brain = find_brain(case.truth, case.image.spacing)
    if brain.shape != case.truth.shape:
        raise SparsrError(f"{name}: its mask is of another size")
    if np.count_nonzero(np.histogram(case.truth[brain], _BINS)[0]) < len(TISSUES):
        raise Unsuitable(f"no brain was found in it; give its mask as {name}{MASK_SUFFIX}")
    case = case.holding(case.truth, brain)
    classes = _classified(case.truth, case)
    cores = [_eroded(classes == index).sum() for index in range(len(TISSUES))]
    if cores[-1] <= max(cores[:-1]):
        raise Unsuitable("it is not T1-weighted: its brightest tissue is not its thickest")
    return [case]


def find_brain(head: Array, spacing: tuple[float, ...]) -> Array:
    """The largest thick body of brain-like intensity, with its clefts closed."""
    small = ndimage.zoom(
        ndimage.gaussian_filter(head, 1), np.divide(spacing, _MASK_SPACING), order=1
    )

    def depth(mask: Array) -> Array:
        return ndimage.distance_transform_edt(mask, _MASK_SPACING)

    below_skin = depth(np.pad(head_mask(small), 1))[1:-1, 1:-1, 1:-1]
    low, high = np.multiply(_BRAIN_LEVELS, np.median(small[below_skin >= below_skin.max() / 2]))
    core = heaviest_part(depth((small > low) & (small < high)) > _BRIDGE, small)
    if not core.any():
        return np.zeros(head.shape, bool)
    brain = ndimage.binary_fill_holes(depth(depth(~core) <= _BRIDGE + _CLEFT) > _CLEFT)
    return ndimage.zoom(brain, np.divide(head.shape, brain.shape), order=0, mode="nearest")


def measure_tissues(result: Array, trial: Trial) -> dict[str, float]:
    """Each tissue's Dice and its volume's bias in percent, and the false spots per litre."""
    case = trial.case
    found, wanted = _classified(result, case), _classified(case.truth, case)
    overlaps, biases = {}, {}
    for index, tissue in enumerate(TISSUES):
        overlaps[f"{tissue}_dice"] = dice(found == index, wanted == index)
        biases[f"{tissue}_bias"] = 100 * float(np.sum(found == index) / np.sum(wanted == index) - 1)
    spots = _spots_per_litre(result, case, wanted == TISSUES.index("wm"))
    return {"dice": float(np.mean([*overlaps.values()])), **overlaps, **biases, "spots": spots}


def _classified(pixels: Array, case: Case) -> Array:
    """Each voxel's index in `TISSUES`, by Otsu's thresholds on the truth; -1 outside the brain."""
    assert case.labels is not None
    counts, edges = np.histogram(case.truth[case.labels], _BINS)
    # A threshold is the last bin of the darker class, so that bin is named by its upper edge.
    thresholds = threshold_multiotsu(classes=len(TISSUES), hist=(counts, edges[1:]))
    return np.where(case.labels, np.digitize(pixels, thresholds), -1)


def _eroded(mask: Array) -> Array:
    return ndimage.binary_erosion(mask, iterations=_WM_EROSIONS)


def _spots_per_litre(result: Array, case: Case, wm: Array) -> float:
    """A false spot differs the same way from the truth and from the white matter around it.

    So a real spot that was blurred away, which differs only from the truth, is not counted.
    """
    region, voxel = _eroded(wm), math.prod(case.image.spacing)
    total, weight = (
        ndimage.gaussian_filter(x * wm, _SURROUND) for x in (case.truth, np.float32(1))
    )
    around = total / np.maximum(weight, 1e-6)
    count = 0
    for excess in (
        result - np.maximum(case.truth, around),
        np.minimum(case.truth, around) - result,
    ):
        labels, _ = ndimage.label(region & (excess > _SPOT_CONTRAST))
        count += int(np.sum(np.bincount(labels[labels > 0]) * voxel >= _SMALLEST_SPOT))
    litres = int(region.sum()) * voxel / 1e6
    return count / litres if litres else math.nan
