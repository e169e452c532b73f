"""Sparse coding. Signals and atoms are rows, and codes are `scipy.sparse.csr_array`."""

from sparsr.coding.dictionary import Dictionary
from sparsr.coding.feature_sign import lasso
from sparsr.coding.graph import graph_lasso
from sparsr.coding.greedy import omp, oomp, romp
from sparsr.coding.two_layer import two_layer_codes

__all__ = ["Dictionary", "graph_lasso", "lasso", "omp", "oomp", "romp", "two_layer_codes"]
