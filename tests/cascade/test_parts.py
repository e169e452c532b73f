import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import acquisition_of
from scipy.linalg import hadamard

from sparsr._core.threads import spans
from sparsr.methods.cascade.collaboration import nonlocal_detail
from sparsr.methods.cascade.layout import plan_layout
from sparsr.methods.cascade.parameters import CascadeParameters
from sparsr.methods.cascade.projection import Projection
from sparsr.methods.cascade.spreading import QUAD, Spreading
from sparsr.methods.cascade.stage import Description, Stage
from sparsr.methods.cascade.tree import Tree, learn_tree
from sparsr.methods.cascade.windows import BLOCK, OrientedPatches, blending, symmetries

FACTORS = [(2, 2), (3, 3), (4, 1), (3, 2), (7, 7), (4, 1, 1), (2, 2, 2)]


@st.composite
def outputs(draw):
    """A stage's layout, and its output patches over zeros of some small shape."""
    factors = draw(st.sampled_from(FACTORS))
    blur = draw(st.sampled_from(["bicubic", "gaussian:1.5:6"]))
    layout = plan_layout(
        acquisition_of(factors, blur), CascadeParameters(), draw(st.integers(0, 2))
    )
    shape = [s * draw(st.integers(1, 5)) for s in factors]
    return layout, layout.outputs(np.zeros(shape, np.float32))


def spread(patches, codes, basis, orientations):
    spreading = Spreading.of(basis, patches.offsets)
    spreading.add(codes.astype("f4"), orientations, patches.starts, patches.flat)


def in_blocks(rows):
    """Rows (places, axes) as float32 blocks, with zeros in the places that are left."""
    rows = np.pad(rows, [(0, -len(rows) % BLOCK), (0, 0)])
    return rows.reshape(-1, BLOCK, rows.shape[1]).mT.astype("f4", "C")


@given(outputs())
def test_blended_patches_sum_to_one_up_to_the_border(drawn):
    layout, patches = drawn
    count = len(patches.starts)
    blend = blending(layout.output, layout.cell, 0.3).reshape(1, -1)
    spread(patches, np.ones((count, 1)), blend, np.zeros(count, np.int32))
    assert np.allclose(patches.unpadded(), 1, atol=1e-5)


@given(outputs())
def test_spreading_is_the_adjoint_of_gathering(drawn):
    patches, rng = drawn[1], np.random.default_rng(0)
    count, (choices, size) = len(patches.starts), patches.offsets.shape
    orientations = rng.integers(choices, size=count, dtype=np.int32)
    basis, codes = rng.random((size, 5)), rng.random((count, 5))
    image, rows = rng.random(patches.flat.shape, np.float32), np.empty((count, size), np.float32)
    spread(patches, codes, basis.T, orientations)
    left = np.sum(patches.flat * image, dtype=float)
    patches.flat[...] = image
    patches.gather(slice(None), orientations, rows, 0)
    assert left == pytest.approx(np.sum(rows @ basis * codes), rel=1e-4)


@given(outputs(), st.integers(1, 40))
def test_pieces_spread_on_their_own_slabs_add_up_to_the_whole(drawn, size):
    (layout, whole), rng = drawn, np.random.default_rng(0)
    count, (choices, samples) = len(whole.starts), whole.offsets.shape
    orientations = rng.integers(choices, size=count, dtype=np.int32)
    atoms, codes = rng.random((2, samples)), rng.random((count, 2), np.float32)
    spread(whole, codes, atoms, orientations)
    found = np.zeros(whole.unpadded().shape, np.float32)
    canvas = layout.canvas(found.shape)
    spreading = Spreading.of(atoms, canvas.offsets)
    for piece in spans(count, size):
        slabs = canvas.slabs_under(piece)
        flat = np.zeros(len(slabs) * canvas.slab_size + QUAD, np.float32)
        starts = canvas.starts[piece] - slabs.start * canvas.slab_size
        spreading.add(codes[piece], orientations[piece], starts, flat)
        canvas.add_slabs(found, slabs, flat)
    assert np.allclose(found, whole.unpadded(), rtol=1e-5)


def test_a_code_is_the_features_times_the_map_of_their_leaf():
    rng = np.random.default_rng(0)
    features, leaves = rng.normal(size=(150, 6)), rng.integers(9, size=70, dtype=np.int32)
    places = np.sort(rng.permutation(150)[:70])
    maps, scales = rng.integers(-127, 128, (9, 6, 32), np.int8), rng.random(9, np.float32)
    cells = Description(None, leaves, features.astype("f4"), places, None)
    expected = np.einsum("i,if,ifr->ir", scales[leaves], features[places], maps[leaves])
    assert np.allclose(Stage(None, maps, scales, None).codes(cells), expected, atol=1e-3)


