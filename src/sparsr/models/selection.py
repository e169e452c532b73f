"""Which model restores an observation, at which whole factors, and in how many passes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparsr._core.errors import SparsrError, TooLittleData
from sparsr._core.types import Array, Shape
from sparsr.geometry.grid import times
from sparsr.methods.base import Method, Quality, Reconstructor, parsed
from sparsr.methods.composite import (
    NOISE_AFTER_A_PASS,
    Along,
    AtContrast,
    Averaged,
    InPasses,
    Resampled,
    Shifted,
)
from sparsr.methods.interpolation import Consistent
from sparsr.methods.scales import Downscaled
from sparsr.model import Model
from sparsr.models.placement import laid, placements, working_factors
from sparsr.models.registry import MOST_RESTORED, SELF, Member, members
from sparsr.physics import Acquisition, Observation, Profile, Separable

_SLACK = 1.1  # a factor this little above a whole one is restored at that one
_STRETCH = 1.2  # models learn from anatomy that is stretched about this much
_SHRUNK_ANISOTROPY = 4  # finer pixels are shrunk for this model, which gains most for its time
_NEXT_SCALE = 1.5  # far enough from the last that their errors differ
_CHEAP_RATIO = 2.25  # slices shrunk this much have a fifth of their pixels
# Averaged at `best`. Lettering would lose by a partner at 2x, so that model runs at two contrasts.
_PARTNERS = {"photo/cascade-3x3": "photo/cascade-4x4", "photo/cascade-4x4": "photo/cascade-3x3"}
_CONTRASTS = {"photo/cascade-2x2": (0.7, 1.4)}
_FEWEST_SAMPLES = 3  # along each axis; with fewer, a patch is nearly all mirror images
_LOUDEST = 0.2  # of the data range: five times the most noise that the models learned from
_MOST_SELF_SAMPLES = 2**21  # more add time to self-supervised training, and no gain


class Selection(NamedTuple):
    """A reconstructor, the whole factors that it works at, its model's name, and what to tell."""

    reconstructor: Reconstructor
    factors: Shape
    model: str | None = None
    notes: tuple[str, ...] = ()


def whole(factor: float) -> int:
    """The whole factor at which to restore, given a free choice."""
    return min(math.ceil(factor / _SLACK), MOST_RESTORED)


