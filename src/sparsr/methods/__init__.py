"""The restoration methods, by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparsr._core.errors import SparsrError

if TYPE_CHECKING:
    from sparsr.methods.base import Method

DEFAULT_METHOD = "cascade"

# A method is the constant of its name, in capitals, in the module given here.
_MODULES = {
    "cascade": "cascade",
    "hcsr": "iterative",
    "romp": "coupled",
    "bicubic": "interpolation",
    "adaptive": "interpolation",
    "scsr": "coupled",
    "scdl": "coupled",
    "csr": "iterative",
    "zeyde": "coupled",
    "srkf": "coupled",
    "two-layer": "iterative",
}
METHOD_NAMES = tuple(_MODULES)


def find_method(name: str) -> Method[Any]:
    if name not in _MODULES:
        raise SparsrError(f"unknown method {name!r}; choose from {', '.join(METHOD_NAMES)}")
    module = import_module(f"{__name__}.{_MODULES[name]}")
    return getattr(module, name.upper().replace("-", "_"))
