"""Registering each slice of a stack to a volume, by Gauss-Newton steps on its pose and gain."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparsr._core.types import Array
from sparsr.fusion.scene import View
from sparsr.fusion.stack import Grid, Stack
from sparsr.geometry.resampling import translation
from sparsr.geometry.rigid import centre_of, rigid
from sparsr.physics.banded import blurred

_NUDGE = 0.05  # slices, for the derivative across them
_OUTLIER = 3.0  # deviations, at which a pixel counts half
_CORRELATED = 30  # pixels whose errors are alike, and so count as one
_FEWEST_PIXELS = 100
_FIRST_TURN, _FIRST_GAIN = 0.09, 0.3  # the deviations assumed at first: 5 degrees, and 30%
_DARKEST = 0.6  # beside the usual slice; a darker one has lost its signal to motion
_WIDEST_GAIN = 2.3  # a logarithm; the fit of a slice that holds only noise would run off to 0
_WORST = 2.0  # times the usual slice's residual
_IN_PLANE = (1, 2)


@dataclass(frozen=True, eq=False)
class Fit:
    """How well each slice matches a volume, and how that would change with its parameters.

    The parameters are a rotation vector and a shift in the stack's own frame, and a gain.

    Attributes:
        products: (slices, 8, 8). Weighted sums of products of the 7 derivatives and the residual.
        pixels: (slices,). The sum of the weights.
        errors: (slices,). The RMS residual, in which outliers count whole.
        contrasts: (slices,). The deviation of what the volume predicts.
        inliers: (slices, rows, columns). From 1 to 0 as a pixel's residual grows.
        variance: Of the residual in the slices that are kept, in which outliers count less.
    """

    products: Array
    pixels: Array
    errors: Array
    contrasts: Array
    inliers: Array
    variance: float

    @property
    def is_judged(self) -> Array:
        return self.pixels >= _FEWEST_PIXELS

    def steps(self, parameters: Array, spreads: Array) -> Array:
        """(slices, 7), under a Gaussian prior of these deviations about no motion at all."""
        prior = _CORRELATED * self.variance / spreads**2
        pulls = self.products[:, :7, 7] - prior * parameters
        return np.linalg.solve(self.products[:, :7, :7] + np.diag(prior), pulls[..., None])[..., 0]

    def promise(self, steps: Array) -> float:
        """The share of the squared residual that these steps would remove."""
        change = np.column_stack([-steps, np.ones(len(steps))])
        left = np.einsum("ki,kij,kj->", change, self.products, change)
        return float(1 - left / (self.products[:, 7, 7].sum() + 1e-12))


@dataclass(frozen=True, eq=False)
class Moving:
    """A `still` stack whose slices have `parameters` (slices, 7), and of which some are `kept`."""

    still: Stack
    parameters: Array
    kept: Array

    @classmethod
    def of(cls, stack: Stack) -> Moving:
        return cls(stack, np.zeros((len(stack.data), 7)), np.ones(len(stack.data), bool))

    @property
    def gains(self) -> Array:
        """How bright each slice is, beside the volume."""
        return np.exp(self.parameters[:, 6], dtype=np.float32)

    @cached_property
    def stack(self) -> Stack:
        """With each slice where it lay and as bright as the rest. Rejected ones have no trust."""
        still, frame = self.still, _frame(self.still.grid)
        turns = np.array([rigid(own[:3], own[3:6], np.zeros(3)) for own in self.parameters])
        return replace(
            still,
            data=still.data / self.gains[:, None, None],
            trust=still.trust * self.kept[:, None, None],
            motions=np.linalg.solve(frame, turns) @ frame @ still.motions,
        )

    def fit(self, view: View, blur: float) -> Fit:
        """Of the slices to what the view predicts, after a `blur` of so many pixels."""
        stack, (apart, *pixel) = self.stack, self.still.grid.spacing.tolist()
        seen, known = view.predict(stack)
        ahead = replace(stack, motions=translation([_NUDGE, 0, 0]) @ stack.motions)
        slope = (ahead.operator(view.grid).forward(view.values) - seen) / (_NUDGE * apart)
        weights = self.still.trust * known
        share = np.maximum(blurred(weights, blur, _IN_PLANE), 1e-3)
        seen, slope, residual = (
            blurred(weights * x, blur, _IN_PLANE) / share for x in (seen, slope, stack.data - seen)
        )
        gradient = slope, *np.gradient(seen, *pixel, axis=_IN_PLANE)
        return _fitted(_derivatives(gradient, stack.grid), seen, residual, weights, self.kept)

    def steps(self, fit: Fit, *, is_early: bool) -> Array:
        """Slices that show little stay near the stack's pose, as near as the others lie to it."""
        spreads = np.repeat([_FIRST_TURN, self.still.grid.spacing.max(), _FIRST_GAIN], [3, 3, 1])
        if not is_early and fit.is_judged.any():
            found = np.sqrt(np.mean(self.parameters[fit.is_judged] ** 2, axis=0))
            spreads = 2 * found + spreads / 20
        return fit.steps(self.parameters, spreads)

    def registered(self, view: View, blur: float, *, is_early: bool) -> tuple[Moving, Fit]:
        """After two steps, and with the slices rejected that then fit badly."""
        own = self
        for _ in range(2):
            fit = own.fit(view, blur)
            parameters = own.parameters + own.steps(fit, is_early=is_early)
            if fit.is_judged.any():  # or all gains would drift together, and the volume with them
                parameters[fit.is_judged, 6] -= np.median(parameters[fit.is_judged, 6])
            parameters[:, 6] = np.clip(parameters[:, 6], -_WIDEST_GAIN, _WIDEST_GAIN)
            own = replace(own, parameters=parameters)
        return replace(own, kept=own._sound(fit, is_early=is_early)), fit

    def _sound(self, fit: Fit, *, is_early: bool) -> Array:
        """Slices that have not lost their signal, and that fit about as well as most."""
        if not (judged := fit.is_judged).any():
            return ~judged
        kept = self.gains > _DARKEST
        if not is_early:
            relative = fit.errors / (fit.contrasts + 1e-6)
            usual, usual_relative = (np.median(x[judged]) for x in (fit.errors, relative))
            kept &= (fit.errors < _WORST * usual) | (relative < _WORST**0.5 * usual_relative)
        return kept | ~judged


