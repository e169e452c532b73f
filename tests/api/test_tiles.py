import math
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparsr
from sparsr import Image
from sparsr.geometry.tiling import Tiling, with_halo


@given(
    st.lists(st.tuples(st.integers(1, 90), st.integers(0, 9)), min_size=2, max_size=3), st.data()
)
def test_cores_partition_the_grid_and_blocks_keep_their_bound(axes, data):
    shape, halo = zip(*axes, strict=True)
    most = data.draw(st.integers(40 ** len(shape) // 2, 60 ** len(shape)))
    tiling, visits = Tiling.within(shape, halo, most), np.zeros(shape, int)
    for core in tiling:
        visits[core] += 1
        block = tuple(
            with_halo(c, h, 1, slice(0, n)) for c, h, n in zip(core, halo, shape, strict=True)
        )
        assert visits[block].size <= tiling.block_size <= max(most, 36 ** len(shape))
    assert (visits == 1).all()


def test_blocks_start_on_the_alignment():
    assert with_halo(slice(21, 30), 4, 5, slice(0, 32)) == slice(15, 32)
    assert with_halo(slice(21, 30), 9, 5, slice(13, 99)) == slice(15, 39)


def test_work_grows_with_the_input_and_no_faster():
    sides = [(3000, 3000), (3000, 30_000), (30_000, 30_000)]
    assert all(Tiling.within(s, (16, 16), 2**20).work < 1.1 * math.prod(s) for s in sides)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((90, 100), {"scale": 3}),
        ((90, 100), {"scale": (2.3, 1.7), "blur": "box"}),
        ((90, 100), {"scale": 2, "blur": "gaussian:0.9:5"}),
        ((90, 100), {"scale": 3, "labels": True}),
        ((90, 100, 4), {"scale": 2, "channel_axis": -1}),
        ((90, 100, 3), {"scale": 2, "channel_axis": -1, "noise": 0.05}),
        ((70, 40, 12), {"scale": (0.6, 0.6, 5.5)}),
        ((40, 40, 12), {"scale": (1, 1, 4), "model": "self"}),
        ((40, 40, 12), {"scale": 2}),
    ],
)
def test_tiles_and_chunks_match_the_whole(double, texture, shape, options):
    coarse, steps = np.maximum(texture(*shape) - 0.35, 0), []
    coarse[30, 31] = np.nan
    whole = sparsr.upscale(coarse, **options)
    limit = coarse.nbytes + 3 * whole.nbytes
    tiled = [
        sparsr.upscale(
            coarse, max_memory=limit, threads=n, progress=lambda *s: steps.append(s), **options
        )
        for n in (1, 2)
    ]
    assert steps[-1][1] == steps[-1][2] > 1
    assert np.array_equal(*tiled, equal_nan=True)
    lazy = sparsr.upscale(da.from_array(coarse, chunks=(56, 33, 33)[: coarse.ndim]), **options)
    assert lazy.npartitions > 1
    for result in (tiled[0], lazy.compute(scheduler="synchronous")):
        assert np.array_equal(np.isnan(result), np.isnan(whole))
        assert np.sqrt(np.nanmean((result - whole) ** 2)) < 1e-3  # 60 dB
        assert np.nanmax(np.abs(result - whole)) < 0.02


def test_the_memory_limit_holds(double, texture):
    coarse = texture(600, 600)
    sparsr.upscale(coarse[:50, :50], 3)
    tracemalloc.start()
    sparsr.upscale(coarse, 3, max_memory="25MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6


def test_a_dask_array_stays_lazy_and_is_planned_once(double, texture):
    def refuse(*arguments, **keywords):
        raise AssertionError("something was computed")

    frames = np.stack([texture(200, 70, seed=seed) for seed in range(3)])
    with dask.config.set(scheduler=refuse):
        lazy = sparsr.upscale(Image(da.from_array(frames, (1, 40, 70)), "TYX"), 2, model="self")
    result = lazy.pixels.compute(scheduler="threads", num_workers=2)
    assert len(double.trained) == 1
    expected = sparsr.upscale(Image(frames, "TYX"), 2, model="self")
    assert np.allclose(result, expected.pixels, atol=1e-3)
    assert np.array_equal(lazy.affine, expected.affine)


def test_a_corner_of_a_huge_array_reads_only_its_own_chunks_and_the_sample(double):
    read = []

    def chunk(block_id):
        read.append(block_id)
        return np.full((1000, 1000), 1 + block_id[0], "f4")

    huge = da.map_blocks(chunk, chunks=((1000,) * 30,) * 2, meta=np.empty((0, 0), "f4"))
    corner = sparsr.upscale(huge, 2, noise=0)[:50, :50].compute(scheduler="synchronous")
    assert np.allclose(corner, 1)
    assert len(read) <= 20


@pytest.mark.parametrize(("scale", "blur"), [(2.5, "box"), (3, "gaussian:1.5:6")])
def test_no_long_axis_is_diagonalised_densely(double, texture, monkeypatch, scale, blur):
    sides, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: sides.append(len(matrix)) or eigh(matrix))
    sparsr.upscale(texture(4, 1100), scale, blur=blur, noise=0)
    assert 0 < max(sides) < 600
