"""The time between the volumes of a series."""

import numpy as np

from sparsr._core.types import Array
from sparsr.io.dicom.attributes import Attributes
from sparsr.io.dicom.frames import Frame
from sparsr.io.dicom.volumes import reader_of

# Volumes this close to an even beat, as a share of it, are taken to keep it.
_JITTER = 0.1
_SECONDS = {"time": 1.0, "delay": 1e-3}


def time_step(volumes: list[Frame], own: Attributes) -> float | None:
    """Return the seconds between volumes, or None if they are unknown or uneven."""
    if len(volumes) == 1:
        return None
    stated = _stated(own)
    for clock, unit in _SECONDS.items():
        if all(clock in frame.marks for frame in volumes):
            times = np.array([*map(reader_of([volumes], clock), volumes)]) * unit
            if np.ptp(times):
                return _measured(times - times[0], stated)
    return stated


def _stated(own: Attributes) -> float | None:
    """The repetition time is a volume's only in echo-planar imaging, which excites a slice once."""
    is_echo_planar = "EP" in own.words("ScanningSequence")
    is_echo_planar |= own.text("EchoPlanarPulseSequence") == "YES"
    milliseconds = own.positive("TemporalResolution") or own.positive("FrameTime")
    if is_echo_planar and own.text("MRAcquisitionType") != "3D":
        milliseconds = milliseconds or own.positive("RepetitionTime")
    return milliseconds and milliseconds / 1000


def _measured(times: Array, stated: float | None) -> float | None:
    """Prefer the stated step where the clock bears it out, as it is the more exact."""
    beats = np.arange(len(times))
    mean = round(float(times[-1] / beats[-1]), 4)
    # Some clocks count whole seconds.
    rounding = 0.0 if (times % 1).any() else 1.0
    for step in filter(None, (stated, mean)):
        if step > 0 and np.abs(times - step * beats).max() < max(_JITTER * step, rounding):
            return step
    return None
