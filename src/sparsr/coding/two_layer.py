"""Coding in two layers: Eq. 3-4 of the HCSR paper, after Yu, Lin and Lafferty (2011).

Each signal x_i has a code a_i on the atoms D (m, d). Each group c of signals has a code b_c >= 0
on the profiles U (q, m), which are nonnegative rows that sum to 1. Then v_c = b_c U + floor models
the scale of each coefficient within the group. The objective is the sum over the signals of

    |x_i - a_i D|^2 / 2 + penalty |a_i|_1 + coupling (sum_j a_ij^2 / v_cj + sum_k b_ck) / 2,

which is jointly convex in a and b. The paper's lambda_1 is twice `penalty`, its lambda_2 is
`coupling`, and its gamma is `coupling` times the size of the group.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparsr._core.checks import check_amount, check_count
from sparsr._core.errors import SparsrError
from sparsr._core.jit import inlined, kernel
from sparsr._core.products import TILE_ROWS, TILE_WIDTH, aligned_zeros, multiply
from sparsr._core.simd import LANES, load, splat, splat_at, store
from sparsr._core.threads import parallel_map, spans, using_threads
from sparsr._core.types import Array
from sparsr.coding.feature_sign import Workspace, feature_sign, workspace
from sparsr.coding.inputs import as_rows, safe_scale

_BLOCK = 1024  # signals in one task
_LEAST_GROUP_CODE = 1e-6  # times the floor; a multiplicative update could never leave zero


@dataclass(frozen=True, eq=False)
class Groups:
    """Which of `len(sizes)` groups each signal is in."""

    labels: Array
    sizes: Array

    @classmethod
    def of(cls, names: ArrayLike, count: int) -> Groups:
        """From any whole number for each of `count` signals; groups are in ascending order."""
        names = np.asarray(names)
        if names.shape != (count,) or names.dtype.kind not in "iu":
            raise SparsrError(f"groups must be {count} whole numbers, one for each signal")
        return cls(*np.unique(names, return_inverse=True, return_counts=True)[1:])

    @cached_property
    def _members(self) -> csr_array:
        count = len(self.labels)
        entries = np.ones(count, np.float32), (self.labels, np.arange(count))
        return csr_array(entries, (len(self.sizes), count))

    def energies(self, codes: Array) -> Array:
        """The mean square of each coefficient in each group."""
        return self._members @ codes**2 / self.sizes.astype(codes.dtype)[:, None]


@dataclass(frozen=True, eq=False)
class TwoLayers:
    """The two dictionaries and the objective's weights, with steps that each lower it."""

    atoms: Array
    profiles: Array
    penalty: float
    coupling: float
    floor: float

    def start(self, signals: Array, groups: Groups) -> tuple[Array, Array]:
        """Codes of zero, and group codes for which v is about the RMS of the group's signals."""
        spread = np.sqrt(groups.energies(signals).mean(axis=1, keepdims=True)) + self.floor
        shares = np.full(len(self.profiles), len(self.atoms) / len(self.profiles), signals.dtype)
        return np.zeros((len(signals), len(self.atoms)), signals.dtype), spread * shares

    def spreads(self, group_codes: Array) -> Array:
        """v, of shape (groups, m)."""
        return group_codes @ self.profiles + self.floor

    def solve_codes(self, signals: Array, groups: Groups, codes: Array, group_codes: Array) -> None:
        """Minimise over `codes` exactly, in place, by feature-sign search. All are float64."""
        gram, ridges = self.atoms @ self.atoms.T, self.coupling / self.spreads(group_codes)

        def solve(span: slice) -> None:
            problem = gram, ridges, groups.labels[span], signals[span] @ self.atoms.T
            _search(*problem, 2.0 * self.penalty, codes[span], workspace(len(gram)))

        parallel_map(solve, spans(len(signals), _BLOCK))

    def sweep_codes(
        self, signals: Array, groups: Groups, codes: Array, group_codes: Array, sweeps: int
    ) -> None:
        """Improve `codes` in place by coordinate descent, for inner loops. All are float32."""
        gram, ridges = self.atoms @ self.atoms.T, self.coupling / self.spreads(group_codes)
        gram = np.pad(gram, (0, -len(gram) % TILE_ROWS))

        def sweep(span: slice) -> None:
            problem = gram, ridges, groups.labels[span], signals[span] @ self.atoms.T
            scratch = aligned_zeros(4, len(gram), TILE_WIDTH)
            _descend(*problem, np.float32(self.penalty), sweeps, codes[span], *scratch)

        parallel_map(sweep, spans(len(signals), _BLOCK))

    def update_groups(self, groups: Groups, codes: Array, group_codes: Array, passes: int) -> None:
        """b <- b sqrt(U (e / v^2)), in place, for the group's mean squares e.

        Each pass is a majorisation-minimisation step, with the bound from Jensen's inequality.
        """
        energies = groups.energies(codes)
        for _ in range(passes):
            group_codes *= np.sqrt((energies / self.spreads(group_codes) ** 2) @ self.profiles.T)
            np.maximum(group_codes, _LEAST_GROUP_CODE * self.floor, out=group_codes)


