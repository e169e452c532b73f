"""The measurement y = Ax + noise: profiles, operators, observations, and their simulation."""

from sparsr.physics.axis import Axis
from sparsr.physics.operators import Composed, Operator, Stacked
from sparsr.physics.problem import Observation, Problem
from sparsr.physics.profile import Profile
from sparsr.physics.separable import Separable
from sparsr.physics.simulation import Acquisition, noisy
from sparsr.physics.slices import Slices

__all__ = [
    "Acquisition",
    "Axis",
    "Composed",
    "Observation",
    "Operator",
    "Problem",
    "Profile",
    "Separable",
    "Slices",
    "Stacked",
    "noisy",
]
