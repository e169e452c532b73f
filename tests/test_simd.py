"""Vectors, and the tiles that kernels choose for the processor."""

import platform
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from sparsr._core.products import TILE_COLUMNS, multiply
from sparsr._core.simd import vector_registers

X86, ARM = "x86_64-unknown-linux-gnu", "arm64-apple-darwin"


@pytest.mark.parametrize(
    ("triple", "processor", "features", "expected"),
    [
        (X86, "znver3", "+avx2,-avx512f,-avx512fp16", 8),
        (X86, "haswell", "+avx2,+avx512f,-avx512fp16", 32),
        (X86, "skylake-avx512", "-avx512f", 8),
        (ARM, "apple-m1", "", 8),
    ],
)
def test_stated_features_settle_the_registers(triple, processor, features, expected):
    assert vector_registers(triple, processor, features) == expected


if platform.machine() in {"x86_64", "AMD64"}:  # LLVM is built for the machine's own family

    @pytest.mark.parametrize(("processor", "expected"), [("haswell", 8), ("skylake-avx512", 32)])
    def test_a_name_alone_settles_the_registers(processor, expected):
        assert vector_registers(X86, processor, "") == expected


def test_the_tiled_product_is_numpys():
    rng = np.random.default_rng(0)
    left, right = rng.random((12, 9), np.float32), rng.random((7, 3 * TILE_COLUMNS), np.float32)
    out = np.zeros((12, 4 * TILE_COLUMNS), np.float32)
    numba.njit(lambda *arrays: multiply(*arrays, 8))(left, right, out)
    expected = np.zeros_like(out)
    expected[:8, : right.shape[1]] = left[:8, :7] @ right
    assert np.allclose(out, expected, atol=1e-5)


def test_kernels_hold_with_the_tiles_of_other_processors():
    tests = Path(__file__).parent
    chosen = "tiled_product or spreading or projecting or code_is"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "other_tiles", "-k", chosen]
    files = [__file__, tests / "cascade" / "test_parts.py"]
    done = subprocess.run([*command, *files], cwd=tests.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "4 passed" in done.stdout
