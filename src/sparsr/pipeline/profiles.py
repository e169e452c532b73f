"""The point-spread function that is assumed along each axis, and why, in plain words."""

from typing import TYPE_CHECKING

import numpy as np

from sparsr._core.errors import SparsrError
from sparsr._core.types import Array
from sparsr.estimate.profile import find_band, find_zero_filling
from sparsr.estimate.thickness import credible_profile
from sparsr.geometry.axes import THICK, slice_axis
from sparsr.image import Image
from sparsr.model import Model
from sparsr.models.placement import laid
from sparsr.physics import Profile
from sparsr.physics.profile import WIDEST
from sparsr.pipeline.factors import usual_width
from sparsr.pipeline.options import Options, in_unit, positive

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

type Profiles = tuple[tuple[Profile, ...], str]

# Too wide a profile rings, and a narrow one costs little, so an unknown one is taken as narrow.
NARROW = Profile("fwhm", 0.75)
_CREDIBLE_WIDTHS = (0.1, 3.0)  # a file's thickness over its spacing; beyond these it is a slab's


def default_profiles(image: Image, factors: tuple[float, ...]) -> tuple[Profile, ...]:
    """Bicubic for pictures, contiguous slices across a scan, and otherwise a narrow Gaussian."""
    across = slice_axis(image, factors)
    is_stack = across is not None and factors[across] > 1
    profiles = [NARROW if image.kind == "scan" or is_stack else Profile("bicubic")] * len(factors)
    if across is not None and is_stack and image.kind == "scan":
        profiles[across] = Profile("slice", 1)
    return tuple(profiles)


def stated_profiles(
    image: Image, factors: tuple[float, ...], options: Options, model: Model | None
) -> Profiles:
    """What the user states, or else the given model's, the header's or the default."""
    across, defaults = slice_axis(image, factors), default_profiles(image, factors)
    if options.blur is not None:
        return Profile.per_axis(str(options.blur), len(factors)), "stated"
    if model and options.thickness is None:
        return _trained_for(model, factors), "the model was trained for it"
    if across is None and options.thickness is not None:
        raise SparsrError("a thickness describes the slices of a volume, and this image is 2-D")
    if across is None or not image.spacing[across] or not _is_restored(image, factors[across]):
        return defaults, "assumed" if defaults[0].kind == "bicubic" else "assumed narrow"
    width, source = _width(image, across, options)
    if image.kind != "scan":
        # A microscope's sections blur into one another, so there the width is a Gaussian's.
        profile = Profile("fwhm", width * (1 if options.thickness else NARROW.width))
    elif image.encoding == "3D":
        profile = Profile("band", min(1 / width, 1))
    else:
        profile = Profile("slice", width)
    return _across(defaults, profile, image, across, source)


def estimated_profiles(plan: Plan, slices: Array, *, is_excited: bool) -> Profiles:
    """The plan's profiles, or those that a scan's (slices, rows, columns) themselves show.

    Headers often leave out zero-filling, and files without one how the slices were made. A stated
    thickness may be wrong.
    """
    image, across, options = plan.image, plan.across, plan.options
    is_stated = options.blur or options.thickness or plan.model or image.uneven_slices is not None
    band = None
    if across is not None and plan.profiles[across].is_band and not is_stated:
        share, said = find_zero_filling(slices), plan.profiles[across].width
        # A header knows the band best, unless it is silent or the scan holds all frequencies.
        band = share if (share < 1) != (said < 1) else None
    elif across is not None and not (is_stated or is_excited or image.encoding):
        band = find_band(slices, _pixels_per_slice(plan, across))
    if across is None or band is None:
        return _with_credible_thickness(plan, slices)
    return _across(plan.profiles, Profile("band", band), image, across, "estimated from the scan")


def _with_credible_thickness(plan: Plan, slices: Array) -> Profiles:
    """A profile that was given as such, by `blur` or with a model, is never doubted."""
    image, across, options = plan.image, plan.across, plan.options
    is_given = options.blur or (plan.model and not options.thickness)
    if across is not None and not is_given and image.uneven_slices is None:
        found = credible_profile(slices, _pixels_per_slice(plan, across), plan.profiles[across])
        if found != plan.profiles[across]:
            return _across(plan.profiles, found, image, across, "estimated from the scan")
    return plan.profiles, plan.profile_reason


def _pixels_per_slice(plan: Plan, across: int) -> float:
    """By the header or, if that shows no thick axis, by the factor."""
    pixel = max(plan.image.spacing[axis] for axis in plan.in_plane)
    anisotropy = plan.image.spacing[across] / pixel if pixel else 0
    return anisotropy if anisotropy >= THICK else plan.grid.factors[across]


def _is_restored(image: Image, factor: float) -> bool:
    return factor > 1 or (factor == 1 and image.uneven_slices is not None)


def _width(image: Image, across: int, options: Options) -> tuple[float, str]:
    """The slices' true thickness over their spacing, and how that is known."""
    if (stated := _stated_width(image, across, options)) is None:
        return 1.0, "the thickness is assumed"
    width, source = stated
    if image.broadening > 1:
        source += f", but for the {image.broadening - 1:.0%} that a gradient echo adds"
    return min(width * image.broadening, WIDEST["slice"]), source


def _stated_width(image: Image, across: int, options: Options) -> tuple[float, str] | None:
    """The slices' nominal thickness over their spacing, and who says so."""
    spacing = image.spacing[across]
    if image.uneven_slices is not None:
        return usual_width(image), "the file says so, and each slice has its own"
    if options.thickness is not None:
        thickness = positive("thickness", in_unit("thickness", options.thickness, image.unit))
        if thickness / spacing > WIDEST["slice"]:
            raise SparsrError(
                f"slices {thickness:.4g} thick every {spacing:.4g} {image.unit or 'units'} overlap "
                "too far: is the thickness in that unit?"
            )
        return thickness / spacing, "as stated"
    if _CREDIBLE_WIDTHS[0] <= (width := (image.thickness or 0) / spacing) <= _CREDIBLE_WIDTHS[1]:
        return width, "the file says so"
    return None


def _across(
    profiles: tuple[Profile, ...], profile: Profile, image: Image, across: int, source: str
) -> Profiles:
    """The profiles with this one across the slices, and its description."""
    spacing, unit = image.spacing[across], image.unit or "units"
    thickness = spacing / profile.width if profile.is_band else spacing * profile.width
    words = f"slices {thickness:.3g} {unit} thick every {spacing:.3g} {unit}"
    if image.uneven_slices is not None:
        places, thicknesses = image.uneven_slices.T
        gaps = np.diff(places) * spacing
        words = f"slices {_span(thicknesses)} {unit} thick every {_span(gaps)} {unit}"
    if profile.is_band:
        words += ", from a 3-D sequence" + (" with zero-filling" if profile.width < 1 else "")
    rounded = Profile.parse(f"{profile.kind}:{profile.width:.3g}")
    return (*profiles[:across], rounded, *profiles[across + 1 :]), f"{words}; {source}"


def _span(lengths: Array) -> str:
    """
    >>> _span(np.array([2.5, 5, 2.5])), _span(np.array([4, 4]))
    ('2.5 to 5', '4')
    """
    return " to ".join(dict.fromkeys(f"{end:.3g}" for end in (lengths.min(), lengths.max())))


def _trained_for(model: Model, factors: tuple[float, ...]) -> tuple[Profile, ...]:
    trained = Profile.per_axis(model.blur, model.dimensions)
    placed = {a: trained[n] for axes in laid(factors, model.factors) for n, a in enumerate(axes)}
    return tuple(placed.get(axis, trained[0]) for axis in range(len(factors)))
