"""The blur that is assumed along each axis, and why."""

from dataclasses import dataclass

from sparsr._core.errors import SparsrError
from sparsr.acquisition import Blur
from sparsr.acquisition.blur import WIDEST
from sparsr.api.grid import slice_axis
from sparsr.api.options import Options
from sparsr.image import Image
from sparsr.model import Model

# Too wide a profile rings, and too narrow a one costs little, so what is not stated is narrowed.
CAUTION = 0.75
_CREDIBLE_WIDTHS = (0.1, 3.0)  # a file's thickness over its spacing; beyond these it is a slab's


@dataclass(frozen=True)
class Profile:
    """A blur for each spatial axis, and where it comes from, in words."""

    blurs: tuple[Blur, ...]
    reason: str


def default_blur(image: Image, factors: tuple[float, ...]) -> Blur:
    across = slice_axis(image)
    is_stack = across is not None and factors[across] > 1
    return Blur("fwhm", CAUTION) if image.kind == "scan" or is_stack else Blur("bicubic")


def assumed_profile(
    image: Image, factors: tuple[float, ...], options: Options, model: Model | None
) -> Profile:
    """What the user states, or else the given model's blur, the file's thickness or the default."""
    count, across = len(factors), slice_axis(image)
    if options.blur is not None:
        return Profile((Blur.parse(options.blur),) * count, "stated")
    if model and options.thickness is None:
        return Profile((Blur.parse(model.blur),) * count, "the model was trained for it")
    blurs = [default_blur(image, factors)] * count
    usual = Profile(tuple(blurs), "assumed" if blurs[0].kind == "bicubic" else "assumed narrow")
    if across is None and options.thickness is not None:
        raise SparsrError("a thickness describes the slices of a volume, and this image is 2-D")
    thickness = options.thickness or image.thickness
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
    blurs[across] = Blur.parse(f"fwhm:{width:.3g}")
    return Profile(tuple(blurs), reason)
