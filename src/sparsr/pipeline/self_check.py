"""The self-check: the paired-slices test of a run's own method and model, on its own scan.

The pairs are shrunk in plane by about two as well. That poses the run's own problem at half the
scale, so the same model serves, on an eighth of the voxels. All of the tissue is restored: the gain
varies so much from place to place that a sample of tiles or strips is up to 0.5 dB off.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from sparsr._core.progress import reporting_to, unheard
from sparsr._core.types import Array, Shape
from sparsr.estimate import pairs
from sparsr.geometry.tiling import Footprint
from sparsr.methods.base import Reconstructor
from sparsr.methods.composite import split_passes
from sparsr.methods.fallback import Tempered
from sparsr.methods.residual import WithResidual, spread
from sparsr.methods.scales import Downscaled
from sparsr.physics import Axis, Observation, Problem, Separable
from sparsr.physics.axis import sampling
from sparsr.pipeline.missing import finite, with_nan
from sparsr.pipeline.scalar import Scalar
from sparsr.pipeline.scans import masked
from sparsr.pipeline.survey import Survey

_FEWEST_VOXELS = 1000  # fewer would give a score that is mostly chance
_MOST_VOXELS = 2**22  # of a larger scan the middle is taken, so that planning stays quick
_SHRUNK_VOXELS = 2**19  # a larger scan is shrunk further, within these ratios
_LEAST_RATIO, _MOST_RATIO = 2.0, 2.5
_OCCUPIED = 0.02  # of a row or column: with less tissue than this, it is cropped off
_STANDARD_ERRORS = 2.5  # by which the pairs must show a loss
_PROBES = 64  # along a side, to find the tissue by
_ROUNDING = 1e-4  # of the data range; errors below this are alike, and no reason to fall back


@dataclass(frozen=True)
class SelfCheck:
    """The gain over a B-spline, and the `share` of the restoration to keep.

    A run on thick slices that has no gain has a `reason`. Other runs have neither.
    """

    decibels: float | None = None
    share: float = 1.0
    reason: str | None = None

    def tempering(self, scalar: Scalar) -> Scalar:
        """The step, fallen back toward interpolation as far as the check shows."""
        if self.share == 1:
            return scalar
        return replace(scalar, reconstructor=Tempered(scalar.reconstructor, self.share))


def self_check(survey: Survey, scalar: Scalar, factors: Shape, noise_band: float) -> SelfCheck:
    """Test `scalar`, whose model works at whole `factors`, on a survey's stack of slices."""
    plan, across = survey.plan, survey.plan.across
    if across is None or not plan.restores_thick_slices:
        return SelfCheck()
    if not plan.options.self_check:
        return SelfCheck(reason="it was turned off")
    if survey.planes[0].shape[across] < pairs.FEWEST_SLICES:
        return SelfCheck(reason=f"it needs {pairs.FEWEST_SLICES} slices")
    air = pairs.air_level(survey.data_range, is_ct=survey.is_ct) / survey.data_range
    slices = _cropped(np.moveaxis(_as_acquired(survey), across, -1), air)
    step = 2 if slices.size > _SHRUNK_VOXELS else 1  # a quarter of so many voxels score the same
    if (scored := pairs.tissue(slices[::step, ::step], air, step)).sum() < _FEWEST_VOXELS:
        return SelfCheck(reason="the inner slices show too little tissue")
    run, slices = survey.grid.operator(scalar.profiles).regridded(factors), finite(slices)
    pairing = pairs.pairing(slices.shape, run.profiles[across])
    seen = Observation(pairing.forward(slices), pairing, scalar.noise / math.sqrt(2))
    tested = _for_pairs(scalar.reconstructor, run, across, slices.size, noise_band)
    with reporting_to(unheard):
        restored = tested.reconstruct(Problem((seen,), slices.shape))
    empty = masked(seen.data, (0, 1), every_zero=survey.every_zero_is_masked)
    restored, slices, empty = (own[::step, ::step] for own in (restored, slices, empty))
    restored = np.clip(restored, *scalar.levels.bounds) * ~empty.repeat(2, axis=2)
    return _judged(restored, slices, pairs.pairing(slices.shape, run.profiles[across]), scored)


def _as_acquired(survey: Survey) -> Array:
    """The normalised sample. What was done about interleaving is a guess too, and no truth."""
    if survey.interleave is None:
        return survey.planes[0]
    return survey.grid.shrunk(with_nan(survey.levels.normalised(survey.sample)[0]))


