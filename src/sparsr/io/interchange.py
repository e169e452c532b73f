"""Images that other libraries hold in memory: nibabel's and SimpleITK's."""

from pathlib import Path
from types import ModuleType
from typing import Any

from sparsr.image import Image
from sparsr.io.base import reported
from sparsr.io.reading import decoded, described
lazy from sparsr.io import itk, nibabel_images

# Each library, and its base class for images.
_NIBABEL, _SIMPLE_ITK = ("nibabel", "FileBasedImage"), ("SimpleITK", "Image")


def is_foreign(given: object) -> bool:
    """Tell whether something is a nibabel or SimpleITK image, without importing either."""
    return _lineage(given) is not None


def to_image(given: Any, *, labels: bool | None = None) -> Image:
    """Return a nibabel or SimpleITK image as `load` would return its file."""
    with reported(Path(f"the {type(given).__name__}"), "read"):
        return decoded(described(_converter(given).parse_object(given, labels), labels), labels)


def like(given: Any, result: Image) -> Any:
    """Return a result as the kind of image that `given` is, with what its header still says."""
    with reported(Path(f"the {type(given).__name__}"), "write"):
        return _converter(given).object_like(given, result)


def _lineage(given: object) -> tuple[str, str] | None:
    names = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(given).__mro__)
    return next((name for name in names if name in (_NIBABEL, _SIMPLE_ITK)), None)


def _converter(given: object) -> ModuleType:
    lineage = _lineage(given)
    if lineage is None:
        raise TypeError("it is neither a nibabel nor a SimpleITK image")
    return nibabel_images if lineage == _NIBABEL else itk
