"""Measuring: metrics, tumour segmentation, and the protocols of `sparsr bench`."""

from sparsr.evaluation.intervals import Coverage, coverage
from sparsr.evaluation.metrics import Score, auc, dice, psnr, score, ssim

__all__ = ["Coverage", "Score", "auc", "coverage", "dice", "psnr", "score", "ssim"]
