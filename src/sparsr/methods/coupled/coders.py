"""The solvers as the engine calls them: invariant to contrast, and stopping at the noise level."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sparsr._core.types import Array
from sparsr.coding import Dictionary, lasso, omp, oomp, romp
from sparsr.methods.coupled.parameters import RompParameters

# Both are tuned multiples of the noise's norm. More removes more noise, and more detail with it.
_GREEDY_RESIDUAL = 1.35
_LASSO_PENALTY = 0.3


@dataclass(frozen=True)
class Coder:
    """The solver that `parameters` name. `noise` is the RMS norm of the noise in a signal."""

    parameters: RompParameters
    noise: float = 0.0

    def __call__(self, signals: Array, atoms: Array | Dictionary) -> csr_array:
        name, sparsity = self.parameters.coder, self.parameters.sparsity
        if name == "lasso":
            return self._lasso(signals, atoms)
        tol = (_GREEDY_RESIDUAL * self.noise) ** 2
        if name == "romp":
            return romp(signals, atoms, sparsity, tol=tol, prune=self.parameters.prune)
        return (omp if name == "omp" else oomp)(signals, atoms, sparsity, tol=tol)

    def _lasso(self, signals: Array, atoms: Array | Dictionary) -> csr_array:
        """Scaling gives a signal x the penalty `penalty |x| + _LASSO_PENALTY noise`."""
        scales = np.sqrt(np.einsum("ij,ij->i", signals, signals))
        scales += _LASSO_PENALTY * self.noise / self.parameters.penalty + 1e-6
        codes = lasso(signals / scales[:, None], atoms, self.parameters.penalty)
        codes.data *= np.repeat(scales, np.diff(codes.indptr))
        return codes
