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


def brain_volume(shape=(72, 72, 70)):
    """A smooth ball of tissue with some folds, in air."""
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    folds = 0.7 + 0.15 * np.sin(9 * x) * np.sin(8 * y) * np.sin(10 * z)
    return (folds / (1 + np.exp(30 * (np.sqrt(x**2 + y**2 + z**2) - 0.9)))).astype(np.float32)
