"""scikit-learn's sparse coding estimators, over sparsr's solvers. They need scikit-learn.

They inherit their parameters, tags and `inverse_transform`, so a change of import is enough.
"""

from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn import decomposition
from sklearn.utils import check_array, check_random_state
from sklearn.utils.extmath import svd_flip
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsr import coding
from sparsr._core.checks import check_choice
from sparsr._core.errors import SparsrError
from sparsr._core.threads import using_threads
from sparsr._core.types import Array
from sparsr.coding.inputs import unit_rows
from sparsr.learning import block_descent
from sparsr.learning.factorisation import Factorisation

__all__ = ["DictionaryLearning", "SparseCoder"]

_FLOATS = [np.float64, np.float32]
_PURSUITS: dict[str, Any] = {"omp": coding.omp, "oomp": coding.oomp, "romp": coding.romp}
_LASSOS = ("lasso_lars", "lasso_cd")  # two ways to one optimum
_ALGORITHMS = (*_PURSUITS, *_LASSOS, "lars", "threshold")
_ANY_ALGORITHM = {"transform_algorithm": [str]}  # sparsr has more, and checks the name itself


class SparseCoder(decomposition.SparseCoder):
    """Codes signals on a fixed dictionary, as `sklearn.decomposition.SparseCoder` does.

    Args:
        dictionary: The atoms, as rows of shape (m, d).
        transform_algorithm: `"omp"`, `"oomp"`, `"romp"`, `"lasso_lars"` or `"lasso_cd"` (both
            feature-sign search), or scikit-learn's own `"lars"` or `"threshold"`.
        transform_n_nonzero_coefs: The most atoms in a greedy code; by default, a tenth of d.
        transform_alpha: The lasso's penalty, or the threshold; by default, 1.
        split_sign: Whether a code's positive and negative parts get columns of their own.
        positive_code: Whether to allow only codes with no negative entry. Greedy ones cannot.
        n_jobs: The most threads to use; by default, every core.
        transform_max_iter: Ignored, as the lasso is solved to its optimum.

    >>> coder = SparseCoder(np.eye(3), transform_algorithm="lasso_lars", positive_code=True)
    >>> coder.transform([[3.0, 0.5, -2.0]]).round(6).tolist()
    [[2.0, 0.0, 0.0]]
    """

    _parameter_constraints: ClassVar = (
        decomposition.SparseCoder._parameter_constraints | _ANY_ALGORITHM
    )

    def transform(self, X: ArrayLike, y: None = None) -> Array:
        """The dense codes (n, m) of the signals (n, d), or (n, 2m) with `split_sign`."""
        return _transform(self, X, self.dictionary, default_penalty=1.0)


