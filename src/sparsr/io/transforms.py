"""Rigid transforms in ITK's text format, which ANTs, SimpleITK and 3D Slicer read."""

from sparsr._core.types import Array
from sparsr.io.geometry import LPS_TO_RAS

SUFFIX = ".tfm"


def itk_text(transform: Array) -> str:
    """`transform` is (4, 4), from the fixed image's world to the moving one's, in RAS and mm.

    That is the direction that ITK resamples by, but its worlds are LPS.

    >>> shift = np.eye(4)
    >>> shift[:3, 3] = 1, 2, 3
    >>> itk_text(shift).splitlines()[3]
    'Parameters: 1 0 0 0 1 0 0 0 1 -1 -2 3'
    """
    matrix = LPS_TO_RAS @ transform @ LPS_TO_RAS + 0.0  # with no -0
    numbers = " ".join(f"{number:.12g}" for number in (*matrix[:3, :3].flat, *matrix[:3, 3]))
    return (
        "#Insight Transform File V1.0\n"
        "#Transform 0\n"
        "Transform: AffineTransform_double_3_3\n"
        f"Parameters: {numbers}\n"
        "FixedParameters: 0 0 0\n"
    )
