"""Motion between slices: registering them and reconstructing from them, in turns.

A slice is registered to a volume made from other stacks. One that held the slice itself would
already agree with it, wherever it lay, and so would keep it there.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sparsr._core.progress import track
from sparsr._core.threads import parallel_map, parallel_stream
from sparsr._core.types import Array
from sparsr.fusion.least_squares import smooth_fit
from sparsr.fusion.matching import Comparison
from sparsr.fusion.scene import Scene, View
from sparsr.fusion.slice_poses import Fit, Moving
from sparsr.fusion.stack import Stack, Weighted
from sparsr.geometry.rigid import centre_of, rigid
from sparsr.physics.banded import blurred
from sparsr.pipeline.options import Options

_LEAST_ANGLE = np.radians(30)  # the slices of two real stacks 17 degrees apart drifted
_GROUPS = 3  # stacks take turns in so many groups, so that time grows only with their number
_BLURS = (2.0, 1.5, 1.2, 1.0, 0.7, 0.7, 0.6, 0.6)  # pixels, in each round
_EARLY_ROUNDS = 2  # until then every slice fits badly, and the spread of the poses is unknown
_ITERATIONS, _LAST_ITERATIONS = 3, 8  # few, as each volume starts from the one before
# Shares of the squared residual. Poses also absorb distortion: for a head, a knee and a prostate
# one step promised up to 0.25, and all gained up to 0.16. For a fetus it was 0.44 and 0.31.
_LEAST_PROMISE, _LEAST_GAIN = 0.28, 0.2


def cross(stacks: Sequence[Stack]) -> bool:
    """Whether any cuts through the first. Parallel slices cannot hold one another in place."""
    normals = np.array([np.cross(*own.affine[:3, 1:3].T) for own in stacks])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return bool(np.abs(normals @ normals[0]).min() < np.cos(_LEAST_ANGLE))


class SliceMotion:
    """The slices' poses in a scene, as they are being found."""

    def __init__(self, stacks: Sequence[Stack], scene: Scene) -> None:
        self.stacks, self.grid, self.indices = stacks, scene.grid, range(len(stacks))
        self.moving = [Moving.of(stack.shrunk(self.grid.spacing.min())) for stack in stacks]
        self.references = _mean_restorations(stacks, scene)
        self.fits = self._all_fits(1.0)

    def is_promising(self) -> bool:
        """Whether one step for each slice would explain much of some stack's residual."""
        pairs = zip(self.moving, self.fits, strict=True)
        promises = [fit.promise(own.steps(fit, is_early=True)) for own, fit in pairs]
        return max(promises) > _LEAST_PROMISE

    def estimate(self) -> bool:
        """Register the slices. Return whether other stacks then predict them clearly better."""
        before = self._variance()
        for turn, blur in enumerate(track(_BLURS, "Registering slices")):
            for group, reference in enumerate(self._updated_references()):
                step = partial(
                    Moving.registered, view=reference, blur=blur, is_early=turn < _EARLY_ROUNDS
                )
                found = parallel_map(step, self.moving[group::_GROUPS])
                self.moving[group::_GROUPS], self.fits[group::_GROUPS] = zip(*found, strict=True)
        return 1 - self._variance() / before > _LEAST_GAIN

    def correlation(self, index: int) -> float:
        """Of a stack, with what the other groups predict of it."""
        stack, reference = self.moving[index].stack, self.references[index % _GROUPS]
        return Comparison.of(stack, reference).correlation()

    def corrected(self, options: Options) -> Iterator[Stack]:
        """The stacks with their slices' poses, each restored as if it had held still."""
        start = np.mean([view.values for view in self.references], axis=0)
        volume = smooth_fit(self._observations(self.indices), start, _LAST_ITERATIONS)
        back = self._anchor()
        grid = self.grid._replace(affine=back @ self.grid.affine)

        def correct(index: int) -> Stack:
            still = self.stacks[index]
            stack = replace(self.moving[index], still=still).stack
            motions = np.linalg.solve(still.affine, back @ still.affine) @ stack.motions
            stack = replace(stack, motions=motions)
            is_inside = still.even.operator(grid).inside()
            data = np.where(is_inside, stack.held_still(volume, grid), still.data)
            return stack.restoring(np.where(still.trust > 0, data, np.float32(np.nan)), options)

        return map(correct, self.indices)

    def _anchor(self) -> Array:
        """What brings the first stack's slices back on average, since all may have drifted."""
        first, centre = self.moving[0], centre_of(*self.grid)
        now, then = (own.affine @ own.motions for own in (first.stack, first.still))
        weights = self.fits[0].pixels * first.kept + 1e-6
        mean = np.average(now @ np.linalg.inv(then), axis=0, weights=weights)
        turn = (mean - mean.T)[[2, 0, 1], [1, 2, 0]] / 2
        return np.linalg.inv(rigid(turn, mean[:3] @ [*centre, 1] - centre, centre))

    def _all_fits(self, blur: float) -> list[Fit]:
        return parallel_map(
            lambda index: self.moving[index].fit(self.references[index % _GROUPS], blur),
            self.indices,
        )

    def _variance(self) -> float:
        """Summed over the stacks' residuals, each as the other groups predict it."""
        list(self._updated_references())
        self.fits = self._all_fits(_BLURS[-1])
        return sum(fit.variance for fit in self.fits)

    def _updated_references(self) -> Iterator[View]:
        """Each group's in turn, from the other stacks as they then lie."""
        for group, view in enumerate(self.references):
            seen = self._observations(index for index in self.indices if index % _GROUPS != group)
            self.references[group] = replace(
                view, values=smooth_fit(seen, view.values, _ITERATIONS)
            )
            yield self.references[group]

    def _observations(self, indices: Iterable[int]) -> list[Weighted]:
        """What the other stacks cannot predict counts as noise, so early volumes are smooth."""
        found = []
        for index in indices:
            stack, fit = self.moving[index].stack, self.fits[index]
            noise, trust = max(stack.noise, fit.variance**0.5), stack.trust * fit.inliers
            found.append(Weighted(stack.data, stack.operator(self.grid), noise, trust=trust))
        return found


def _mean_restorations(stacks: Sequence[Stack], scene: Scene) -> list[View]:
    """For each group, the mean of the other stacks' restorations, carried on past their ends."""
    sums, counts = np.zeros((2, min(len(stacks), _GROUPS), *scene.grid.shape), np.float32)
    for index, view in enumerate(parallel_stream(replace(scene, region=None).view, stacks)):
        sums[index % _GROUPS] += view.values
        counts[index % _GROUPS] += view.known
    total, count = sums.sum(axis=0), counts.sum(axis=0)
    nearby = blurred(total, 2, range(3)) / (blurred(count, 2, range(3)) + np.float32(1e-6))
    return [
        View(np.where(n > 0, others / np.maximum(n, 1), nearby), scene.within(n > 0), scene.grid)
        for others, n in zip(total - sums, count - counts, strict=True)
    ]
