"""The main functions, and their variants that also give a record or an estimate."""

lazy from sparsr.api.degrading import degrade
lazy from sparsr.api.fusing import MOTIONS, fuse, fuse_stacks
lazy from sparsr.api.training import train
lazy from sparsr.api.upscaling import Estimate, check, estimate, interpolate, plan, restore, upscale
lazy from sparsr.pipeline.options import Options
lazy from sparsr.pipeline.plan import Plan, Result

__all__ = [
    "MOTIONS",
    "Estimate",
    "Options",
    "Plan",
    "Result",
    "check",
    "degrade",
    "estimate",
    "fuse",
    "fuse_stacks",
    "interpolate",
    "plan",
    "restore",
    "train",
    "upscale",
]
