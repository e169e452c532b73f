"""The table of formats, and what a file's name says."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from sparsr.io.dicom import DICOM_SUFFIXES, is_dicom


@dataclass(frozen=True)
class Format:
    """A format's names, its modules within this package, and what it holds beside pixels.

    Its writer holds `copies` of the image, and `pixel_bytes` more for each pixel whatever its
    colour. Both were measured on a large photograph or scan.
    """

    name: str
    suffixes: tuple[str, ...]
    reader: str
    writer: str
    keeps: tuple[str, ...]
    lossy: bool = False
    copies: float = 0
    pixel_bytes: float = 0


_SCAN = ("position", "spacing")
_PICTURE = ("icc", "exif", "dpi")
DICOM = Format("DICOM", DICOM_SUFFIXES, "dicom.reader", "dicom.writer", (*_SCAN, "time_step"))
NIFTI = Format(
    "NIfTI",
    (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz"),
    "volume",
    "nifti",
    (*_SCAN, "time_step"),
)
FORMATS = (
    Format("PNG", (".png", ".apng"), "picture", "png", (*_PICTURE, "durations"), copies=1.2),
    Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        "picture",
        "jpeg",
        _PICTURE,
        lossy=True,
        copies=0.3,
    ),
    Format("WebP", (".webp",), "picture", "webp", (*_PICTURE, "durations"), pixel_bytes=20),
    Format("BMP", (".bmp",), "picture", "bmp", ("dpi",), copies=1),
    Format("GIF", (".gif",), "picture", "gif", ("durations",), pixel_bytes=25),
    Format(
        "TIFF",
        (".ome.tif", ".ome.tiff", ".tif", ".tiff"),
        "tiff.reader",
        "tiff.writer",
        (*_PICTURE, "spacing", "time_step"),
    ),
    NIFTI,
    Format("MGH", (".mgz", ".mgh"), "volume", "mgh", (*_SCAN, "time_step")),
    Format("NRRD", (".nrrd", ".nhdr"), "itk", "nrrd", (*_SCAN, "time_step", "measurement_frame")),
    Format("MetaImage", (".mha", ".mhd"), "itk", "itk", (*_SCAN, "time_step"), copies=2),
    DICOM,
)
_BY_SUFFIX = {suffix: entry for entry in FORMATS for suffix in entry.suffixes}
_PAIRS = {".hdr": ".img", ".img": ".hdr"}
# A detached header is read, and its result is written as one file.
ATTACHED = {".nhdr": ".nrrd", ".mhd": ".mha"}


def split_name(path: str | PathLike[str]) -> tuple[str, str]:
    """Split a name into its stem and its format's suffix, which is empty if there is none.

    >>> split_name("scans/sub-01.T2.NII.GZ"), split_name("1.2.840.113619")
    (('sub-01.T2', '.NII.GZ'), ('1.2.840.113619', ''))
    """
    name = Path(path).name
    length = max((len(suffix) for suffix in _BY_SUFFIX if name.lower().endswith(suffix)), default=0)
    return name[: len(name) - length], name[len(name) - length :]


def format_named(path: str | PathLike[str]) -> Format | None:
    """Return the format that a path's suffix names."""
    return _BY_SUFFIX.get(split_name(path)[1].lower())


def other_half(path: Path) -> Path | None:
    """Return the `.img` of a `.hdr`, or the reverse."""
    stem, suffix = split_name(path)
    if other := _PAIRS.get(suffix[:4].lower()):
        return path.with_name(
            stem + (other.upper() if suffix[:4].isupper() else other) + suffix[4:]
        )
    return None


def is_readable(path: str | PathLike[str]) -> bool:
    """Tell whether a file met in a folder is an input. A pair counts once, by its `.hdr`."""
    if format_named(path) is None or split_name(path)[1].lower().startswith(".img"):
        return is_dicom(path)
    return True


def output_suffix(path: str | PathLike[str], *, labels: bool | None = None) -> str:
    """Return the suffix that an input's result takes by default: its own, but NIfTI for DICOM."""
    entry, suffix = format_named(path), split_name(path)[1]
    if entry is None or entry is DICOM or Path(path).is_dir():
        return ".nii.gz"
    if labels and entry.lossy:
        return ".png"
    return ATTACHED.get(suffix.lower(), suffix)
