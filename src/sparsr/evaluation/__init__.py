"""Measuring: metrics, tumour segmentation, and the protocols of `sparsr bench`."""

from sparsr.evaluation.metrics import Score, auc, dice, psnr, score, ssim

__all__ = ["Score", "auc", "dice", "psnr", "score", "ssim"]
