"""Dictionary learning. Signals and atoms are rows."""

from sparsr.learning.alternation import learn_dictionary
from sparsr.learning.geodesic import simco
from sparsr.learning.sweeps import block_descent, ksvd

__all__ = ["block_descent", "ksvd", "learn_dictionary", "simco"]