@given(outputs(), st.booleans())
def test_projecting_by_parts_is_the_product_with_the_oriented_patch(drawn, is_symmetric):
    (layout, natural), rng = drawn, np.random.default_rng(0)
    image = rng.random(natural.unpadded().shape, np.float32)
    natural = layout.outputs(image)
    by_phase = OrientedPatches(image, layout.output, layout.cell, natural.cells, by_phase=True)
    count, (choices, size) = len(natural.starts), natural.offsets.shape
    basis = rng.normal(size=(size, 6))
    if is_symmetric:
        basis += basis[::-1]
    which, orientations = (
        slice(count // 3, count),
        rng.integers(choices, size=count, dtype=np.int32),
    )
    orientations = orientations[which]
    rows = np.empty((len(orientations), size), "f4")
    natural.gather(which, orientations, rows, 0)
    projection = Projection.of(basis[:, 2:], basis[:, :2], layout.output, layout.factors)
    runs, places = natural.cells.runs(which)
    responses = projection.respond(by_phase, runs)
    found = np.empty((len(responses) * BLOCK, 7), "f4")
    projection.oriented.write(responses, places, orientations, found, 1)
    assert np.allclose(found[places, 1:5], rows @ basis[:, 2:], atol=2e-3)
    upright = projection.upright.in_blocks(responses)[places // BLOCK, :, places % BLOCK]
    assert np.allclose(upright, natural.read(which) @ basis[:, :2], atol=2e-3)


@pytest.mark.parametrize("factors, order", [((3, 3), 8), ((4, 1), 4), ((4, 1, 1), 16)])
def test_symmetries_form_a_group(factors, order):
    orientations = symmetries((3,) * len(factors), factors)
    members = {tuple(orientation) for orientation in orientations}
    assert len(members) == order
    assert all(tuple(a[b]) in members for a in orientations for b in orientations)


@pytest.mark.parametrize(
    "shape, cell, reach",
    [
        ((18, 21), (3, 3), (4, 5)),
        ((2, 1), (2, 1), (3, 1)),
        ((301, 283), (2, 2), (1, 2)),  # several sets of boxes
        ((8, 5, 7), (4, 2, 2), (2, 1, 1)),
        ((41, 37, 70), (3, 1, 2), (1, 1, 1)),
    ],
)
def test_matches_follow_their_definition(shape, cell, reach):
    image = np.random.default_rng(0).random(shape, np.float32)
    margin = 16
    canvas = np.pad(image.astype(float), margin, "symmetric")
    window = np.ones(())
    for side in cell:
        window = np.multiply.outer(window, np.repeat([1, 2, 1], side))
    shifts = [
        np.array(shift)
        for shift in itertools.product(*(range(-r, r + 1) for r in reach))
        if 0 < np.linalg.norm(np.divide(shift, np.add(reach, 0.5))) <= 1
    ]

    def around(corner):
        return canvas[tuple(slice(c - s, c + 2 * s) for c, s in zip(corner, cell, strict=True))]

    found = nonlocal_detail(image, cell, reach)
    anywhere = map(tuple, np.random.default_rng(1).integers(shape, size=(20, len(shape))))
    for point in [(0,) * len(shape), tuple(n - 1 for n in shape), *anywhere]:
        corner = np.array(point) // cell * cell + margin
        gaps = [
            np.average((around(corner) - around(corner + o)) ** 2, weights=window) for o in shifts
        ]
        samples = [canvas[tuple(np.add(point, margin) + o)] for o in shifts]
        expected = np.average(samples, weights=np.power(np.add(gaps, 1e-6), -4)) - image[point]
        assert found[point] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("factors", [(2, 2), (3, 2), (4, 1, 1)])
@pytest.mark.parametrize("has_parity", [True, False])
def test_tree_picks_the_nearest_atom_in_each_layer(factors, has_parity):
    rng, depth = np.random.default_rng(0), 2 ** len(factors)
    axes = hadamard(depth) / depth**0.5 if has_parity else np.eye(depth)
    key_symmetries = (axes.T @ axes[symmetries((2,) * len(factors), factors)]).astype("f4")
    parents, children, keys = (
        rng.uniform(-1, 1, (*shape, depth)).astype("f4") / depth**0.5
        for shape in [(19,), (19, 21), (200,)]
    )

    def distances(key, atoms):
        return np.minimum(*(np.sum((key + sign * atoms) ** 2, axis=-1) for sign in (1, -1)))

    places = np.arange(len(keys))
    orientations, leaves = Tree(parents, children, key_symmetries).classify(in_blocks(keys), places)
    for key, orientation, (parent, child) in zip(
        keys, orientations, np.c_[np.divmod(leaves, 21)], strict=True
    ):
        upper = np.array([distances(key @ symmetry, parents) for symmetry in key_symmetries])
        lower = distances(key @ key_symmetries[orientation], children[parent])
        assert upper[orientation, parent] <= upper.min() + 1e-3
        assert lower[child] <= lower.min() + 1e-3


def test_learning_finds_a_planted_atom_under_symmetries_and_signs():
    rng = np.random.default_rng(0)
    key_symmetries = np.array([np.eye(4), np.eye(4)[::-1]], np.float32)
    atom = np.array([0.7, 0.3, -0.1, 0.0])
    keys = (atom @ key_symmetries)[rng.integers(2, size=500)] * rng.choice([-1, 1], (500, 1))
    tree = learn_tree(
        (keys + rng.normal(0, 0.02, keys.shape)).astype("f4"), key_symmetries, 1, 1, rng
    )
    forms = np.concatenate([atom @ key_symmetries, -atom @ key_symmetries])
    assert np.abs(forms - tree.children[0, 0]).max(axis=1).min() < 0.01
