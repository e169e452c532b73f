"""Training, a stage at a time, each on fresh examples that the stages before it have restored."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from sparsr._core.errors import TooLittleData
from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.threads import parallel_stream, spans
from sparsr._core.types import Array
from sparsr.methods.base import Setting
from sparsr.methods.cascade.coders import Glimpse, glimpse, learn_coder
from sparsr.methods.cascade.examples import Examples
from sparsr.methods.cascade.kernels import MOST_BRANCHES
from sparsr.methods.cascade.layout import Layout, State, plan_layout
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.regression import Moments, compress
from sparsr.methods.cascade.restorer import Cascade
from sparsr.methods.cascade.stage import CHUNK, Coder, Stage
from sparsr.methods.cascade.windows import blending, symmetries

Found = TypeVar("Found")

_FEWEST_PIXELS = 10_000
_SAMPLES_PER_LEAF = 10_000
_GLIMPSED_PER_LEAF = 2000
_BLEND_SPREAD = 0.3
_STEP = 0.9
_MEMORY = 0.5


@dataclass(frozen=True)
class _Lesson:
    """An example as the stages so far leave it."""

    truth: Array
    cascade: Cascade
    state: State
    seed: int


def learn_stages(
    images: Sequence[Array],
    setting: Setting,
    parameters: CascadeParameters,
    rng: np.random.Generator,
) -> tuple[Stage, ...]:
    trainer = Trainer(images, setting, parameters, rng)
    for _ in track(range(trainer.parameters.stages), "Learning stages"):
        trainer.add_stage()
    return trainer.stages


def _affordable(parameters: CascadeParameters, pixels: int) -> CascadeParameters:
    """No more samples than the images can vary, and no more leaves or stages than those support."""
    if pixels < _FEWEST_PIXELS:
        raise TooLittleData(f"a cascade learns from {_FEWEST_PIXELS} samples or more, not {pixels}")
    samples = min(parameters.samples, max(pixels * 2 // 3, 20_000))
    leaves = max(samples // _SAMPLES_PER_LEAF, 4)
    parents = min(parameters.parents, math.isqrt(2 * leaves))
    children = min(parameters.children, leaves // parents)
    stages = parameters.stages if pixels > 10**7 else min(parameters.stages, 2 + pixels // 10**6)
    return replace(parameters, samples=samples, parents=parents, children=children, stages=stages)


class Trainer:
    """Grows a cascade. Memory does not depend on the number of samples."""

    def __init__(
        self,
        images: Sequence[Array],
        setting: Setting,
        parameters: CascadeParameters,
        rng: np.random.Generator,
    ) -> None:
        self.setting, self.rng = setting, rng
        cell = plan_layout(setting, parameters, 0).cell
        turns = len(symmetries(cell, setting.factors))
        widest = replace(parameters, parents=min(parameters.parents, MOST_BRANCHES // turns))
        self.parameters = _affordable(widest, sum(image.size for image in images))
        self.examples = Examples(images, setting, cell, parameters)
        self.stages: tuple[Stage, ...] = ()

    def add_stage(self) -> None:
        layout = plan_layout(self.setting, self.parameters, len(self.stages))
        branches = self.parameters.parents, self.parameters.children
        cells = min(_GLIMPSED_PER_LEAF * max(math.prod(branches), 100), self.parameters.samples)
        glimpses = self._stream(partial(_glimpse, layout), cells)
        self.stages += (self._fit(learn_coder(layout, glimpses, branches, self.rng)),)

    def _fit(self, coder: Coder) -> Stage:
        """Regress each patch's error on its features, then refit against the blended result.

        Patches overlap, so what counts is the error left after blending and the data step. Each
        pass regresses that error in closed form and moves the maps part of the way.
        """
        layout, passes = coder.layout, self.parameters.passes
        blend = blending(layout.output, layout.cell, _BLEND_SPREAD).ravel().astype(np.float32)
        moments = Moments(coder, len(blend))
        maps: Array = np.zeros((), np.float32)
        stage, batches = None, 0.0
        for done in range(passes):
            moments.restart(_MEMORY)
            batches = 1 + _MEMORY * batches
            observe = partial(_observe, coder, stage)
            moments.add_all(self._stream(observe, self.parameters.samples // passes))
            maps = maps + (_STEP * (1 - done / passes) if done else 1) * moments.solve(batches)
            stage = compress(coder, maps * blend, moments.grams)
        assert stage is not None
        return stage

    def _stream(self, study: Callable[[_Lesson], tuple[int, Found]], cells: int) -> Iterator[Found]:
        """Study fresh examples until they have held so many cells."""

        def learn(seed: int) -> tuple[int, Found]:
            example = self.examples.draw(seed)
            cascade = Cascade(example.setting, self.setting.blur, self.stages)
            with reporting_to(unheard):
                return study(_Lesson(example.truth, cascade, cascade.run(example.coarse), seed))

        for count, found in parallel_stream(learn, itertools.count(int(self.rng.integers(2**62)))):
            yield found
            cells -= count
            if cells <= 0:
                return


def _glimpse(layout: Layout, lesson: _Lesson) -> tuple[int, tuple[Array, Glimpse]]:
    errors = layout.outputs(lesson.truth - lesson.state.estimate)
    rng = np.random.default_rng([lesson.seed, 1])
    found = glimpse(layout.inputs(lesson.state), errors, lesson.cascade.contrast, rng)
    return len(errors.starts), found


def _observe(coder: Coder, stage: Stage | None, lesson: _Lesson) -> tuple[int, tuple[Array, Array]]:
    """Each cell's leaf, and a row of its features and the turned error that `stage` leaves."""
    views, state = coder.layout.inputs(lesson.state), lesson.state
    if stage:
        state = lesson.cascade.advance(state, stage, views)
    errors = coder.layout.outputs(lesson.truth - state.estimate)
    count, size = len(errors.starts), errors.offsets.shape[1]
    leaves, rows = np.empty(count, np.int32), np.empty((count, coder.features + size), np.float32)
    for chunk in spans(count, CHUNK):
        turns, leaves[chunk], features = coder.describe(views, chunk, lesson.cascade.contrast)
        rows[chunk, : coder.features] = features[:, : coder.features]
        errors.gather(chunk, turns, rows[chunk], coder.features)
    return count, (leaves, rows)
