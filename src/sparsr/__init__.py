"""Super-resolution of MRI scans and photographs with sparse dictionaries."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that `sparsr --help` needs no NumPy or Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
