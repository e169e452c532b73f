"""The cosine transform as a matrix, which on short axes is quicker than importing an FFT."""

import numpy as np

from sparsr._core.types import Array


def cosine_basis(length: int) -> Array:
    """The orthonormal DCT-II, with a frequency in each column."""
    basis = np.cos(np.outer(np.arange(length) + 0.5, np.arange(length)) * np.pi / length)
    return basis / np.linalg.norm(basis, axis=0)
