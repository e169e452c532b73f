"""Training, a stage at a time, each on fresh examples that the stages before it have restored."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from sparsr._core.errors import TooLittleData
from sparsr._core.progress import reporting_to, track, unheard
from sparsr._core.threads import parallel_stream, spans
from sparsr._core.types import Array
from sparsr.methods.cascade.coders import (
    Sight,
    Subsample,
    keen_sight,
    learn_coder,
    subsample,
    usual_sight,
)
from sparsr.methods.cascade.examples import Examples
from sparsr.methods.cascade.kernels import MOST_BRANCHES
from sparsr.methods.cascade.layout import Layout, plan_layout
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.reconstruction import Cascade, advance, key_contrast
from sparsr.methods.cascade.regression import Moments, compress
from sparsr.methods.cascade.stage import CHUNK, Coder, Stage
from sparsr.methods.cascade.tuning import tuned
from sparsr.methods.cascade.windows import blending, symmetries
from sparsr.physics import Acquisition, Observation, Separable

_FEWEST_PIXELS = 10_000  # with fewer, a model does no better than data consistency alone
_SAMPLES_PER_LEAF = 10_000  # about a hundred for each feature, below which a map overfits
_SUBSAMPLED_PER_LEAF = 2000  # cells, of which a share goes to placing the leaf's atom
_SAMPLES_FOR_ATOMS, _SHARED_EXAMPLES = 500_000, 100  # enough to set up an extra stage
_BLEND_SPREAD = 0.3  # a patch predicts its middle best, so its rim counts a quarter as much
_STEP = 0.9  # the first refit's; later ones shrink, and so average out the noise of sampling
_MEMORY = 0.5  # the share of the features' sums that is kept from pass to pass


class Pair(NamedTuple):
    """A training pair, with the estimate that the stages so far make of it."""

    truth: Array
    seen: Observation[Separable]
    estimate: Array
    seed: int


type Draw = Callable[[int], Pair]


def learn_stages(
    images: Sequence[Array],
    acquisition: Acquisition,
    parameters: CascadeParameters,
    rng: np.random.Generator,
) -> tuple[Stage, ...]:
    trainer = Trainer(images, acquisition, parameters, rng)
    for _ in track(range(trainer.parameters.stages), "Learning stages"):
        trainer.add_stage()
    if parameters.tuning:
        trainer.tune()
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
        acquisition: Acquisition,
        parameters: CascadeParameters,
        rng: np.random.Generator,
    ) -> None:
        self.acquisition, self.rng = acquisition, rng
        cell = plan_layout(acquisition, parameters, 0).cell
        orientations = len(symmetries(cell, acquisition.factors))
        widest = replace(parameters, parents=min(parameters.parents, MOST_BRANCHES // orientations))
        self.parameters = _affordable(widest, sum(image.size for image in images))
        self.examples = Examples(images, acquisition, cell, parameters)
        self.stages: tuple[Stage, ...] = ()

    def next_layout(self) -> Layout:
        return plan_layout(self.acquisition, self.parameters, len(self.stages))

    def draw(self, seed: int) -> Pair:
        truth, seen = self.examples.draw(seed)
        return Pair(truth, seen, Cascade(self.acquisition.profiles, self.stages).run(seen), seed)

    def add_stage(self) -> None:
        layout = self.next_layout()
        coder = self._learn_coder(self.draw, layout, usual_sight(len(layout.factors)))
        self.stages += (
            self._fit(self.draw, coder, self.parameters.samples, self.parameters.passes),
        )

    def tune(self) -> None:
        """Add the extra stages, and tune all the stages together."""
        extra = range(len(self.stages), len(self.stages) + self.parameters.extra_stages)
        restored = cache(self.draw)  # empty stages change no estimate, so they can share examples
        empty = [
            self._empty_stage(lambda seed: restored(seed % _SHARED_EXAMPLES), index)
            for index in track(extra, "Adding stages")
        ]
        self.stages = tuned((*self.stages, *empty), self.examples, self.parameters, self.rng)

    def _empty_stage(self, draw: Draw, index: int) -> Stage:
        """A rough fit finds its atoms. It seeks no matches, which would have little left to say."""
        layout = plan_layout(self.acquisition, replace(self.parameters, reach=0), index)
        coder = self._learn_coder(draw, layout, keen_sight(len(layout.factors), index))
        rough = self._fit(draw, coder, min(self.parameters.samples, _SAMPLES_FOR_ATOMS), passes=1)
        return replace(rough, maps=np.zeros_like(rough.maps))

    def _learn_coder(self, draw: Draw, layout: Layout, sight: Sight) -> Coder:
        branches = self.parameters.parents, self.parameters.children
        cells = min(_SUBSAMPLED_PER_LEAF * max(math.prod(branches), 100), self.parameters.samples)
        subsamples = self._stream(draw, partial(_subsample, layout), cells)
        return learn_coder(layout, sight, subsamples, branches, self.rng)

    def _fit(self, draw: Draw, coder: Coder, samples: int, passes: int) -> Stage:
        """Regress each patch's error on its features, then refit against the blended result.

        Patches overlap, so what counts is the error left after blending and data consistency. Each
        pass regresses that error in closed form and moves the maps part of the way.
        """
        layout = coder.layout
        blend = blending(layout.output, layout.cell, _BLEND_SPREAD).ravel().astype(np.float32)
        moments = Moments(coder, len(blend))
        maps: Array = np.zeros((), np.float32)
        stage, batches = None, 0.0
        for done in range(passes):
            moments.restart(_MEMORY)
            batches = 1 + _MEMORY * batches
            observe = partial(_observe, coder, stage)
            moments.add_all(self._stream(draw, observe, samples // passes))
            maps = maps + (_STEP * (1 - done / passes) if done else 1) * moments.solve(batches)
            stage = compress(coder, maps * blend, moments.grams)
        assert stage is not None
        return stage

    def _stream[Found](
        self, draw: Draw, study: Callable[[Pair], tuple[int, Found]], cells: int
    ) -> Iterator[Found]:
        """Study training pairs until they have held so many cells."""

        def learn(seed: int) -> tuple[int, Found]:
            with reporting_to(unheard):
                return study(draw(seed))

        for count, found in parallel_stream(learn, itertools.count(int(self.rng.integers(2**62)))):
            yield found
            cells -= count
            if cells <= 0:
                return


def _subsample(layout: Layout, pair: Pair) -> tuple[int, tuple[Array, Subsample]]:
    views = layout.inputs(pair.seen, pair.estimate)
    errors = layout.outputs(pair.truth - pair.estimate)
    rng = np.random.default_rng([pair.seed, 1])
    return len(errors.starts), subsample(views, errors, key_contrast(pair.seen.noise), rng)


def _observe(coder: Coder, stage: Stage | None, pair: Pair) -> tuple[int, tuple[Array, Array]]:
    """Each cell's leaf, and a row of its features and the oriented error that `stage` leaves."""
    views, contrast = coder.layout.inputs(pair.seen, pair.estimate), key_contrast(pair.seen.noise)
    estimate = advance(pair.seen, pair.estimate, stage, views) if stage else pair.estimate
    errors = coder.layout.outputs(pair.truth - estimate)
    count, size = len(errors.starts), errors.offsets.shape[1]
    leaves, rows = np.empty(count, np.int32), np.empty((count, coder.features + size), np.float32)
    for chunk in spans(count, CHUNK):
        cells = coder.describe(views, chunk, contrast)
        leaves[chunk], rows[chunk, : coder.features] = cells.leaves, cells.rows()
        errors.gather(chunk, cells.orientations, rows[chunk], coder.features)
    return count, (leaves, rows)
