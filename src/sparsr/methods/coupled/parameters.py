"""The settings of the coupled-dictionary engine. Each method is one set of defaults."""

from dataclasses import dataclass

from sparsr._core.checks import check_amount, check_choice, check_count
from sparsr._core.errors import SparsrError
from sparsr.learning.alternation import CODERS, UPDATES

MOST_PATCH = 32  # a side; the features' covariance grows with its fourth power
_MOST_ROUNDS = 1000
_FULL_WHITENING = 0.5  # dividing by energy to this power gives every feature the same variance
_CHOICES = {
    "start": ("adaptive", "bicubic"),
    "features": ("patch", "gradients", "wide-gradients"),
    "coupling": ("separate", "joint", "semi"),
    "coder": tuple(CODERS),
    "training_coder": (None, *CODERS),
    "update": tuple(UPDATES),
    "prune": (False, True),
    "data_step": (False, True),
}


@dataclass(frozen=True)
class RompParameters:
    """Sajjad, Mehmood and Baik (2015), with a second dictionary for the missing detail.

    Attributes:
        start: The interpolation that the detail is added to.
        features: What is coded: the `patch` less its mean, or its first and second differences
            over neighbouring samples (`gradients`) or whole cells (`wide-gradients`).
        whitening: Principal features are divided by their energy to this power, at most 0.5.
        patch: The side of a patch, in fine samples. None is 3 cells, and at least 7 samples.
        stride: Fine samples between patches. None is a third of a cell, or a whole one with
            `wide-gradients`.
        atoms: The most atoms in a dictionary. Few samples make it fewer.
        clusters: How many classes of patch have a dictionary of their own.
        samples: The most patches to train on.
        threshold: Patches whose deviation is a smaller share of the data range are mostly left out.
        rounds: Of coding and updating, each on a fresh part of the samples.
        coupling: Learn the atoms on the features alone (`separate`), on features and detail with
            one code (`joint`), or with two codes linked by a linear map (`semi`).
        coder: `romp`, `omp`, `oomp` or `lasso`.
        training_coder: The coder with which the atoms are learned. None is `coder`.
        update: `simco`, `primitive-simco`, `ksvd`, `approximate-ksvd` or `block`.
        sparsity: Of a greedy coder.
        prune: Cut ROMP's support back to `sparsity` atoms.
        penalty: Of the lasso, for features of unit length.
        data_step: End with data consistency, damped by the input's noise.
    """

    start: str = "adaptive"
    features: str = "patch"
    whitening: float = 0.3
    patch: int | None = None
    stride: int | None = None
    atoms: int = 1024
    clusters: int = 1
    samples: int = 1_000_000
    threshold: float = 0.02
    rounds: int = 20
    coupling: str = "separate"
    coder: str = "romp"
    training_coder: str | None = None
    update: str = "simco"
    sparsity: int = 3
    prune: bool = False
    penalty: float = 0.25
    data_step: bool = True

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            check_choice(getattr(self, name), name, choices)
        for name in ("atoms", "clusters", "samples", "sparsity"):
            check_count(getattr(self, name), name)
        check_count(self.rounds, "rounds", most=_MOST_ROUNDS)
        for name, most in (("whitening", _FULL_WHITENING), ("threshold", 1), ("penalty", 1)):
            check_amount(getattr(self, name), name, most=most)
        if self.penalty in (0, 1):
            raise SparsrError(f"penalty must be above 0 and below 1, not {self.penalty}")
        for name, least in (("patch", 2), ("stride", 1)):
            if (value := getattr(self, name)) is not None:
                check_count(value, name, least, MOST_PATCH)


@dataclass(frozen=True)
class SrkfParameters(RompParameters):
    """Sajjad, Mehmood and Baik (2014), reconstructed from the abstract."""

    coder: str = "oomp"
    training_coder: str | None = "omp"
    update: str = "ksvd"


@dataclass(frozen=True)
class ZeydeParameters(RompParameters):
    """Zeyde, Elad and Protter (2010)."""

    start: str = "bicubic"
    features: str = "wide-gradients"
    coder: str = "omp"
    update: str = "approximate-ksvd"


@dataclass(frozen=True)
class ScsrParameters(RompParameters):
    """Yang, Wright, Huang and Ma (2010)."""

    start: str = "bicubic"
    features: str = "gradients"
    atoms: int = 512
    samples: int = 400_000
    coupling: str = "joint"
    coder: str = "lasso"
    update: str = "block"


@dataclass(frozen=True)
class ScdlParameters(ScsrParameters):
    """Wang, Zhang, Liang and Pan (2012)."""

    features: str = "patch"
    atoms: int = 64
    clusters: int = 32
    rounds: int = 8
    penalty: float = 0.15
    coupling: str = "semi"
