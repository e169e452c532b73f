import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from sparsr import SparsrError
from sparsr.physics import Axis, Observation, Problem, Profile, Separable, Slices, Stacked, noisy
from sparsr.physics.axis import inverse_taps, sampling

BLURS = ["bicubic", "box", "gaussian:0.8", "gaussian:1.5:6", "fwhm:0.75", "slice:0.8", "band:1"]
ALL = [*BLURS, "band:0.5", "slice:0.1", "kernel:1:5:2:1"]


@st.composite
def separables(draw):
    shape = draw(st.lists(st.integers(1, 19), min_size=1, max_size=3))
    factors = [draw(st.sampled_from([1, 2, 3, 4, 1.5, 5.5])) for _ in shape]
    return Separable.enlarging(
        tuple(shape), factors, [Profile.parse(draw(st.sampled_from(ALL))) for _ in shape]
    )


@st.composite
def operators(draw):
    """A separable operator, alone, followed by another, stacked with others, or both."""
    first = draw(separables())
    count, blur = len(first.axes), draw(st.sampled_from(BLURS))
    then = Separable.shrinking(first.coarse_shape, [2] * count, Profile.per_axis(blur, count))
    other = Separable.shrinking(first.fine_shape, [3] * count, Profile.per_axis(blur, count))
    return draw(st.sampled_from([first, then @ first, Stacked((first, other, then @ first))]))


@st.composite
def posed_slices(draw):
    """A stack at any angle that lies partly outside the volume, and whose slices may each move."""
    rng, shape = (
        np.random.default_rng(draw(st.integers(0, 999))),
        draw(st.tuples(*[st.integers(1, 19)] * 3)),
    )
    turns = Rotation.from_rotvec(rng.normal(0, draw(st.sampled_from([0, 0.1])), (5, 3)))
    spacing = draw(st.sampled_from([(4, 1, 1), (1, 0.5, 0.5), (5.5, 2, 1.3)]))
    poses = np.tile(np.eye(4), (5, 1, 1))
    poses[:, :3, :3] = (turns * Rotation.random(rng=rng)).as_matrix() * spacing
    poses[:, :3, 3] = np.subtract(shape, 1) / 2 - poses[:, :3, :3] @ (2, 4, 5)
    return Slices(poses, (9, 11), shape, Profile.parse(draw(st.sampled_from(ALL))))


def random(shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


@settings(max_examples=60)
@given(operators() | posed_slices())
def test_adjoint_identity(operator):
    x, y = random(operator.fine_shape), random(operator.coarse_shape, 1)
    assert np.sum(operator.forward(x) * y) == pytest.approx(
        np.sum(x * operator.adjoint(y)), rel=1e-4
    )


@given(separables())
def test_constants_survive_both_directions(operator):
    assert np.allclose(operator.forward(np.ones(operator.fine_shape)), 1, atol=1e-5)
    assert np.allclose(operator.interpolate(np.ones(operator.coarse_shape)), 1, atol=1e-5)


@given(operators(), st.sampled_from([0.01, 1.0]))
def test_damped_data_consistency_is_the_minimiser(operator, damping):
    x, y = random(operator.fine_shape), random(operator.coarse_shape, 1)
    z = operator.make_consistent(x, y, damping)
    gradient = operator.adjoint(operator.forward(z) - y) + damping * (z - x)
    assert np.abs(gradient).max() < 5e-4


@pytest.mark.parametrize("blur", BLURS)
@pytest.mark.parametrize("shape, factors", [((300, 7), (3, 3)), ((9, 8, 7), (1, 1, 5.5))])
def test_data_consistency_gives_the_input_back(blur, shape, factors):
    operator = Separable.enlarging(shape, factors, Profile.per_axis(blur, len(shape)))
    y = random(shape)
    z = operator.make_consistent(random(operator.fine_shape, 1), y)
    assert np.allclose(operator.forward(z), y, atol=1e-4)


@pytest.mark.parametrize("blur", ["bicubic", "box", "blend:0.4", "fwhm:1"])
def test_a_short_filter_solves_long_axes_as_dense_matrices_do(blur):
    operator = Separable.enlarging((300, 260), (2, 3), Profile.per_axis(blur, 2))
    assert all(inverse_taps(axis) is not None for axis in operator.axes)
    down, along = (sampling(axis).dense() for axis in operator.axes)
    wanted = random(operator.coarse_shape)
    given = down @ down.T @ wanted @ along @ along.T
    assert np.allclose(operator.solve(given), wanted, atol=1e-4)


@pytest.mark.parametrize("factor, blur", [(2, "fwhm:2"), (2.5, "box"), (3, "gaussian:1.5:6")])
def test_a_wide_or_lopsided_profile_has_no_short_inverse(factor, blur):
    assert inverse_taps(Axis.centred(300, round(300 * factor), factor, Profile.parse(blur))) is None


def test_bicubic_matches_pillow_away_from_the_border():
    x = random((60, 45))
    operator = Separable.shrinking(x.shape, (3, 3), [Profile()] * 2)
    y = operator.forward(x)
    shrunk = np.asarray(Image.fromarray(x).resize((15, 20), Image.BICUBIC))
    enlarged = np.asarray(Image.fromarray(y).resize((45, 60), Image.BICUBIC))
    assert np.allclose(y[2:-2, 2:-2], shrunk[2:-2, 2:-2], atol=1e-5)
    assert np.allclose(operator.interpolate(y)[6:-6, 6:-6], enlarged[6:-6, 6:-6], atol=1e-5)


def test_even_taps_at_an_odd_factor_start_early():
    operator = Separable.enlarging((10,), (3,), [Profile.parse("gaussian:1.5:6")])
    row = operator.adjoint(np.eye(10)[4])
    assert np.flatnonzero(row).tolist() == list(range(10, 16))
    assert np.allclose(row[10:13], [0.0692, 0.1683, 0.2625], atol=1e-4)
    ramp = np.arange(30.0)
    assert np.allclose(operator.interpolate(operator.forward(ramp))[9:-9], ramp[9:-9], atol=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "sinc",
        "box:2",
        "fwhm",
        "fwhm:0",
        "fwhm:nan",
        "gaussian:1:2.5",
        "band:2",
        "kernel",
        "kernel:1:nan",
    ],
)
def test_malformed_blur_is_refused(text):
    with pytest.raises(SparsrError, match="blur"):
        Profile.parse(text)


