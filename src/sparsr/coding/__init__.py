"""Sparse coding. Signals and atoms are rows, and codes are `scipy.sparse.csr_array`."""

from sparsr.coding.dictionary import Dictionary
from sparsr.coding.feature_sign import lasso
from sparsr.coding.greedy import omp, oomp, romp

__all__ = ["Dictionary", "lasso", "omp", "oomp", "romp"]
