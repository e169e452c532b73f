"""For type checkers: an image comes back as the kind that went in, and a path as an `Image`."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Concatenate, Protocol, cast, overload

from sparsr._core.types import Array
from sparsr.image import Image


class KeepsKind[**Rest](Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, image: str | PathLike[str], *args: Rest.args, **kwargs: Rest.kwargs
    ) -> Image: ...

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, image: Sequence[Any], *args: Rest.args, **kwargs: Rest.kwargs
    ) -> Array: ...

    @overload
    def __call__[Kind](self, image: Kind, *args: Rest.args, **kwargs: Rest.kwargs) -> Kind: ...


def keeps_kind[**Rest](function: Callable[Concatenate[Any, Rest], Any]) -> KeepsKind[Rest]:
    return cast(KeepsKind[Rest], function)