def test_operators_of_other_shapes_do_not_compose():
    operator = Separable.enlarging((4,), (2,), [Profile()])
    with pytest.raises(ValueError, match="cannot take"):
        operator @ operator


def test_three_stacks_together_give_each_of_them_back():
    truth = random((12, 12, 12))
    planes = [Separable.shrinking(truth.shape, 1 + 2 * f, [Profile("box")] * 3) for f in np.eye(3)]
    stacked = Stacked(tuple(planes))
    found = Observation(stacked.forward(truth), stacked).make_consistent(np.zeros_like(truth))
    assert all(
        np.allclose(plane.forward(found), plane.forward(truth), atol=1e-3) for plane in planes
    )


def test_a_method_for_one_image_refuses_several():
    one = Problem.of(random((4,)), Separable.enlarging((4,), (2,), [Profile()]))
    with pytest.raises(SparsrError, match="one image"):
        _ = Problem(one.observations * 2, one.grid).single


@pytest.mark.parametrize("share", [1, 0.5])
def test_a_band_is_a_cut_in_the_spectrum(share):
    x = random((48,))
    spectrum = fft.dct(x, norm="forward")[: int(12 * share)]
    operator = Separable.shrinking(x.shape, (4,), [Profile("band", share)])
    assert np.allclose(operator.forward(x), fft.idct(spectrum, n=12, norm="forward"), atol=1e-5)


def test_a_slice_is_as_thick_as_stated_at_half_its_height():
    row = Separable.enlarging((5,), (101,), [Profile("slice", 0.8)]).adjoint(np.eye(5)[2])
    assert np.sum(row > row.max() / 2) == 81


def test_a_measured_kernel_is_the_image_of_a_point():
    kernel = np.array([1.0, 2, 6, 3, 0]) / 12
    operator = Separable.shrinking((45,), (3,), [Profile("kernel", 1, values=tuple(kernel))])
    x = random((45,))
    assert np.allclose(operator.forward(x), ndimage.convolve1d(x, kernel)[1::3], atol=1e-6)


def test_uneven_slices_see_a_ramp_where_each_lies():
    places = np.array([-0.2, 0.4, 1.0, 1.6, 2.8, 4.0, 5.2, 6.4])
    uneven = tuple(zip(places, np.gradient(places), strict=True))
    operator = Separable((Axis(8, 80, 10, Profile("slice", 1), uneven=uneven),))
    ramp = np.arange(80.0)
    assert np.allclose(operator.forward(ramp)[1:], (10 * places + 4.5)[1:], atol=0.02)
    y = random((8,))
    assert np.allclose(operator.forward(operator.make_consistent(ramp, y)), y, atol=1e-3)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (10, 80, -5), (30, 35, 20)])
def test_slices_weaken_a_wave_as_their_profile_does(degrees):
    pose, wave = np.eye(4), np.array([0.5, -0.3, 0.4])
    pose[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix() * (4, 1, 1)
    pose[:3, 3] = 19.3 - pose[:3, :3] @ (1, 4, 4)
    operator = Slices(np.array([pose] * 3), (9, 9), (40, 40, 40), Profile("box"))
    seen = operator.forward(np.cos(np.indices((40, 40, 40)).T @ wave[::-1]))
    places = np.moveaxis(np.indices(seen.shape), 0, -1) @ pose[:3, :3].T + pose[:3, 3]
    contrast = np.sinc(pose[:3, 0] @ wave / (2 * np.pi))
    assert np.allclose(seen, contrast * np.cos(places @ wave), atol=0.01)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 50, 30), (0, 90, 0), (180, 0, 0)])
@pytest.mark.parametrize("shift", [0, 9, 1e6])
def test_a_stray_slice_sees_a_constant_only_within_the_volume(degrees, shift):
    poses = np.array([np.diag([3.0, 1, 1, 1])] * 3)
    poses[:, :3, 3] = 4.2
    poses[1, :3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix() * (3, 1, 1)
    poses[1, :3, 3] += shift
    operator = Slices(poses, (30, 9), (16, 18, 20), Profile("box"))
    assert np.allclose(operator.forward(np.ones((16, 18, 20))), operator.inside(), atol=0.01)


def test_slices_refuse_a_volume_of_another_shape():
    operator = Slices(np.eye(4)[None], (4, 4), (9, 4, 4), Profile("box"))
    with pytest.raises(ValueError, match="shape"):
        operator.forward(np.ones((2, 4, 4)))


def test_rician_noise_has_rayleighs_mean_in_air():
    air = noisy(np.zeros(10**5, "f4"), 2, np.random.default_rng(0), rician=True)
    assert air.mean() == pytest.approx(2 * np.sqrt(np.pi / 2), rel=0.01)
