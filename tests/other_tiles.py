"""`pytest -p other_tiles` gives kernels the tiles that this processor would not choose.

Those are AVX-512's on a processor without it, and the narrow ones otherwise. They compute the same
anywhere, only more slowly.
"""

import os
import sys
from tempfile import TemporaryDirectory

import numba

from sparsr._core import simd

assert "sparsr._core.products" not in sys.modules, "the tiles have been chosen already"
simd.VECTOR_REGISTERS = {8: 32, 32: 8}[simd.VECTOR_REGISTERS]
_cache = TemporaryDirectory()  # the usual one is keyed by the processor, and not by the tiles
os.environ["NUMBA_CACHE_DIR"] = _cache.name
numba.config.reload_config()
