"""What users can set in `hcsr`, `csr` and `two-layer`. The data range is 1."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Literal

from sparsr._core.checks import check_amount, check_choice, check_count
from sparsr._core.errors import SparsrError
from sparsr._core.simd import LANES
from sparsr.methods.iterative.matching import WIDEST_WINDOW

_STRONGEST = 1e6  # of any weight: far past any use, and far from overflowing float32
# The kernels limit `patch_size` and `window`. The other upper bounds limit time and memory.
_BOUNDS: dict[str, tuple[int, int]] = {
    "patch_size": (3, LANES),
    "clusters": (1, 1024),
    "samples": (1, 10**7),
    "rounds": (1, 1000),
    "steps": (1, 1000),
    "window": (2, WIDEST_WINDOW),
    "matches": (1, 256),
    "cell": (1, 96),
    "atoms": (1, 1024),
    "profiles": (1, 1024),
}


@dataclass(frozen=True)
class Common:
    """What the three methods share.

    Attributes:
        patch_size: The side of a patch.
        clusters: How many clusters of patches are learned.
        samples: The most patches drawn for training. The more detailed two fifths are used.
        rounds: How often the patches are clustered and matched anew.
        steps: Applications of the prior, each followed by data consistency, in a round.
        stride: The distance between patches.
        penalty: The weight of sparsity.
        coupling: The weight of what ties similar patches together; 0 turns it off.
    """

    patch_size: int = 6
    clusters: int = 64
    samples: int = 450_000
    rounds: int = 24
    steps: int = 7
    stride: int = 3
    penalty: float = 0.3
    coupling: float = 1.0

    def __post_init__(self) -> None:
        bounds = _BOUNDS | {"stride": (1, self.patch_size)}
        for name, value in asdict(self).items():
            if name in bounds:
                check_count(value, name, *bounds[name])
            else:
                check_amount(value, name, most=_STRONGEST)


@dataclass(frozen=True)
class MatchingParameters(Common):
    """What the methods that match patches add.

    Attributes:
        window: The side of the square in which similar patches are sought.
        matches: How many of them are kept.
        similarity: The distance at which a match's weight falls to 1/e. Under `preset=paper` it
            is a Euclidean length, as in Eq. 8. Otherwise it is a root mean square, and holds for
            a patch whose best match is exact; poorer matches are weighed more evenly.
    """

    window: int = 40
    matches: int = 23
    similarity: float = 0.033

    def __post_init__(self) -> None:
        super().__post_init__()
        # The window also holds the patch itself, and the first candidate that is left out.
        if self.matches + 2 > self.window**2:
            raise SparsrError(f"a window of {self.window} cannot hold {self.matches} matches")
        check_amount(self.similarity, "similarity", 1 / _STRONGEST, _STRONGEST)


@dataclass(frozen=True)
class CsrParameters(MatchingParameters):
    """The parameters of `csr`."""

    penalty: float = 0.15
    coupling: float = 0.5


_PRESETS = {
    "tuned": MatchingParameters(rounds=16, coupling=0.5, matches=19, similarity=0.025),
    "paper": MatchingParameters(
        rounds=8,
        steps=8,
        stride=2,
        penalty=0.0025,
        coupling=0.05,
        window=32,
        matches=10,
        similarity=0.5,
    ),
}


@dataclass(frozen=True)
class HcsrParameters:
    """`MatchingParameters`, in which None stands for the value of the preset.

    `paper` is Eq. 7-13 as written: its lambda is twice `penalty`, its gamma is `coupling` and
    its sigma is `similarity`. `tuned` adapts both weights to each coefficient of the matches.
    """

    preset: Literal["tuned", "paper"] = "tuned"
    patch_size: int = Common.patch_size
    clusters: int = Common.clusters
    samples: int = Common.samples
    rounds: int | None = None
    steps: int | None = None
    stride: int | None = None
    penalty: float | None = None
    coupling: float | None = None
    window: int | None = None
    matches: int | None = None
    similarity: float | None = None

    def __post_init__(self) -> None:
        check_choice(self.preset, "preset", _PRESETS)
        self.filled()

    def filled(self) -> MatchingParameters:
        values = {field.name: getattr(self, field.name) for field in fields(MatchingParameters)}
        given = {name: value for name, value in values.items() if value is not None}
        return replace(_PRESETS[self.preset], **given)


@dataclass(frozen=True)
class TwoLayerParameters(Common):
    """The parameters of `two-layer`.

    Attributes:
        atoms: The size of the first dictionary, which codes patches.
        profiles: The size of the second, which codes how a group's coefficients spread.
        cell: The side of the squares within which a cluster's patches form a group.
    """

    samples: int = 30_000
    rounds: int = 9
    penalty: float = 0.05
    coupling: float = 2.0
    atoms: int = 72
    profiles: int = 32
    cell: int = 12
