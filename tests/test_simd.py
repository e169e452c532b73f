"""Vectors, and the tiles that kernels choose for the processor."""

import platform

import pytest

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
