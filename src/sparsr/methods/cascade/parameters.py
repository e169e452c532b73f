"""What can be chosen when a cascade is trained."""

from dataclasses import dataclass

from sparsr._core.checks import check_amount, check_choice, check_count
from sparsr._core.errors import SparsrError

_COUNTS = {
    "stages": (1, 32),
    "parents": (1, 64),
    "children": (1, 64),
    "samples": (1000, 10**9),
    "passes": (1, 32),
    "balanced": (1, 32),
    "stride": (1, 2),
    "tuning": (0, 10**10),
    "extra_stages": (0, 32),
}
_AMOUNTS = {
    "reach": (0, 8),
    "shrink": (1, 8),
    "skew": (1, 8),
    "noise_spread": (1, 16),
    "jpeg": (0, 1),
    "rounded": (0, 1),
    "thickness_spread": (1, 4),
}


@dataclass(frozen=True)
class CascadeParameters:
    """Few or small training images lower the first four by themselves.

    Attributes:
        stages: How many to learn. Quality `fast` runs one of them, and `best` all.
        parents: Atoms in a stage's first layer.
        children: Atoms under each parent.
        samples: Patches that each stage learns from.
        passes: The refits among which a stage's samples are shared.
        balanced: How many stages quality `balanced` runs.
        stride: Samples between patches, along axes that are not enlarged.
        reach: How far to look for matches, in input samples. 0 turns collaboration off.
        shrink: Training images are shrunk by random factors up to this.
        skew: Above 1, small factors are drawn more often than large ones.
        noise_spread: The training noise varies by this factor, up and down.
        rician: Whether that noise is a magnitude image's, as in MRI, or Gaussian and clipped at 0.
        jpeg: The share of examples that are JPEG-compressed in place of being made noisy.
        unsure_profile: Acquire examples with box and Gaussian profiles, whatever the stated blur.
        thickness_spread: The stated blur's width varies by this factor, up and down, and the
            cascade is told each width. `unsure_profile` then holds for a quarter of the examples.
        rounded: The share of noiseless examples whose input is rounded to 8 bits.
        tuning: Patches on which all the stages are then tuned together.
        extra_stages: Further stages for `best`, which start empty and learn only in that tuning.
    """

    stages: int = 8
    parents: int = 16
    children: int = 16
    samples: int = 6_000_000
    passes: int = 4
    balanced: int = 3
    stride: int = 2
    reach: float = 4.0
    shrink: float = 2.0
    noise_spread: float = 1.0
    rician: bool = False
    jpeg: float = 0.0
    unsure_profile: bool = False
    thickness_spread: float = 1.0
    skew: float = 1.0
    rounded: float = 0.0
    tuning: int = 0
    extra_stages: int = 0

    def __post_init__(self) -> None:
        for name, bounds in _COUNTS.items():
            check_count(getattr(self, name), name, *bounds)
        for name, bounds in _AMOUNTS.items():
            check_amount(getattr(self, name), name, *bounds)
        for name in ("rician", "unsure_profile"):
            check_choice(getattr(self, name), name, (False, True))
        if self.extra_stages and not self.tuning:
            raise SparsrError("extra_stages learn only in tuning, so give tuning too")
