"""The solvers as the engine calls them: blind to contrast, and stopping short of the noise."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sparsr._core.types import Array
from sparsr.coding import Dictionary, lasso, omp, oomp, romp
from sparsr.methods.coupled.parameters import RompParameters

# Both are multiples of the noise's length.
_GREEDY_RESIDUAL = 1.35
_LASSO_PENALTY = 0.3


@dataclass(frozen=True)
class Coder:
    """A solver with its settings. `noise` is the typical length of the noise in a signal."""

    name: str
    sparsity: int
    prune: bool
    penalty: float
    noise: float

    @classmethod
    def of(cls, parameters: RompParameters, noise: float = 0.0) -> "Coder":
        return cls(
            parameters.coder, parameters.sparsity, parameters.prune, parameters.penalty, noise
        )

    def __call__(self, signals: Array, atoms: Array | Dictionary) -> csr_array:
        if self.name == "lasso":
            return self._lasso(signals, atoms)
        tol = (_GREEDY_RESIDUAL * self.noise) ** 2
        if self.name == "romp":
            return romp(signals, atoms, self.sparsity, tol=tol, prune=self.prune)
        return (omp if self.name == "omp" else oomp)(signals, atoms, self.sparsity, tol=tol)

    def _lasso(self, signals: Array, atoms: Array | Dictionary) -> csr_array:
        """Each signal's penalty is `penalty` times its length, plus a share of the noise's."""
        scales = np.sqrt(np.einsum("ij,ij->i", signals, signals))
        scales += _LASSO_PENALTY * self.noise / self.penalty + 1e-6
        codes = lasso(signals / scales[:, None], atoms, self.penalty)
        codes.data *= np.repeat(scales, np.diff(codes.indptr))
        return codes
