"""Stacks that reach past the first, or are joined to it only through others."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL, distance, grid, points, pose
from head_stacks import alone, ball, error, scan, stack

import sparsr
from sparsr.api import fuse_stacks

MOTIONS = np.eye(4), pose((1, -1, 2), (1, -2, 0)), pose((2, 1, -1), (-1, 1, 1))


@cache
def stations():
    """From the bottom, the top and the middle. The first two do not meet."""
    found = []
    for z, gain, motion in zip((-16, 16, 0), (1, 3, 0.5), MOTIONS, strict=True):
        own = scan(*grid(AXIAL, 4, (64, 72, 28), centre=(0, 0, z)), motion, noise=15)
        found.append(replace(own, pixels=gain * own.pixels))
    return found


def test_stations_are_chained_in_any_order_with_no_seam():
    result = fuse_stacks(stations(), extent="all")
    _, top, middle = result.record["stacks"]
    assert (top["registered_to"], middle["registered_to"]) == (3, 1)
    assert distance(np.array(top["pose"]), MOTIONS[1]) < 1
    assert top["gain"] == pytest.approx(1 / 3, rel=0.05)
    assert 0.8 < result.record["coverage"] < 1
    offsets = np.linalg.solve(alone().affine, result.image.affine)
    assert np.allclose(offsets, offsets.round(), atol=1e-3)
    z, own = points(result.image)[..., 2], points(alone())[..., 2]
    for at in range(-20, 21, 4):
        assert error(result.image, abs(z - at) < 2) < 1.5 * error(alone(), abs(own - at) < 2)


def test_a_reference_that_is_wider_takes_in_the_stations_too():
    assert error(sparsr.fuse(stations(), like=alone())) < 1.3 * error(alone())


def test_what_the_first_field_of_view_leaves_out_is_said():
    beyond = scan(*grid(CORONAL, 4, (64, 72, 60), centre=(0, 0, 16)), noise=15)
    record = fuse_stacks([*stations(), beyond], quality="fast", spacing=2).record
    assert "extent all" in record["stacks"][1]["left_out"]
    assert any(note.startswith("stack 4: most of it lies outside") for note in record["notes"])


def test_past_the_first_stack_the_second_wins_a_disagreement():
    third, centre = stack(SAGITTAL), (0, 0, 13)
    spotted = replace(third, pixels=third.pixels + 400 * ball(third, centre, 7))
    plain, odd = (
        sparsr.fuse([stations()[0], stack(CORONAL), own], like=alone(), quality="fast")
        for own in (third, spotted)
    )
    assert abs((odd.pixels - plain.pixels)[ball(plain, centre, 4)].mean()) < 30


def test_a_bright_last_slice_leaves_no_seam():
    first = stations()[0]
    rim = ball(first, (0, 0, -4), 14) * (points(first)[..., 2] > -6)
    plain, odd = (
        sparsr.fuse([own, stack(CORONAL)], like=alone(), quality="fast")
        for own in (first, replace(first, pixels=first.pixels + 250 * rim))
    )
    at_the_rim = ball(plain, (0, 0, -4), 8) & (abs(points(plain)[..., 2] + 4) < 2)
    assert (odd.pixels - plain.pixels)[at_the_rim].mean() < 100
