"""How a fine image becomes a coarse one, and the linear steps that lead back."""

from sparsr.acquisition.axis import Axis
from sparsr.acquisition.blur import Blur
from sparsr.acquisition.operator import Acquisition

__all__ = ["Acquisition", "Axis", "Blur"]