def _frame(grid: Grid) -> Array:
    """From a stack's indices to lengths along its own axes, from its centre."""
    scaling = np.diag([*grid.spacing, 1])
    return translation(-centre_of(scaling, grid.shape)) @ scaling


def _derivatives(gradient: tuple[Array, ...], grid: Grid) -> list[Array]:
    """Of each pixel, by the rotation and the shift: r x gradient, and the gradient."""
    frame, (a, b, c) = _frame(grid).astype(np.float32), gradient
    indices = np.indices(grid.shape, np.float32, sparse=True)
    x, y, z = (at * frame[axis, axis] + frame[axis, 3] for axis, at in enumerate(indices))
    return [y * c - z * b, z * a - x * c, x * b - y * a, a, b, c]


def _fitted(
    derivatives: list[Array], seen: Array, residual: Array, weights: Array, kept: Array
) -> Fit:
    def mean(values: Array) -> Array:
        return np.sum(weights * values, axis=_IN_PLANE) / np.maximum(weights.sum(_IN_PLANE), 1)

    squares = np.square(residual)
    variances, contrasts = mean(squares), np.sqrt(np.abs(mean(seen**2) - mean(seen) ** 2))
    inliers = 1 / (1 + squares / (_OUTLIER**2 * variances[:, None, None] + 1e-12))
    rows = np.stack([*derivatives, seen, residual], axis=1).reshape(len(seen), 8, -1)
    products = (rows * (weights * inliers).reshape(len(seen), 1, -1)) @ rows.swapaxes(1, 2)
    pixels = weights.sum(_IN_PLANE)
    variance = products[kept, 7, 7].sum() / max(pixels[kept].sum(), 1) + 1e-12
    return Fit(
        products.astype(float), pixels, np.sqrt(variances), contrasts, inliers, float(variance)
    )
