"""Running the stages, with a data step after each."""

import math
from dataclasses import dataclass, replace

from sparsr._core.progress import track
from sparsr._core.types import Array, Shape
from sparsr.acquisition import Blur
from sparsr.methods.base import Setting
from sparsr.methods.cascade.guard import guarded, mild_damping
from sparsr.methods.cascade.layout import State
from sparsr.methods.cascade.stage import Stage
from sparsr.methods.cascade.windows import TurnedPatches

# Stages weigh noisy input themselves, so the data step takes over only as the noise falls below
# this share of white.
_TRUSTED_NOISE = 0.003
_WEAKEST_STEP = 0.02
_NO_NOISE = 1e-5
_CLEAN_CONTRAST = 0.02
_CONTRAST_PER_NOISE = 2.0
_HALO = 10


@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages that were trained for `trained_blur`, applied to input acquired under `setting`."""

    setting: Setting
    trained_blur: Blur
    stages: tuple[Stage, ...]

    @property
    def halo(self) -> Shape:
        layout = self.stages[-1].coder.layout
        sides = zip(layout.reach, layout.factors, strict=True)
        return tuple(_HALO + math.ceil(reach / factor) for reach, factor in sides)

    @property
    def alignment(self) -> Shape:
        return self.stages[0].coder.layout.stride

    @property
    def bytes_per_sample(self) -> float:
        return 24 if len(self.stages) == 1 else 44

    @property
    def contrast(self) -> float:
        """The contrast at which a key has half its full length. Keys of mere noise stay short."""
        return math.hypot(_CLEAN_CONTRAST, _CONTRAST_PER_NOISE * self.setting.noise)

    def apply(self, coarse: Array) -> Array:
        state = self.run(coarse)
        is_noisy_stack = self.setting.noise > _NO_NOISE and 1 in self.setting.factors
        return guarded(state, self.setting) if is_noisy_stack else state.estimate

    def run(self, coarse: Array) -> State:
        acquisition = self.setting.acquisition(coarse.shape)
        state = State(coarse, acquisition, acquisition.interpolate(coarse))
        for index, stage in enumerate(track(self.stages, "Restoring")):
            seen = self._as_trained(state) if index == 0 else state
            views = stage.coder.layout.inputs(seen)
            state = self.advance(replace(state, estimate=seen.estimate), stage, views)
        return state

    def advance(self, state: State, stage: Stage, views: list[TurnedPatches]) -> State:
        estimate = stage.add_detail(state.estimate, views, self.contrast)
        distrust = (self.setting.noise / _TRUSTED_NOISE) ** 2
        if distrust < 1 / _WEAKEST_STEP:
            damping = distrust / math.prod(self.setting.factors)
            estimate = state.acquisition.data_step(estimate, state.coarse, damping)
        return replace(state, estimate=estimate)

    def _as_trained(self, state: State) -> State:
        """The input as the trained blur would have acquired it, since the first stage reads it."""
        if self.trained_blur == self.setting.blur:
            return state
        sharp = state.acquisition.data_step(
            state.estimate, state.coarse, mild_damping(self.setting)
        )
        trained = replace(self.setting, blur=self.trained_blur).acquisition(state.coarse.shape)
        coarse = trained.forward(sharp)
        return State(coarse, trained, trained.interpolate(coarse))
