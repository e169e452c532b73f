"""The point-spread function that is assumed along each axis, and why."""

from sparsr._core.errors import SparsrError
from sparsr.geometry.axes import slice_axis
from sparsr.image import Image
from sparsr.model import Model
from sparsr.models.placement import laid
from sparsr.physics import Profile
from sparsr.physics.profile import WIDEST
from sparsr.pipeline.options import Options, in_unit, positive

# Too wide a profile rings, and too narrow a one costs little, so what is not stated is narrowed.
CAUTION = 0.75
_CREDIBLE_WIDTHS = (0.1, 3.0)  # a file's thickness over its spacing; beyond these it is a slab's


def default_profiles(image: Image, factors: tuple[float, ...]) -> tuple[Profile, ...]:
    across = slice_axis(image)
    is_stack = across is not None and factors[across] > 1
    is_scan = image.kind == "scan" or is_stack
    return (Profile("fwhm", CAUTION) if is_scan else Profile("bicubic"),) * len(factors)


def assumed_profiles(
    image: Image, factors: tuple[float, ...], options: Options, model: Model | None
) -> tuple[tuple[Profile, ...], str]:
    """What the user states, or else the given model's, the file's thickness or the default."""
    count, across = len(factors), slice_axis(image)
    if options.blur is not None:
        return Profile.per_axis(str(options.blur), count), "stated"
    if model and options.thickness is None:
        return _trained_for(model, factors), "the model was trained for it"
    profiles = list(default_profiles(image, factors))
    usual = tuple(profiles), "assumed" if profiles[0].kind == "bicubic" else "assumed narrow"
    if across is None and options.thickness is not None:
        raise SparsrError("a thickness describes the slices of a volume, and this image is 2-D")
    stated = options.thickness and positive("", in_unit("thickness", options.thickness, image.unit))
    thickness = stated or image.thickness
    if across is None or factors[across] <= 1 or not thickness or not image.spacing[across]:
        return usual
    width = thickness / image.spacing[across]
    slices = f"{thickness:.4g} thick every {image.spacing[across]:.4g} {image.unit or 'units'}"
    if options.thickness is not None:
        if width > WIDEST["fwhm"]:
            raise SparsrError(f"slices {slices} overlap too far: is the thickness in that unit?")
        reason = f"slices {slices}, as stated"
    elif _CREDIBLE_WIDTHS[0] <= width <= _CREDIBLE_WIDTHS[1]:
        width, reason = CAUTION * width, f"the file says slices {slices}; narrowed for caution"
    else:
        return usual
    profiles[across] = Profile.parse(f"fwhm:{width:.3g}")
    return tuple(profiles), reason


def _trained_for(model: Model, factors: tuple[float, ...]) -> tuple[Profile, ...]:
    trained = Profile.per_axis(model.blur, model.dimensions)
    placed = {a: own for axes in laid(factors, model.factors) for a, own in zip(axes, trained)}  # noqa: B905
    return tuple(placed.get(axis, trained[0]) for axis in range(len(factors)))
