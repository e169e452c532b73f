"""Super-resolution of MRI scans and photographs with sparse dictionaries."""

# Each name loads on first use, so that `sparsr --help` needs no NumPy or Numba.
lazy from sparsr import api, coding, evaluation, io, learning, methods, physics
lazy from sparsr._core.cancelling import Cancelled, cancelled_by
lazy from sparsr._core.errors import SparsrError, describe_error
lazy from sparsr.api import Plan, degrade, fuse, plan, train, upscale
lazy from sparsr.exams.running import exam
lazy from sparsr.image import Image
lazy from sparsr.io import load, save
lazy from sparsr.model import Model
lazy from sparsr.report.wording import describe

__version__ = "0.2.0"
__all__ = [
    "Cancelled",
    "Image",
    "Model",
    "Plan",
    "SparsrError",
    "api",
    "cancelled_by",
    "coding",
    "degrade",
    "describe",
    "describe_error",
    "evaluation",
    "exam",
    "fuse",
    "io",
    "learning",
    "load",
    "methods",
    "physics",
    "plan",
    "save",
    "train",
    "upscale",
]
