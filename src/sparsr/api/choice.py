"""Which model restores an input, at which whole factors, and in how many passes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from sparsr._core.errors import SparsrError, TooLittleData
from sparsr._core.types import Array, Shape
from sparsr.acquisition import Blur
from sparsr.api.catalogue import Member, load_model, members
from sparsr.api.grid import times
from sparsr.api.parameters import method_parameters, parsed
from sparsr.api.placement import laid, placements, working_factors
from sparsr.api.restorers import Along, Averaged, Chained, Unlearned
from sparsr.api.training import learn
from sparsr.methods import DEFAULT_METHOD
from sparsr.methods.base import Method, Quality, Restorer, Setting
from sparsr.model import Model

MOST_RESTORED = 6  # beyond this factor, restoring gains nothing over interpolating
_SLACK = 1.1  # a factor this little above a whole one is restored at that one
_NOISE_AFTER_A_PASS = 0.5
_MOST_SELF_SAMPLES = 2**21


@dataclass(frozen=True)
class Need:
    """An input to restore, and what the user asked of it.

    Attributes:
        model: The model that the user gave, if any.
        families: Where to look for one otherwise, in order. None of them means self-training.
        factors: Per axis, each at least 1 and not necessarily whole.
        noise: A deviation as a share of white.
        across: The axis across a volume's slices.
        sample: A part of the input to learn from, with white at 1.
    """

    method: Method[Any]
    model: Model | None
    families: tuple[str, ...]
    parameters: Mapping[str, Any]
    quality: Quality
    factors: tuple[float, ...]
    blurs: tuple[Blur, ...]
    noise: float
    across: int | None
    sample: Array


@dataclass(frozen=True)
class Choice:
    """A restorer, the whole factors that it enlarges by, its model's name, and what to tell."""

    restorer: Restorer
    factors: Shape
    model: str | None
    notes: tuple[str, ...] = ()


def choose(need: Need) -> Choice:
    need = replace(need, factors=tuple(f if whole(f) > 1 else 1.0 for f in need.factors))
    enlarged = [axis for axis, factor in enumerate(need.factors) if factor > 1]
    if not enlarged:
        ones = (1,) * len(need.factors)
        return Choice(
            Unlearned(Setting(ones, Blur())), ones, None, ("no axis is enlarged enough to restore",)
        )
    if need.model:
        return _given(need, need.model)
    if need.method.train is None:
        return _in_passes(need) if len(enlarged) == 3 else _without_model(need)
    return _bundled(need) or (_in_passes(need) if len(enlarged) == 3 else _self_taught(need))


def whole(factor: float) -> int:
    """The whole factor at which to restore, given a free choice."""
    return min(math.ceil(factor / _SLACK), MOST_RESTORED)


def _given(need: Need, model: Model) -> Choice:
    accepted = {tuple(map(rounded, need.factors)) for rounded in (whole, math.ceil)}
    if need.method.train is None or not any(
        working_factors(need.factors, model.factors) == factors for factors in accepted
    ):
        raise SparsrError(
            f"the model enlarges by {times(model.factors)}, not by {times(need.factors)}"
        )
    return _running(need, model.factors, model, "given")


def _bundled(need: Need) -> Choice | None:
    for family in need.families:
        if fitting := [m for m in members(family, need.method.name) if _fits(need, m.header)]:
            member = min(fitting, key=lambda member: _distance(need, member))
            try:
                return _running(need, member.header.factors, load_model(member.path), member.name)
            except SparsrError:
                # Parameters such as the patch size can rule a model out; others only steer it.
                if not _disagreements(need, member.header):
                    raise
    return None


def _fits(need: Need, model: Model) -> bool:
    """The default method works at any bundled factor; the papers' methods at their own."""
    factors = working_factors(need.factors, model.factors)
    if need.method.name == DEFAULT_METHOD:
        return factors is not None
    return factors == tuple(map(whole, need.factors))


def _distance(need: Need, member: Member) -> tuple[float, ...]:
    """How ill a member suits: by factor, then the user's parameters, then noise, then blur."""
    model = member.header
    factors = working_factors(need.factors, model.factors) or ()
    shortfall = sum(
        max(whole(want) - has, 0) for want, has in zip(need.factors, factors, strict=True)
    )
    both_noisy = need.noise > 0 and model.noise > 0
    setting = _setting(need, model.factors)
    wanted, trained = (
        blur.response(max(factors)) for blur in (setting.blur, Blur.parse(model.blur))
    )
    return (
        shortfall,
        math.prod(factors),
        len(_disagreements(need, model)),
        _variations(need, model),
        (need.noise > 0) != (model.noise > 0),
        abs(math.log(model.noise / need.noise)) if both_noisy else model.noise,
        abs(wanted - trained),
        -model.dimensions,
    )


