import numpy as np


def head(size=128, lesion=(0.2, -0.25, 0.14), noise=0.0):
    """A FLAIR-like slice with a bright scalp and a dark skull, and its lesion's mask."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    radius = np.hypot(y / 0.9, x / 0.75)
    pixels = np.select([radius < 0.84, radius < 0.92, radius < 1], [0.4, 0.08, 1.0])
    truth = np.hypot(y - lesion[0], x - lesion[1]) < lesion[2]
    pixels[truth] = 0.7
    pixels += np.random.default_rng(0).normal(0, noise, pixels.shape)
    return pixels.astype(np.float32), truth
