"""Learning the stages from the examples, testing them, and running them over a pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsr._core.progress import track
from sparsr._core.threads import parallel_map, parallel_stream, spans
from sparsr._core.types import Array
from sparsr.geometry.tiling import Tiling
from sparsr.guidance.examples import Example
from sparsr.guidance.features import HALO, OWN_CONTEXT, OWN_FEATURES, Maps
from sparsr.guidance.ferns import Ferns
from sparsr.guidance.pair import Pair
from sparsr.guidance.relation import Curves

# By quality: stages, ferns in each, and the samples that they learn from.
_EFFORT = {"fast": (1, 32, 100_000), "balanced": (4, 40, 200_000), "best": (4, 80, 500_000)}
_TESTED = 50_000  # samples
_CHUNK = 2**13  # voxels whose features stay in the cache
_TILE = 2_500_000  # voxels
TILE_BYTES = 170 * _TILE


@dataclass(frozen=True, eq=False)
class Stages:
    """Each reads the estimate that the one before it left, and adds what no slice shows.

    Attributes:
        gain_db: On held-out voxels, of the first stage over one that was taught without the guide.
    """

    ferns: tuple[Ferns, ...]
    curves: Curves
    gain_db: float

    @classmethod
    def learn(
        cls, examples: Sequence[Example], curves: Curves, quality: str, rng: np.random.Generator
    ) -> Stages:
        count, ferns, samples = _EFFORT[quality]
        maps = parallel_map(lambda example: Maps(example.pair, curves), examples)
        stages: list[Ferns] = []
        for index in track(range(count), "Learning from the guide"):
            if stages:
                parallel_map(lambda own: own.update(_advanced(own, stages[-1])), maps)
            odds = [_odds(*own, is_tested=index == 0) for own in zip(examples, maps, strict=True)]
            taught = _sampled(examples, maps, odds, samples, rng)
            stages.append(Ferns.fit(*taught, ferns, rng))
            if index == 0:
                tested = _sampled(examples, maps, [own.held_out for own in examples], _TESTED, rng)
                control = Ferns.fit(*_without_guide(*taught), ferns // 4, rng)
                gain = _error(control, *_without_guide(*tested)) / _error(stages[0], *tested)
        return cls(tuple(stages), curves, float(10 * np.log10(gain)))

    def correction(self, pair: Pair) -> Array:
        """What to add to the unguided result. Every slice sees it as zero."""
        shape, out = pair.guide.shape, np.zeros(pair.guide.shape, np.float32)
        in_plane = Tiling.within(shape[1:], (HALO, HALO), _TILE / shape[0])
        tiling = Tiling(shape, (shape[0], *in_plane.core), (0, HALO, HALO))

        def fill(core: tuple[slice, ...]) -> None:
            window, inner = tiling.around(core)
            if pair.weight[window].any():
                out[core] = self._correction(pair.part(window))[inner]

        tiles = list(tiling)
        for _ in track(parallel_stream(fill, tiles), "Following the guide", len(tiles)):
            pass
        return out

    def _correction(self, pair: Pair) -> Array:
        maps = Maps(pair, self.curves)
        for stage in self.ferns[:-1]:
            maps.update(_advanced(maps, stage))
        return _advanced(maps, self.ferns[-1]) - pair.unguided


def _advanced(maps: Maps, stage: Ferns) -> Array:
    """x + (I - UA) w p, for the stage's prediction p and the pair's weight w."""
    weight = maps.pair.weight
    voxels, predicted = np.flatnonzero(weight), np.zeros(weight.shape, np.float32)
    for chunk in spans(len(voxels), _CHUNK):
        predicted.ravel()[voxels[chunk]] = stage.predict(*maps.read(voxels[chunk]))
    return maps.estimate + maps.pair.slicing.unseen(weight * predicted)


def _odds(example: Example, maps: Maps, *, is_tested: bool) -> Array:
    """A voxel teaches more where the scan has texture. Only a tested stage holds any out."""
    taught = example.taught if is_tested else example.taught | example.held_out
    return taught * np.sqrt(maps.near.scan_energy)


def _sampled(
    examples: Sequence[Example],
    maps: Sequence[Maps],
    odds: Sequence[Array],
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """The features, the context and the estimate's error, at about `count` voxels.

    Each voxel is drawn in proportion to its `odds`. Its features and error are scaled so that their
    squares sum as those of all voxels would, and so few samples need be spent on plain tissue.
    """
    share, parts = np.float32(count / sum(own.sum() for own in odds)), []
    for example, own, chances in zip(examples, maps, odds, strict=True):
        drawn = np.flatnonzero(rng.random(chances.shape, np.float32) < share * chances)
        for chunk in spans(len(drawn), _CHUNK):
            voxels = drawn[chunk]
            features, context = own.read(voxels)
            error = example.truth.take(voxels) - own.estimate.take(voxels)
            scale = np.minimum(share * chances.take(voxels), 1) ** -0.5
            parts.append((scale * features, context, scale * error))
    features, context, errors = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
    return features, context, errors


def _without_guide(features: Array, context: Array, errors: Array) -> tuple[Array, Array, Array]:
    return features[:OWN_FEATURES], context[:OWN_CONTEXT], errors


def _error(stage: Ferns, features: Array, context: Array, errors: Array) -> float:
    return float(np.mean((stage.predict(features, context) - errors) ** 2)) + 1e-20
