"""Dictionary learning. Signals and atoms are rows."""

from sparsr.learning.alternation import learn_dictionary
from sparsr.learning.clusters import kmeans, principal_bases
from sparsr.learning.geodesic import simco
from sparsr.learning.sweeps import block_descent, ksvd
from sparsr.learning.two_layer import learn_two_layers

__all__ = [
    "block_descent",
    "kmeans",
    "ksvd",
    "learn_dictionary",
    "learn_two_layers",
    "principal_bases",
    "simco",
]