@dataclass(frozen=True)
class Selector:
    """Chooses for the observation `sample`, which is also what self-supervision learns from.

    Attributes:
        spacing: Of the sample's data, along each axis.
        noise_band: The share of the in-plane frequencies that its noise fills.
        across: The axis across a volume's slices.
        model: The model that the user gave, if any.
        families: Where to look for one otherwise, in order. With none, one is learned.
    """

    sample: Observation[Separable]
    spacing: tuple[float, ...]
    noise_band: float
    across: int | None
    method: Method[Any]
    model: Model | None
    families: tuple[str, ...]
    parameters: Mapping[str, Any]
    quality: Quality

    @property
    def wanted(self) -> tuple[float, ...]:
        return tuple(f if whole(f) > 1 else 1.0 for f in self.sample.operator.factors)

    @property
    def pixels_per_slice(self) -> tuple[float, ...]:
        """If only a volume's slices are to be restored, their spacing over that along each axis."""
        if len(self.wanted) < 3 or sum(factor > 1 for factor in self.wanted) != 1:
            return ()
        apart = self.spacing[int(np.argmax(self.wanted))]
        return tuple(apart / step for step in self.spacing)

    def select(self) -> Selection:
        enlarged = sum(factor > 1 for factor in self.wanted)
        if not enlarged:
            return self._unlearned("no axis is enlarged enough to restore")
        if self.model:
            return self._given(self.model)
        if self.method.keeps_means and self.families and (flaw := self._flaw()):
            return self._unlearned(f"the scan is {flaw}: interpolated, with data consistency")
        if self.method.resamples and enlarged == 2 and self._is_mostly_through_plane():
            return self._in_passes()
        if self.method.train and (found := self._bundled()):
            return found
        if enlarged == 3:
            return self._in_passes()
        return self._self_supervised() if self.method.train else self._running(None, None)

    def _is_mostly_through_plane(self) -> bool:
        """As with oblong pixels: one model for both axes would fall far short across the slices."""
        *_, within, most = sorted(self.wanted)
        return self.across is not None and self.wanted[self.across] == most >= 2 * within

    def _flaw(self) -> str | None:
        """Why no model can be trusted with a stack of slices."""
        if not self.pixels_per_slice:
            return None
        data = self.sample.data
        if min(data.shape) < _FEWEST_SAMPLES:
            return "too small to restore"
        if data.min() == data.max():
            return "flat"
        return "mostly noise" if self.sample.noise > _LOUDEST else None

    def _unlearned(self, note: str) -> Selection:
        return Selection(Consistent(), tuple(map(whole, self.wanted)), None, (note,))

    def _given(self, model: Model) -> Selection:
        accepted = [tuple(map(rounded, self.wanted)) for rounded in (whole, math.ceil)]
        if not self.method.train or working_factors(self.wanted, model.factors) not in accepted:
            raise SparsrError(
                f"the model enlarges by {times(model.factors)}, not by {times(self.wanted)}"
            )
        return self._running(model, "given")

    def _bundled(self) -> Selection | None:
        for family in self.families:
            if fitting := [m for m in members(family, self.method.name) if self._fits(m.header)]:
                member = min(fitting, key=self._distance)
                try:
                    return self._averaged(self._at_its_scale(member), member, fitting)
                except SparsrError:
                    # Parameters such as the patch size can rule a model out; others only steer it.
                    if not self._disagreements(member.header):
                        raise
        return None

    def _averaged(self, found: Selection, member: Member, fitting: list[Member]) -> Selection:
        """At `best`, the mean of two results, since each makes errors of its own."""
        if self.quality != "best" or self._has_fine_pixels(member):  # those have several scales
            return found
        if member.header.dimensions == 3:
            both = found.reconstructor, Shifted(found.reconstructor)
            return found._replace(reconstructor=Averaged(both))
        if self.pixels_per_slice:
            return found
        if gains := _CONTRASTS.get(member.name):
            parts = [AtContrast(found.reconstructor, gain) for gain in gains]
            return found._replace(reconstructor=Averaged.of(parts))
        partner = next((m for m in fitting if m.name == _PARTNERS.get(member.name)), None)
        if partner is None:
            return found
        second = self._running(partner.load(), partner.name)
        regridded = Resampled(second.reconstructor, second.factors, keeps_data=True)
        return found._replace(
            reconstructor=Averaged((found.reconstructor, regridded)),
            model=f"{found.model} and {second.model}",
        )

    def _at_its_scale(self, member: Member) -> Selection:
        """The member, on slices whose pixels are no finer than those that it learned from.

        Shrunk slices cost so little that `balanced` runs every stage, and averages over the finer
        scales that are still cheap. `best` adds one more.
        """
        if not self._has_fine_pixels(member):
            return self._running(member.load(), member.name)
        thorough = replace(self, quality="fast" if self.quality == "fast" else "best")
        found = thorough._running(member.load(), member.name)
        pixels = [_STRETCH * max(member.header.factors)]
        while (
            self.quality != "fast" and max(self._ratios(pixels[-1] * _NEXT_SCALE)) >= _CHEAP_RATIO
        ):
            pixels.append(pixels[-1] * _NEXT_SCALE)
        if self.quality == "best":
            pixels.append(pixels[-1] * _NEXT_SCALE)
        scales = [Downscaled(found.reconstructor, self._ratios(n), self.noise_band) for n in pixels]
        return found._replace(reconstructor=Averaged.of(scales))

    def _has_fine_pixels(self, member: Member) -> bool:
        most = _STRETCH * max(member.header.factors) * _SLACK
        return self.method.resamples and max(self.pixels_per_slice, default=0) > most

    def _ratios(self, pixels: float) -> tuple[Fraction, ...]:
        """In quarters, so that blocks can start on both grids."""
        return tuple(Fraction(max(round(4 * own / pixels), 4), 4) for own in self.pixels_per_slice)

    def _fits(self, model: Model) -> bool:
        factors = working_factors(self.wanted, model.factors)
        return bool(factors) if self.method.resamples else factors == tuple(map(whole, self.wanted))

    def _distance(self, member: Member) -> tuple[float, ...]:
        """How badly a member suits, by what matters most first."""
        model, noise = member.header, self.sample.noise
        factors = working_factors(self.wanted, model.factors) or ()
        largest, trained = max(factors), Profile.parse(model.blur)
        given = self.sample.operator.regridded(factors).profiles[factors.index(largest)]
        defaults, stored = self.method.configure(self.parameters), model.parameters.items()
        return (
            given.is_band != trained.is_band,
            *self._factor_distance(factors),
            len(self._disagreements(model)),
            # Named choices, such as a preset, in which the model departs from the defaults.
            sum(isinstance(v, str) and v != getattr(defaults, name) for name, v in stored),
            # Even for clean slices, having learned a slice profile counts more than the noise.
            given.kind == "slice" and trained.kind != "slice",
            (noise > 0) != (model.noise > 0),
            abs(math.log(model.noise / noise)) if noise and model.noise else model.noise,
            abs(given.response(largest) - trained.response(largest)),
            -model.dimensions,
        )

    def _factor_distance(self, factors: Shape) -> tuple[float, ...]:
        """Thick slices take the nearest anisotropy; anything else the next factor up."""
        if not self.pixels_per_slice:
            pairs = zip(self.wanted, factors, strict=True)
            return sum(max(whole(want) - has, 0) for want, has in pairs), math.prod(factors)
        anisotropy = float(np.median(self.pixels_per_slice))
        if anisotropy > _STRETCH * MOST_RESTORED * _SLACK:
            anisotropy = _SHRUNK_ANISOTROPY
        return (abs(math.log(anisotropy / max(factors))),)

    def _disagreements(self, model: Model) -> list[str]:
        """The parameters that the user set otherwise than the model was trained with."""
        given = self.parameters.items()
        return [
            name for name, value in given if parsed(model.parameters.get(name)) != parsed(value)
        ]

    def _self_supervised(self) -> Selection:
        axes = placements(self.wanted, 2)[0]
        plane = self.sample.operator.regridded(tuple(map(whole, self.wanted))).along(axes)
        acquisition = Acquisition(self._plane_factors(), plane.profiles, self.sample.noise)
        try:
            model = self.method.learn(self._sharp_planes(), acquisition, self.parameters, rng=0)
        except TooLittleData:
            return self._unlearned(
                "the input is too small or flat to learn from: interpolated, with data consistency"
            )
        found = self._running(model, SELF)
        note = f"no bundled {self.method.name} model suits, so one was learned from the input"
        return found._replace(notes=(note,)) if self.families else found

    def _sharp_planes(self) -> list[Array]:
        """The sample's sharp planes. For a thick axis, either of their axes can stand in for it."""
        data = self.sample.data
        if data.ndim == 2:
            return [data]
        axes = placements(self.wanted, 2)
        is_thick = len(axes) == 2
        normal = axes[0][0] if is_thick else 3 - sum(axes[0])
        planes = np.moveaxis(data, normal, 0)[:: math.ceil(data.size / _MOST_SELF_SAMPLES)]
        transposed = [plane.T for plane in planes] if is_thick else []
        return [np.ascontiguousarray(plane) for plane in (*planes, *transposed)]

    def _in_passes(self) -> Selection:
        """Restore the slices, then the axis across them."""
        across = max(range(3), key=lambda axis: (self.wanted[axis], axis == self.across))
        first = self._only([axis for axis in range(3) if axis != across], 1).select()
        finer = tuple(
            step / factor for step, factor in zip(self.spacing, first.factors, strict=True)
        )
        second = replace(self._only([across], NOISE_AFTER_A_PASS), spacing=finer).select()
        notes = ("restored in plane, then through plane", *first.notes, *second.notes)
        return Selection(
            InPasses(first.reconstructor, second.reconstructor, across),
            tuple(a * b for a, b in zip(first.factors, second.factors, strict=True)),
            " then ".join(name for name in (first.model, second.model) if name) or None,
            tuple(dict.fromkeys(notes)),
        )

    def _only(self, enlarged: list[int], noise_left: float) -> Selector:
        seen = self.sample
        axes = (a if n in enlarged else a.regridded(1) for n, a in enumerate(seen.operator.axes))
        operator = Separable(tuple(axes))
        return replace(self, sample=Observation(seen.data, operator, seen.noise * noise_left))

    def _running(self, model: Model | None, name: str | None) -> Selection:
        """The method, laid on the sample's axes."""
        factors = model.factors if model else self._plane_factors()
        # A model learned from one input is never asked for again, so it is not kept.
        prepare = _prepared.__wrapped__ if name == SELF else _prepared
        parameters = self.method.configure(self.parameters, model)
        inner = prepare(self.method, model, parameters, self.quality)
        parts = [Along(inner, axes) for axes in laid(self.wanted, factors)]
        notes = tuple(
            f"the model was trained with another {parameter}, and what it learned stays as it is"
            for parameter in (self._disagreements(model) if model else [])
        )
        reconstructor = Averaged.of(parts)
        return Selection(reconstructor, working_factors(self.wanted, factors) or (), name, notes)

    def _plane_factors(self) -> Shape:
        return tuple(whole(self.wanted[axis]) for axis in placements(self.wanted, 2)[0])


@lru_cache(maxsize=4)
def _prepared(
    method: Method[Any], model: Model | None, parameters: Any, quality: Quality
) -> Reconstructor:
    return method.prepare(model, parameters, quality)
