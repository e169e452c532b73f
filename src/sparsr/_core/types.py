"""Names for the array types that the package passes around."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Shape = tuple[int, ...]
