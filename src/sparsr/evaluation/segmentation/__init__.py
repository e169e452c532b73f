"""The two tumour segmenters of the ROMP paper, for bright lesions in axial slices of a head.

The paper gives no parameters. Those in this package were tuned on 10 patients of TCGA-LGG.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.transform import resize

from sparsr._core.errors import SparsrError
from sparsr._core.progress import track
from sparsr._core.threads import parallel_stream, using_threads
from sparsr._core.types import Array
from sparsr.evaluation.metrics import auc, dice
from sparsr.evaluation.segmentation.brain import Brain, find_brain, heaviest_part
from sparsr.evaluation.segmentation.mips import mips
from sparsr.evaluation.segmentation.ncut import ncut

SEGMENTERS: dict[str, Callable[[Brain], tuple[Array, Array]]] = {"ncut": ncut, "mips": mips}
_LONGEST_SIDE = 256  # that of the slices tuned on; larger ones are shrunk to it
_HALO = 8  # in `Brain.unit`: how far a lesion raises the scores around it


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A lesion's `mask`, and `scores` that rank every pixel by how lesion-like it is.

    `contrast` is the share by which the lesion is brighter than the brain's median.
    """

    scores: Array
    mask: Array
    contrast: float = 0.0

    def against(self, truth: Array, head: Array) -> tuple[float, float]:
        """The AUC of the scores inside `head`, and the Dice of the mask."""
        return auc(self.scores[head], truth[head]), dice(self.mask, truth)


def segment(pixels: Array, method: str = "mips", *, axis: int = -1) -> Segmentation:
    """Outline the most conspicuous bright region of the brain, be it a tumour or not.

    A volume is segmented in slices across `axis`, and its strongest connected part is kept.
    """
    if method not in SEGMENTERS:
        raise SparsrError(f"unknown segmenter {method!r}; choose from {', '.join(SEGMENTERS)}")
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise SparsrError(f"only a slice or a volume can be segmented, not shape {pixels.shape}")
    pixels = np.nan_to_num(pixels.astype(np.float32), nan=0, posinf=0, neginf=0)
    with using_threads(None):
        if pixels.ndim == 2:
            return _segment_slice(pixels, method)
        planes = np.moveaxis(pixels, axis, 0)
        stream = parallel_stream(lambda plane: _segment_slice(plane, method), planes)
        return _stacked(list(track(stream, "Segmenting", len(planes))), pixels, axis)


def _stacked(slices: list[Segmentation], pixels: Array, axis: int) -> Segmentation:
    """Every slice has a brightest region, so those far fainter than the clearest are dropped."""
    contrast = max(slices, key=lambda each: each.contrast * each.mask.sum()).contrast
    mask = np.stack([each.mask & (each.contrast > contrast / 2) for each in slices], axis)
    scores = np.stack([each.scores for each in slices], axis)
    return Segmentation(scores, heaviest_part(mask, pixels), contrast)


def _segment_slice(pixels: Array, method: str) -> Segmentation:
    if (shrink := max(pixels.shape) / _LONGEST_SIDE) > 1:
        shape = [max(round(n / shrink), 1) for n in pixels.shape]
        small = _segment_slice(resize(pixels, shape, anti_aliasing=True), method)
        mask = resize(small.mask.astype(np.float32), pixels.shape) > 0.5
        return Segmentation(resize(small.scores, pixels.shape), mask, small.contrast)
    scores, mask = np.zeros(pixels.shape, np.float32), np.zeros(pixels.shape, bool)
    if (brain := find_brain(pixels)) is None:
        return Segmentation(scores, mask)
    (box,) = ndimage.find_objects(brain.mask.view(np.uint8))
    brain = Brain(brain.pixels[box], brain.mask[box], brain.unit)
    evidence, lesion = SEGMENTERS[method](brain)
    # Brain scores above skull, and tissue near the lesion above tissue far from it.
    scores[box] = brain.mask * (1 + evidence) + brain.smoothed(lesion, _HALO)
    if not lesion.any():
        return Segmentation(scores, mask)
    contrast = float(brain.pixels[lesion].mean() - np.median(brain.pixels[brain.mask]))
    mask[box] = lesion
    return Segmentation(scores, mask, contrast)
