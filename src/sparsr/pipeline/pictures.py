"""What a picture's own pixels say of how it was made, and so of how to restore it."""

from typing import TYPE_CHECKING

from sparsr._core.types import Array
from sparsr.estimate.blur import find_blur, in_words, is_like_a_box
from sparsr.estimate.drawings import Drawing
from sparsr.models.registry import SELF
from sparsr.models.selection import whole
from sparsr.physics import Profile

if TYPE_CHECKING:
    from sparsr.pipeline.plan import Plan

# Too wide a profile rings, and too narrow a one costs little. This is between bicubic and a box.
UNSURE = Profile.parse("bicubic:1:1.21")
# Jagged and fitted strokes were moved onto the pixels, so their true places are not known any
# better than those of point samples.
_POINTS = Profile.parse("bicubic:1.2:2.1")
_BOX, _LIKE_A_BOX = Profile("box"), Profile.parse("bicubic:1:1.33")
_BOX_CONTRAST = 1.36  # over bicubic's, at the Nyquist frequency
_SPARED = 1.1  # times the contrast, in noise, which leaves a slightly soft picture as it is
_BELIEVED = 0.8  # the power to which a crisp picture's contrast is taken, in noise
_LEAST_CRISP = 1.15  # the contrast at Nyquist from which a drawing counts as rendered, not shrunk
# Without antialiasing, every pixel has the colour of the paper or of an ink.
FLAT_SIDES: dict[Drawing | None, int] = {Drawing.SMOOTH: 2, Drawing.FITTED: 2, Drawing.JAGGED: 1}


def is_picture(plan: Plan) -> bool:
    """Not a scan's slice or a micrograph, and not an array that is restored as a scan's slice."""
    is_flat = plan.image.kind == "photo" and len(plan.grid.spans) == 2
    return is_flat and (bool(plan.model) or plan.options.model in (None, SELF, "photo"))


def has_blur_to_estimate(plan: Plan) -> bool:
    """A given model brings its own, and shrinking an axis puts a known one in its place."""
    is_enlarged = min(plan.grid.factors) >= 1 and whole(max(plan.grid.factors)) > 1
    return is_picture(plan) and is_enlarged and plan.options.blur is None and not plan.model


def picture_profile(
    light: Array, edges: Array, drawing: Drawing | None, quality: str
) -> tuple[Profile, str]:
    """The profile of a picture with this normalised luma and these `strong_edges`, and why."""
    if drawing in (Drawing.PIXELS, Drawing.JAGGED, Drawing.FITTED):
        return _BOX if drawing is Drawing.PIXELS else _POINTS, f"estimated: {drawing.value}"
    found = find_blur(light, edges)
    if drawing and (found is None or (found.contrast or (1, 1))[1] >= _LEAST_CRISP):
        return _LIKE_A_BOX if quality == "fast" else _BOX, f"estimated: {drawing.value}"
    if found is None:
        return UNSURE, "assumed narrow: too few edges to estimate it from"
    reason = f"estimated: {in_words(found)}" + (f"; {drawing.value}" if drawing else "")
    return found if quality == "fast" else _with_aliasing(found), reason


def _with_aliasing(profile: Profile) -> Profile:
    """Between bicubic and a box, the blend of the two that has the profile's contrast.

    It aliases as they do, which gains up to 0.1 dB and takes a fifth as long as `fast` does.
    """
    middle, nyquist = profile.contrast or (1, 1)
    if nyquist <= 1 or not (is_like_a_box(profile) or (middle == 1 and nyquist < _BOX_CONTRAST)):
        return profile
    share = round((nyquist - 1) / (_BOX_CONTRAST - 1), 1)
    return Profile("blend", share) if share < 1 else _BOX


def _contrast_of(profile: Profile) -> tuple[float, ...]:
    """Over bicubic's, for the profiles that `_with_aliasing` gives."""
    if profile.kind == "bicubic":
        return profile.contrast
    share = profile.width if profile.kind == "blend" else 1
    return 1, 1 + share * (_BOX_CONTRAST - 1)


def sparing_noise(profiles: tuple[Profile, ...], reason: str) -> tuple[tuple[Profile, ...], str]:
    """The estimated profile of a noisy picture, moved toward bicubic.

    Compression looks soft too, and deblurring amplifies noise. Grain looks like aliasing, and
    the model removes it better than a filter does. A box gives way to its contrast, as modelling
    its aliasing loses in noise.
    """
    contrast = _contrast_of(profiles[0])
    if not contrast:
        return profiles, reason
    if min(contrast) >= 1:
        middle, nyquist = (own**_BELIEVED for own in contrast)
        reason += "; less what the noise adds"
    else:
        middle, nyquist = (max(own, min(_SPARED * own, 1)) for own in contrast)
        reason += "; narrowed, so as not to amplify the noise"
    moved = Profile.parse(f"bicubic:{middle:.2f}:{nyquist:.2f}")
    return (moved, moved), reason