def _disagreements(need: Need, model: Model) -> list[str]:
    """The parameters that the user set otherwise than the model was trained with."""
    given = need.parameters.items()
    return [name for name, value in given if parsed(model.parameters.get(name)) != parsed(value)]


def _variations(need: Need, model: Model) -> int:
    """In how many named choices, such as a preset, the model departs from the defaults."""
    defaults = method_parameters(need.method, need.parameters)
    stored = model.parameters.items()
    return sum(isinstance(v, str) and v != getattr(defaults, name, v) for name, v in stored)


def _without_model(need: Need) -> Choice:
    return _running(need, _plane_factors(need), None, None)


def _self_taught(need: Need) -> Choice:
    factors = _plane_factors(need)
    setting = _setting(need, factors)
    try:
        model = learn(need.method, _lessons(need), setting, need.parameters, rng=0)
    except TooLittleData:
        everywhere = tuple(map(whole, need.factors))
        restorer = Unlearned(replace(setting, factors=everywhere))
        note = "the input is too small or flat to learn from: interpolated, with a data step"
        return Choice(restorer, everywhere, None, (note,))
    choice = _running(need, factors, model, "self")
    if need.families:
        note = f"no bundled {need.method.name} model suits, so one was learned from the input"
        return replace(choice, notes=(note,))
    return choice


def _lessons(need: Need) -> list[Array]:
    """The sample's sharp planes. For a thick axis, either of their axes can stand in for it."""
    sample = need.sample
    if sample.ndim == 2:
        return [sample]
    axes = placements(need.factors, 2)
    is_thick = len(axes) == 2
    normal = axes[0][0] if is_thick else 3 - sum(axes[0])
    planes = np.moveaxis(sample, normal, 0)[:: math.ceil(sample.size / _MOST_SELF_SAMPLES)]
    turned = [plane.T for plane in planes] if is_thick else []
    return [np.ascontiguousarray(plane) for plane in (*planes, *turned)]


def _in_passes(need: Need) -> Choice:
    """Restore the slices, then the axis across them."""
    across = max(range(3), key=lambda axis: (need.factors[axis], axis == need.across))
    in_plane = tuple(1.0 if axis == across else f for axis, f in enumerate(need.factors))
    through = tuple(f if axis == across else 1.0 for axis, f in enumerate(need.factors))
    first = choose(replace(need, factors=in_plane))
    second = choose(replace(need, factors=through, noise=need.noise * _NOISE_AFTER_A_PASS))
    return Choice(
        Chained(first.restorer, second.restorer, first.factors),
        tuple(a * b for a, b in zip(first.factors, second.factors, strict=True)),
        " then ".join(name for name in (first.model, second.model) if name) or None,
        tuple(
            dict.fromkeys(("restored in plane, then through plane", *first.notes, *second.notes))
        ),
    )


def _running(need: Need, factors: Shape, model: Model | None, name: str | None) -> Choice:
    """The method at `factors`, laid on the input's axes."""
    parameters = method_parameters(need.method, need.parameters, model)
    # A model learned from one input is never asked for again, so it is not kept.
    prepare = _prepared if name != "self" else _prepared.__wrapped__
    inner = prepare(need.method, _setting(need, factors), model, parameters, need.quality)
    parts = [Along(inner, axes, len(need.factors)) for axes in laid(need.factors, factors)]
    restorer = parts[0] if len(parts) == 1 else Averaged(*parts)
    notes = [
        f"the model was trained with another {parameter}, and what it learned stays as it is"
        for parameter in (_disagreements(need, model) if model else [])
    ]
    return Choice(restorer, working_factors(need.factors, factors) or (), name, tuple(notes))


@lru_cache(maxsize=4)
def _prepared(
    method: Method[Any], setting: Setting, model: Model | None, parameters: Any, quality: Quality
) -> Restorer:
    return method.prepare(setting, model, parameters, quality)


def _setting(need: Need, factors: Shape) -> Setting:
    axis = int(np.argmax(need.factors))
    return Setting(
        factors, need.blurs[axis].regridded(need.factors[axis], max(factors)), need.noise
    )


def _plane_factors(need: Need) -> Shape:
    return tuple(whole(need.factors[axis]) for axis in placements(need.factors, 2)[0])