def _cropped(slices: Array, air: float) -> Array:
    """A copy of the box that holds the tissue, with an even number of slices.

    An empty slice becomes NaN, as if it were missing: no method could predict it.
    """
    step = max(min(slices.shape[:2]) // _PROBES, 1)
    is_tissue = slices[::step, ::step] > air
    ends = [np.flatnonzero(is_tissue.mean(axis=(1 - n, 2)) > _OCCUPIED) * step for n in (0, 1)]
    box = slices[tuple(slice(at[0], at[-1] + step) if len(at) else slice(None) for at in ends)]
    area, count = box[..., 0].size, box.shape[2] // 2
    kept = min(count, max(_MOST_VOXELS // area // 2, pairs.FEWEST_SLICES))
    trimmed = (1 - min(math.sqrt(_MOST_VOXELS / (2 * kept * area)), 1)) / 2
    middle = (slice(int(n * trimmed), n - int(n * trimmed)) for n in box.shape[:2])
    box = np.array(box[(*middle, slice((count - kept) // 2 * 2, None))][..., : 2 * kept], order="C")
    probes = box[::step, ::step]
    box[..., (probes == probes[0, 0]).all(axis=(0, 1))] = np.nan
    return box


def _for_pairs(
    run: Reconstructor, operator: Separable, across: int, voxels: int, noise_band: float
) -> Reconstructor:
    """From pairs to real slices, by the run's own reconstructor on shrunk slices."""
    if isinstance(run, WithResidual):  # it is about the pixels' own noise, so it stays outermost
        return replace(run, inner=_for_pairs(run.inner, operator, across, voxels, noise_band))
    wanted = np.clip(math.sqrt(voxels / _SHRUNK_VOXELS), _LEAST_RATIO, _MOST_RATIO)
    ratio = Fraction(round(4 * wanted), 4)
    again = _MeasuredAgain(run, operator, across)
    return Downscaled(again, (ratio, ratio, Fraction(1)), noise_band)


@dataclass(frozen=True)
class _MeasuredAgain:
    """Restores pairs as `inner` does the slices of `run`, and gives what those slices would see."""

    inner: Reconstructor
    run: Separable
    across: int

    def reconstruct(self, problem: Problem) -> Array:
        seen, across, real = problem.single, self.across, self.run.axes[self.across]
        data = np.ascontiguousarray(np.moveaxis(seen.data, -1, across))
        profiles = list(self.run.profiles)
        profiles[across] = pairs.paired_profile(real.profile, real.factor)
        operator = Separable.enlarging(data.shape, self.run.factors, profiles)
        fine = self.inner.reconstruct(Problem.of(data, operator, seen.noise))
        profile = real.profile.regridded(real.factor, factor := real.factor / 2)
        slices = sampling(Axis(problem.grid[-1], fine.shape[across], factor, profile))
        in_plane, _ = split_passes(operator, across)
        return np.ascontiguousarray(
            np.moveaxis(in_plane.forward(slices.apply(fine, across)), across, -1)
        )

    def footprint(self, operator: Separable) -> Footprint:
        return self.inner.footprint(self.run)


def _judged(restored: Array, slices: Array, pairing: Separable, scored: Array) -> SelfCheck:
    """The gain and, if restoring loses, the blend with interpolation that has the least error.

    Noise that was rightly removed counts as error, for the real slices hold it. So a loss counts
    only if it is also one in what the pairs did not show: how the slices of a pair differ.
    """

    paired = pairing.forward(slices := np.ascontiguousarray(slices))

    def errors(estimate: Array) -> Array:
        return (estimate - slices) * scored

    def unseen_errors(estimate: Array) -> Array:
        return errors(pairing.make_consistent(estimate, paired))

    spline, floor = pairs.spline(paired), _ROUNDING**2 * np.count_nonzero(scored)
    ours, theirs = (_squares(errors(own)).sum() + floor for own in (restored, spline))
    decibels = round(10 * math.log10(theirs / ours), 2) + 0.0
    if decibels >= 0:
        return SelfCheck(decibels)
    unseen = unseen_errors(restored)
    losses = _squares(unseen) - _squares(unseen_errors(spline))
    if not _is_throughout(losses[1:-1]):
        return SelfCheck(decibels)
    plain = unseen_errors(spread(paired, pairing))
    share = np.sum(plain * (plain - unseen), dtype=float) / (_squares(plain - unseen).sum() + floor)
    # Rounded, so that the input's units cannot show in the result.
    return SelfCheck(decibels, round(min(max(0.0, float(share)), 1.0), 2))


def _squares(errors: Array) -> Array:
    """Their sum in each pair of slices."""
    in_rows = np.einsum("rcs,rcs->rs", errors, errors)
    return in_rows.sum(axis=0, dtype=float).reshape(-1, 2).sum(axis=1)


def _is_throughout(losses: Array) -> bool:
    """Whether the pairs' losses are more than chance, or than one structure too thin for pairs."""
    count = len(losses)
    if count < 2:
        return False
    return bool(losses.mean() > _STANDARD_ERRORS * losses.std(ddof=1) / math.sqrt(count))
