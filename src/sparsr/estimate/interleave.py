"""Differences of brightness and position between the packets of an interleaved 2-D sequence.

Slice k belongs to packet p = k mod P, and shows the anatomy f as

    y_k(x + shift_p + angle_p R (x - centre)) = gain_p f_k(x),    R a quarter turn.

Each slice is registered to the mean of its two neighbours. Anatomy makes those fits scatter,
while interleaving makes them repeat with the period P.
"""

import math
from dataclasses import dataclass

import numpy as np

from sparsr._core.types import Array
from sparsr.estimate.neighbours import Level, against_neighbours, pyramid, register, repeats
lazy from sparsr.estimate.shear import shear  # compiled, so slow to import

_PACKETS = (2, 3, 4)
_FEWEST_SLICES, _MOST_SLICES = 8, 48
_SMALLEST_SIDE = 16
# Log-likelihood ratios, by the number of packets. Simulated scans without interleaving reach 6 to
# 8. Vertebrae and ribs can repeat every three or four slices, so those need more.
_CONVINCING = {2: 9.0, 3: 16.0, 4: 18.0}
# The least differences that cost more than undoing them, and the most that interleaving explains.
_LEAST_GAIN, _LEAST_PIXELS = 0.01, 0.25
_MOST = np.array([math.log(1.4), 8.0, 8.0, math.radians(8)])
_LOBES = 4  # of the Lanczos kernel


@dataclass(frozen=True)
class Interleave:
    """How each packet differs from the packets' mean. Packet 0 holds the first slice fitted."""

    gains: tuple[float, ...]
    shifts: tuple[tuple[float, float], ...]  # along the rows' and columns' axes, in spacing's unit
    angles: tuple[float, ...]  # radians
    centre: tuple[float, float]  # of the rotation, in pixels
    pixel_spacing: tuple[float, float]
    reach: float  # from the centre, beyond which a rotation displaces no further

    @property
    def halo(self) -> int:
        """The pixels of context in plane that make a block agree with the whole."""
        farthest = np.abs(self.shifts).max() + np.abs(self.angles).max() * self.reach
        return math.ceil(farthest / min(self.pixel_spacing)) + _LOBES if farthest else 0

    def undo(self, slices: Array, corner: tuple[int, int, int] = (0, 0, 0)) -> Array:
        """Bring a block (slices, rows, columns) to the packets' mean position and brightness.

        `corner` is the index of its first sample in the array that was fitted. NaN and exact
        zeros stay where they are, and lend nothing to their neighbours.
        """
        result = np.empty(slices.shape, np.float32)
        count = len(self.gains)
        for packet, gain in enumerate(self.gains):
            own = slice((packet - corner[0]) % count, None, count)
            values = slices[own]
            if self.halo:
                down, across = self._displacements(packet, corner[1:], slices.shape[1:])
                values = shear(values, down, across, _LOBES)
            result[own] = values / np.float32(gain)
        return result

    def describe(self, unit: str = "mm") -> str:
        """One sentence. Slices are counted from 1, so the first slice fitted is odd."""
        two = len(self.gains) == 2
        shifts = np.array(self.shifts)
        found = []
        if percent := 100 * (max(self.gains) / min(self.gains) - 1):
            darker = two and self.gains[0] < self.gains[1]
            percent = 100 * percent / (100 + percent) if darker else percent
            found.append(f"{percent:.0f}% {'darker' if darker else 'brighter'}")
        if distance := np.linalg.norm(shifts - shifts[:, None], axis=2).max():
            found.append(f"{distance:#.2g} {unit} apart")
        if angle := np.ptp(self.angles):
            found.append(f"turned by {math.degrees(angle):.1f} degrees")
        if not found:
            return "the interleaved slices did not differ"
        if not two:
            subject = f"the {len(self.gains)} packets of slices were up to"
        else:
            subject = "odd slices were" if percent else "odd and even slices were"
        if percent:
            found[0] += " than even ones" if two else " than one another"
        listed = ", and ".join(filter(None, [", ".join(found[:-1]), found[-1]]))
        ending = ("this was", "both were", "all were")[len(found) - 1]
        return f"{subject} {listed}; {ending} undone"

    def _displacements(
        self, packet: int, corner: tuple[int, ...], shape: tuple[int, ...]
    ) -> tuple[Array, Array]:
        """In pixels: down, for each column, and across, for each row."""
        rows, columns = (
            np.clip((np.arange(n) + first - middle) * step, -self.reach, self.reach)
            for n, first, middle, step in zip(
                shape, corner, self.centre, self.pixel_spacing, strict=True
            )
        )
        (down, across), angle = self.shifts[packet], self.angles[packet]
        height, width = self.pixel_spacing
        return (down - angle * columns) / height, (across + angle * rows) / width


