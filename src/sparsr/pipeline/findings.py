"""What a survey found of how a scan was acquired, for work that needs its slices again."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.interleave import Interleave
from sparsr.physics import Profile
from sparsr.pipeline.missing import Holes, with_nan
from sparsr.pipeline.scans import undone
from sparsr.pipeline.survey import Survey, middle

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan


@dataclass(frozen=True)
class Findings:
    """It holds no pixels, as a `Survey` does, and so can stay with a plan that is pickled."""

    data_range: float
    is_ct: bool
    holes: Holes
    interleave: Interleave | None
    profiles: tuple[Profile, ...]
    every_zero_is_masked: bool
    is_magnitude: bool

    @classmethod
    def of(cls, survey: Survey) -> Findings:
        is_mr = survey.plan.image.kind == "scan" and not survey.is_ct
        return cls(
            data_range=survey.data_range,
            is_ct=survey.is_ct,
            holes=survey.holes,
            interleave=survey.interleave,
            profiles=survey.profiles[0],
            every_zero_is_masked=survey.is_instrument and survey.every_zero_is_masked,
            is_magnitude=is_mr and survey.levels.lowest == 0,
        )

    def measured(self, plan: Plan) -> Array:
        """The plan's one volume as its method sees it, with NaN where nothing was measured."""
        pixels = self.holes.hide(np.asarray(plan.image.pixels)[..., None])
        if self.interleave and plan.across is not None:
            corner = [-own.start for own in middle(plan.image.shape)]
            pixels = undone(pixels, self.interleave, plan.across, corner)
        plane = np.divide(pixels[..., 0], self.data_range).astype(np.float32, order="C")
        return plan.grid.shrunk(with_nan(plane))
