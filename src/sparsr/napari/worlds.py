"""How a file's coordinates become the viewer's.

napari cannot cut a volume at a slant: it shows the slice nearest to the slider, a little out of
place. So the viewer's world is turned until one scan lies along its axes. A *world* is that turn:
a matrix, (3, 3) or (2, 3), from the coordinates of `Image.affine` to the viewer's last axes. Each
layer keeps its own in its metadata.
"""

import numpy as np
from napari.layers import Layer
from scipy.optimize import linear_sum_assignment

from sparsr import Image

WORLD = "sparsr_world"
ZYX = np.eye(3)[::-1]

_L, _P, _I = -np.eye(3)
# By the RAS axis across the slices: the directions toward the user, down the screen and to the
# right. These are the views that radiologists read, and none is a mirror image in 3-D.
_VIEWS = np.array([[_L, _I, _P], [-_P, _I, _L], [_I, _P, _L]])
_THICK = 1.1  # slices nearer than this many pixels apart name no plane, and open as axial ones
_SLANT = 1e-3  # the sine of an angle that is more than a header's rounding
_NEGLIGIBLE = 1e-5  # of a voxel's side


def is_volume_scan(image: Image) -> bool:
    return image.kind == "scan" and len(image.spatial_axes) == 3


def own_world(image: Image) -> np.ndarray:
    """The world in which the image lies along the axes, and is seen in the plane of its slices."""
    steps = image.affine[:3, : len(image.spatial_axes)]
    if not is_volume_scan(image):
        letters = [image.axes[axis] for axis in image.spatial_axes]
        return np.linalg.pinv(steps / image.spacing)[np.argsort(letters)[::-1]]
    lengths = [image.shape[axis] for axis in image.spatial_axes]
    across = lengths.index(1) if 1 in lengths else int(np.argmax(image.spacing))
    has_plane = 1 in lengths or max(image.spacing) > _THICK * min(image.spacing)
    view = _VIEWS[np.abs(steps[:, across]).argmax() if has_plane else 2]
    return turn_onto_axes(view @ steps) @ view


def nearest_columns(steps: np.ndarray) -> np.ndarray:
    """For each axis of the world, the column of `steps` that runs most nearly along it."""
    return linear_sum_assignment(-np.abs(steps / np.linalg.norm(steps, axis=0)))[1]


def turn_onto_axes(steps: np.ndarray) -> np.ndarray:
    """The rotation that takes each column of `steps`, (3, 3), to its nearest axis.

    No rotation does that for slices stacked at a slant, so their normal stands in for their step.
    """
    steps = steps[:, nearest_columns(steps)]
    directions = steps / np.linalg.norm(steps, axis=0) * np.sign(steps.diagonal())
    cosines = np.abs(directions.T @ directions - np.eye(3))
    if cosines.max() > _SLANT:
        leaning = np.flatnonzero(cosines.max(axis=0) > _SLANT)
        across = max(leaning, key=lambda axis: np.linalg.norm(steps[:, axis]))
        normal = np.cross(directions[:, across - 2], directions[:, across - 1])
        directions[:, across] = normal / np.linalg.norm(normal)
    return np.linalg.inv(directions)


def placement_of(layer: Layer) -> np.ndarray:
    """The homogeneous matrix from a layer's indices to the viewer, with all of its transforms."""
    start = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    placement = np.eye(layer.ndim + 1)
    placement[:-1, :-1] = np.transpose([layer.data_to_world(e) - start for e in np.eye(layer.ndim)])
    placement[:-1, -1] = start
    return placement


def without_rounding(placement: np.ndarray) -> np.ndarray:
    """napari takes a slant of one part in 10^8 for a real one, and headers are less exact."""
    placement = placement.copy()
    steps = placement[:-1, :-1]
    steps[np.abs(steps) < _NEGLIGIBLE * np.linalg.norm(steps, axis=0)] = 0
    return placement