def find_interleave(slices: Array, pixel_spacing: tuple[float, float]) -> Interleave | None:
    """How the packets of (slices, rows, columns) differ, or None if not surely and noticeably."""
    if len(slices) < _FEWEST_SLICES or min(slices.shape[1:]) < _SMALLEST_SIDE:
        return None
    period = math.lcm(*_PACKETS)  # skipping whole periods keeps the packets' numbers
    first = max(len(slices) - _MOST_SLICES, 0) // 2 // period * period
    levels = pyramid(slices[first : first + _MOST_SLICES], np.array(pixel_spacing, float))
    if not levels:
        return None
    coarse, fine = levels
    poses = _fit(coarse, fine, _LEAST_PIXELS * min(pixel_spacing))
    if not poses.any() or (np.ptp(poses, axis=0) > _MOST).any() or repeats(fine, poses):
        return None
    row, column = (fine.centre / pixel_spacing).tolist()
    return Interleave(
        gains=tuple((np.exp(poses[:, 0]) / np.exp(poses[:, 0]).mean()).tolist()),
        shifts=tuple(map(tuple, poses[:, 1:3].tolist())),
        angles=tuple(poses[:, 3].tolist()),
        centre=(row, column),
        pixel_spacing=pixel_spacing,
        # The whole scan may be three times as wide as its fitted middle.
        reach=1.5 * float(np.multiply(slices.shape[1:], pixel_spacing).max()),
    )


def _fit(coarse: Level, fine: Level, least_shift: float) -> Array:
    """The packets' poses, with zeros for each component that is doubtful or too small to matter."""
    fits, weights = register(coarse, np.zeros((1, 4)))
    # Half the evidence will do to go on, since one linear step falls short of a large shift.
    if all(_periodic(fits, weights, p)[1].max() < _CONVINCING[p] / 2 for p in _PACKETS):
        return np.zeros((1, 4))
    for level in (coarse, fine, fine):
        poses = _periodic(fits, weights, _count_packets(fits, weights))[0]
        fits, weights = register(level, poses)
    poses, evidence = _periodic(fits, weights, _count_packets(fits, weights))
    radius = np.sqrt(np.square(fine.points).sum(axis=1).mean())
    matters = np.ptp(poses, axis=0) > [_LEAST_GAIN, least_shift, least_shift, least_shift / radius]
    return poses * (matters & (evidence > _CONVINCING[len(poses)]))


def _count_packets(fits: Array, weights: Array) -> int:
    """Two packets also repeat every four slices, so four must explain what two leave."""
    two, three, four = (_periodic(fits, weights, count)[1] for count in _PACKETS)
    if (four - two).max() > _CONVINCING[3]:
        return 4
    return 3 if three.max() > max(two.max(), _CONVINCING[3] / 2) else 2


def _periodic(fits: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The poses (count, 4) of that many packets, and the evidence (4,) for each component.

    The evidence is the log-likelihood ratio n/2 log(scatter without / scatter with the poses).
    """
    members = np.eye(count)[np.arange(1, len(fits) + 1) % count]
    weights = weights + 1e-30
    centred = fits - np.average(fits, axis=0, weights=weights)
    means = members.T @ (weights * centred) / (members.T @ weights)
    without, left = ((weights * x**2).sum(axis=0) for x in (centred, centred - members @ means))
    effective = weights.sum(axis=0) ** 2 / np.square(weights).sum(axis=0)
    evidence = np.maximum(effective - count, 0) / 2 * np.log((without + 1e-30) / (left + 1e-30))
    return np.linalg.pinv(against_neighbours(np.eye(count)), 1e-6) @ means, evidence
