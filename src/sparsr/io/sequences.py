"""What the parameters of an MR sequence say about its slices."""

import re
from collections.abc import Mapping
from typing import Any

lazy from sparsr.physics.saturation import broadening  # only a gradient echo waits for Numba

_ANGLES = (1, 90)  # degrees; a larger one is a refocusing pulse's
_REPETITION_TIMES = (0.001, 100)  # seconds


def broadening_of(fields: Mapping[str, Any], encoding: str | None) -> float:
    """Return `Image.broadening`, from fields with BIDS's names and units.

    Only a 2-D gradient echo has any. Refocusing pulses narrow a spin echo's slices again, and
    after an inversion there is no steady state.
    """
    sequence = set(re.findall("[A-Z]+", str(fields.get("ScanningSequence")).upper()))
    if encoding != "2D" or "GR" not in sequence or sequence & {"SE", "IR"}:
        return 1.0
    try:
        angle = float(fields["FlipAngle"])
        time = float(fields.get("RepetitionTimeExcitation") or fields["RepetitionTime"])
    except KeyError, TypeError, ValueError:
        return 1.0
    is_credible = _ANGLES[0] <= angle <= _ANGLES[1]
    is_credible &= _REPETITION_TIMES[0] <= time <= _REPETITION_TIMES[1]
    return broadening(angle, time) if is_credible else 1.0