def two_layer_codes(
    signals: ArrayLike,
    groups: ArrayLike,
    atoms: ArrayLike,
    profiles: ArrayLike,
    penalty: float,
    coupling: float,
    *,
    floor: float = 1e-6,
    rounds: int = 20,
    threads: int | None = None,
) -> tuple[csr_array, Array]:
    """Codes a for signals and codes b >= 0 for their groups: the HCSR paper's Eq. 3-4.

    `v = b U + floor` models the scale of each coefficient within a group. Solving for a and b in
    turn minimises the sum over the signals of

    `|x - a D|^2 / 2 + penalty |a|_1 + coupling (sum(a^2 / v) + sum(b)) / 2`.

    Args:
        signals: The rows x, of shape (n, d).
        groups: A whole number for each signal, the same within a group.
        atoms: The rows D, of shape (m, d).
        profiles: The nonnegative rows U, of shape (q, m).
        penalty: The weight of sparsity.
        coupling: The weight of the second layer.
        floor: The least scale of a coefficient.
        rounds: How often each layer is solved for.
        threads: The most threads to use; by default, every core. It never changes the result.

    Returns:
        The sparse codes a (n, m), and b, with a row of q for each group in ascending order.

    >>> codes, _ = two_layer_codes([[3.0], [-3.0]], [0, 0], [[1.0]], [[1.0]], 0.5, 1.0)
    >>> codes.toarray().round(3).tolist()
    [[1.5], [-1.5]]
    """
    rows = checked_signals(signals, penalty, coupling, floor, rounds)
    first, second = as_rows(atoms, "atoms"), as_rows(profiles, "profiles")
    safe_scale(first, "atoms")  # refuses NaN and infinity
    if first.shape[1] != rows.shape[1] or second.shape[1] != len(first) or len(second) == 0:
        raise SparsrError(
            f"signals {rows.shape}, atoms {first.shape} and profiles {second.shape} must have "
            "shapes (n, d), (m, d) and (q, m)"
        )
    if not np.all(np.isfinite(second) & (second >= 0)):
        raise SparsrError("profiles must be finite, and at least 0")
    weights = float(penalty), float(coupling), float(floor)
    layers = TwoLayers(first.astype(float), second.astype(float), *weights)
    grouping = Groups.of(groups, len(rows))
    codes, group_codes = layers.start(rows, grouping)
    with using_threads(threads):
        for _ in range(rounds):
            layers.solve_codes(rows, grouping, codes, group_codes)
            layers.update_groups(grouping, codes, group_codes, passes=20)
    return csr_array(codes), group_codes


def checked_signals(
    signals: ArrayLike, penalty: float, coupling: float, floor: float, rounds: int
) -> Array:
    """The signals as float64 rows, once they and the other arguments are known to be usable."""
    for name, amount in (("penalty", penalty), ("coupling", coupling), ("floor", floor)):
        check_amount(amount, name)
    if floor == 0:
        raise SparsrError("floor must be more than 0")
    check_count(rounds, "rounds")
    rows = as_rows(signals, "signals").astype(float)
    if safe_scale(rows) > 1e100:
        raise SparsrError("signals are too long to square")
    return rows


@kernel
def _search(
    gram: Array,
    ridges: Array,
    labels: Array,
    linear: Array,
    penalty: float,
    codes: Array,
    scratch: Workspace,
) -> None:
    for i in range(len(codes)):
        feature_sign(gram, ridges[labels[i]], linear[i], penalty, codes[i], scratch)


@kernel
def _descend(
    gram: Array,
    ridges: Array,
    labels: Array,
    linear: Array,
    penalty: np.float32,
    sweeps: int,
    codes: Array,
    values: Array,
    targets: Array,
    scales: Array,
    fits: Array,
) -> None:
    """Coordinate descent on a tile of signals at once, one a lane. The last four are scratch.

    Zeros pad `gram` to whole tiles of rows.
    """
    scales[:] = 1
    for first in range(0, len(codes), TILE_WIDTH):
        lanes = min(TILE_WIDTH, len(codes) - first)
        for lane in range(lanes):
            i = np.uintp(first + lane)
            for j in range(codes.shape[1]):
                values[j, lane], targets[j, lane] = codes[i, j], linear[i, j]
                scales[j, lane] = gram[j, j] + ridges[np.uintp(labels[i]), j]
        for _ in range(sweeps):
            for block in range(0, len(gram), TILE_ROWS):
                multiply(gram[block:], values, fits, TILE_ROWS)
                _descend_block(gram, block, penalty, values, targets, scales, fits)
        for lane in range(lanes):
            for j in range(codes.shape[1]):
                codes[np.uintp(first + lane), j] = values[j, lane]


@inlined
def _descend_block(
    gram: Array,
    block: int,
    penalty: np.float32,
    values: Array,
    targets: Array,
    scales: Array,
    fits: Array,
) -> None:
    """Update the coordinates from `block` on, in turn. `fits` has their rows of `gram @ values`."""
    for lane in range(0, TILE_WIDTH, LANES):
        for row in range(TILE_ROWS):
            at, diagonal = (block + row) * TILE_WIDTH + lane, (block + row) * (len(gram) + 1)
            old, fit = load(values, at), load(fits, row * TILE_WIDTH + lane)
            free = load(targets, at) - fit + splat_at(gram, diagonal) * old
            new = (free - min(max(free, splat(-penalty)), splat(penalty))) / load(scales, at)
            store(values, at, new)
            for later in range(row + 1, TILE_ROWS):
                change = splat_at(gram, diagonal + later - row) * (new - old)
                store(
                    fits, later * TILE_WIDTH + lane, load(fits, later * TILE_WIDTH + lane) + change
                )