class DictionaryLearning(decomposition.DictionaryLearning):
    """Learns a dictionary, as `sklearn.decomposition.DictionaryLearning` does.

    It minimises `|X - C A|^2 / 2 + alpha |C|_1` over the codes C and atoms A of length at most 1.

    Args:
        n_components: How many atoms to learn; by default, d.
        alpha: The weight of sparsity.
        max_iter: The most rounds.
        tol: Learning ends once a round lowers the cost by no more than this share.
        dict_init: The atoms (m, d) to start from, in place of the principal axes.
        positive_dict: Whether to allow only atoms with no negative entry.
        callback: Called every fifth round with a dict of `ii`, `dictionary`, `code` and `errors`.
        random_state: Seeds the choice of the signals that replace unused atoms.
        transform_algorithm: `"omp"`, `"oomp"`, `"romp"`, `"lasso_lars"` or `"lasso_cd"` (both
            feature-sign search), or scikit-learn's own `"lars"` or `"threshold"`.
        transform_n_nonzero_coefs: The most atoms in a greedy code; by default, a tenth of d.
        transform_alpha: The lasso's penalty, or the threshold; by default, `alpha`.
        split_sign: Whether a code's positive and negative parts get columns of their own.
        positive_code: Whether to allow only codes with no negative entry. Greedy ones cannot.
        n_jobs: The most threads to use; by default, every core.
        transform_max_iter: Ignored, as the lasso is solved to its optimum.
        fit_algorithm: Ignored: both choices mean feature-sign search.
        code_init: Ignored.
        verbose: Ignored.

    Attributes:
        components_: The atoms, of shape (m, d).
        error_: The cost after each round.
        n_iter_: How many rounds were run.
    """

    _parameter_constraints: ClassVar = (
        decomposition.DictionaryLearning._parameter_constraints | _ANY_ALGORITHM
    )

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn `components_` (m, d) from the signals (n, d), until a round gains under `tol`."""
        self._validate_params()
        check_choice(self.transform_algorithm, "transform_algorithm", _ALGORITHMS)
        signals = validate_data(self, X, dtype=_FLOATS)
        rng, costs = check_random_state(self.random_state), []
        with using_threads(_threads(self)):
            atoms = self._first_atoms(signals)
            for number in range(self.max_iter):
                atoms, codes, cost = self._round(signals, atoms, rng)
                costs.append(cost)
                if number and costs[-2] - cost <= self.tol * cost:
                    break
                if self.callback and number % 5 == 0:
                    state = {"dictionary": atoms, "code": codes.toarray(), "errors": costs}
                    self.callback({"ii": number, **state})
        self.components_, self.error_, self.n_iter_ = atoms, costs, len(costs)
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> Array:
        """The codes that `transform` gives, so that a pipeline learns from the kind it will see."""
        return self.fit(X).transform(X)

    def transform(self, X: ArrayLike) -> Array:
        """The dense codes (n, m) of the signals (n, d), or (n, 2m) with `split_sign`."""
        check_is_fitted(self)
        return _transform(self, X, self.components_, default_penalty=self.alpha)

    def _first_atoms(self, signals: Array) -> Array:
        """Principal axes, as long as their singular values. Any further atoms start as zeros."""
        if self.dict_init is None:
            left, values, right = np.linalg.svd(signals, full_matrices=False)
            given = values[:, None] * svd_flip(left, right)[1]
        else:
            given = check_array(self.dict_init, dtype=signals.dtype)
        if given.shape[1] != signals.shape[1]:
            raise SparsrError(f"dict_init {given.shape} and X {signals.shape} differ in features")
        atoms = np.zeros((self.n_components or signals.shape[1], signals.shape[1]), signals.dtype)
        atoms[: len(given)] = given[: len(atoms)]
        return np.abs(atoms) if self.positive_dict else atoms

    def _round(
        self, signals: Array, atoms: Array, rng: np.random.RandomState
    ) -> tuple[Array, csr_array, float]:
        """Code the signals and update the atoms. Return the atoms, the codes and their cost."""
        codes = coding.lasso(signals, atoms, self.alpha, positive=self.positive_code)
        atoms, _ = block_descent(signals, atoms, codes, positive=self.positive_dict)
        state = Factorisation.checked(signals, atoms, codes)
        residuals = state.residuals()
        errors = np.einsum("ij,ij->i", residuals, residuals, dtype=float)
        # An unused atom becomes a signal, and more likely one that is badly coded.
        unused = np.flatnonzero(np.bincount(codes.indices, minlength=len(atoms)) == 0)
        if unused.size and errors.any():
            fresh = signals[rng.choice(len(signals), len(unused), p=errors / errors.sum())]
            atoms[unused] = unit_rows(fresh.clip(0) if self.positive_dict else fresh)[0]
        atoms /= np.maximum(unit_rows(atoms)[1], 1)[:, None]  # those still as long as they began
        penalty = self.alpha * np.abs(codes.data).sum(dtype=float)
        return atoms, codes, float(state.scale**2 * errors.sum() / 2 + penalty)


def _transform(coder: Any, X: ArrayLike, atoms: ArrayLike, default_penalty: float) -> Array:
    algorithm, positive = coder.transform_algorithm, coder.positive_code
    check_choice(algorithm, "transform_algorithm", _ALGORITHMS)
    signals = validate_data(coder, X, reset=False, dtype=_FLOATS)
    atoms = check_array(atoms, dtype=signals.dtype)
    penalty = default_penalty if coder.transform_alpha is None else coder.transform_alpha
    sparsity = coder.transform_n_nonzero_coefs
    if algorithm in _LASSOS:
        codes = coding.lasso(
            signals, atoms, penalty, positive=positive, threads=_threads(coder)
        ).toarray()
    elif algorithm in _PURSUITS:
        if positive:
            raise SparsrError(f"{algorithm} has no positive codes: use lasso_lars or threshold")
        sparsity = max(signals.shape[1] // 10, 1) if sparsity is None else sparsity
        codes = _PURSUITS[algorithm](signals, atoms, sparsity, threads=_threads(coder)).toarray()
    else:  # sparsr has no LARS, and thresholding is one matrix product
        options = {"n_nonzero_coefs": sparsity, "alpha": penalty, "n_jobs": coder.n_jobs}
        codes = decomposition.sparse_encode(
            signals, atoms, algorithm=algorithm, positive=positive, **options
        )
    return np.hstack([codes.clip(0), (-codes).clip(0)]) if coder.split_sign else codes


def _threads(estimator: Any) -> int | None:
    return None if estimator.n_jobs is None else int(effective_n_jobs(estimator.n_jobs))
