"""Writing a derived, uncompressed series of classic DICOM files."""

import hashlib
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset, uid
from pydicom.filereader import read_file_meta_info
from pydicom.valuerep import format_number_as_ds

from sparsr._core.files import PARTIAL_PREFIX, atomic_path
from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.dicom import DICOM_SUFFIXES
from sparsr.io.dicom.frames import Attributes
from sparsr.io.geometry import LPS_TO_RAS, arranged, magnification, xyz_affine

_IMPLEMENTATION = "SPARSR"
_SERIES_NUMBER_OFFSET = 1000
_FEWEST_LEVELS = 255
_MOST_LEVELS = 65_000
# The attributes that must be present, even if empty, in each class that is written.
_EVERY_CLASS = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber
    ReferringPhysicianName Manufacturer
"""
_PLACED = " PatientPosition PositionReferenceIndicator SliceThickness "
_REQUIRED = {
    uid.MRImageStorage: _PLACED
    + "ScanOptions MRAcquisitionType RepetitionTime EchoTime EchoTrainLength",
    uid.CTImageStorage: _PLACED + "KVP AcquisitionNumber",
    uid.SecondaryCaptureImageStorage: "",
}


def check(image: Image) -> None:
    if "dicom" not in image.metadata:
        raise Refusal("DICOM is written only from DICOM, which names the patient; write .nii.gz")
    templates = image.metadata["dicom"]
    if templates[0].get("SOPClassUID") not in _REQUIRED:
        raise Refusal("DICOM is written only for MR, CT and secondary capture; write .nii.gz")
    shape = arranged(image, "XYZT", "DICOM").shape
    if shape[3] != len(templates):
        raise Refusal("the number of time points has changed since reading; write .nii.gz")
    if max(shape[:2]) >= 2**16 or shape[0] * shape[1] >= 2**31:
        raise Refusal("the slices are too large for DICOM; write .nii.gz")


def is_own_file(file: Path) -> bool:
    """Tell whether sparsr wrote a file, so that it may go when its folder is replaced."""
    with suppress(Exception):
        return read_file_meta_info(file).ImplementationVersionName == _IMPLEMENTATION
    return False


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Like `atomic_path`, but set an earlier series aside first, as it would block the rename."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent) as aside,
        atomic_path(path) as new,
    ):
        yield new
        if path.is_dir() or (path.exists() and new.is_dir()):
            path.rename(Path(aside, "old"))


def write(image: Image, path: Path) -> None:
    planes = arranged(image, "TZYX", "DICOM")
    affine = LPS_TO_RAS @ xyz_affine(image)
    templates = image.metadata["dicom"]
    slope, intercept, dtype = _encoding(planes, templates[0], image.meaning == "labels")
    series_uid = _uid(templates[0].get("SeriesInstanceUID"), _digest(planes, affine))
    count = len(planes) * planes.shape[1]
    alone = count == 1 and path.suffix.lower() in DICOM_SUFFIXES
    if not alone:
        path.mkdir()
    for t, template in enumerate(templates):
        dataset = _derived(template, image, series_uid)
        _set_grid(dataset, image, affine)
        _set_encoding(dataset, planes.shape[2:], slope, intercept, dtype)
        for z, plane in enumerate(planes[t]):
            number = t * planes.shape[1] + z + 1
            dataset.InstanceNumber = number
            dataset.SOPInstanceUID = _uid(series_uid, number)
            if image.unit and "ImageOrientationPatient" in dataset:
                _set_position(dataset, affine, z)
            stored = np.rint((plane - np.float64(intercept)) / slope).astype(dtype)
            dataset.add_new("PixelData", "OW", stored.tobytes())
            name = f"{number:0{max(4, len(str(count)))}}.dcm"
            dataset.save_as(path if alone else path / name, enforce_file_format=True)


def _encoding(planes: Array, template: Dataset, labels: bool) -> tuple[float, float, np.dtype]:
    """Keep the source's scale if 16 bits hold the values on it finely enough, or else fit one."""
    low, high = float(planes.min()), float(planes.max())
    if not np.isfinite([low, high]).all():
        raise Refusal("DICOM cannot hold NaN or infinite values; write .nii.gz")
    whole = labels or planes.dtype.kind != "f"
    scale = (1.0, 0.0) if whole else Attributes(template, 0).rescale
    slope, intercept = (float(_decimal(value)) for value in scale)
    first, last = sorted(round((value - intercept) / slope) for value in (low, high))
    for dtype in map(np.dtype, ("<u2", "<i2")):
        fits = np.iinfo(dtype).min <= first and last <= np.iinfo(dtype).max
        if fits and (whole or last - first >= _FEWEST_LEVELS):
            return slope, intercept, dtype
    if labels:
        raise Refusal("DICOM cannot hold labels of more than 16 bits; write .nii.gz")
    slope = (high - low) / _MOST_LEVELS or 1.0
    return float(_decimal(slope)), float(_decimal(low)), np.dtype("<u2")


def _digest(planes: Array, affine: Array) -> str:
    digest = hashlib.sha256(affine.tobytes())
    for index in np.ndindex(planes.shape[:2]):
        digest.update(planes[index].tobytes())
    return digest.hexdigest()


def _uid(*parts: object) -> uid.UID:
    """Derive a UID from the content, so that the same result is the same files."""
    return uid.UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).int}")


def _decimal(value: float) -> str:
    """Write a number as a decimal string, which has at most 16 bytes."""
    return format_number_as_ds(float(f"{value + 0.0:.12g}"))


def _derived(template: Dataset, image: Image, series_uid: str) -> Dataset:
    dataset = deepcopy(template)
    dataset.walk(_shorten_decimals)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.file_meta.ImplementationClassUID = _uid(_IMPLEMENTATION)
    dataset.file_meta.ImplementationVersionName = _IMPLEMENTATION
    for keyword in (_EVERY_CLASS + _REQUIRED[dataset.SOPClassUID]).split():
        if keyword not in dataset:
            setattr(dataset, keyword, None)
    if "Laterality" not in dataset and not dataset.get("BodyPartExamined"):
        dataset.Laterality = None
    own = Attributes(template, 0)
    dataset.ImageType = ["DERIVED", "SECONDARY", *(own.words("ImageType")[2:] or ["OTHER"])]
    dataset.SeriesInstanceUID = series_uid
    dataset.SeriesNumber = (int(own.number("SeriesNumber") or 0) + _SERIES_NUMBER_OFFSET) % 2**31
    dataset.SeriesDescription = f"{str(own.get('SeriesDescription') or '')[:56]} sparsr".strip()
    factors = " x ".join(f"{factor:.4g}" for factor in magnification(image))
    dataset.DerivationDescription = (
        f"Resampled by {factors} with sparsr {version('sparsr')} (super-resolution). Detail finer "
        "than the source's samples is estimated, not acquired."
    )
    return dataset


def _shorten_decimals(_: Dataset, element: DataElement) -> None:
    if element.VR == "DS" and not element.is_empty:
        values = element.value if element.VM > 1 else [element.value]
        if any(len(str(value)) > 16 for value in values):
            element.value = _decimals(values)


def _decimals(values: Any) -> list[str]:
    return [_decimal(float(value)) for value in values]


def _set_grid(dataset: Dataset, image: Image, affine: Array) -> None:
    if not image.unit:
        return
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    dataset.PixelSpacing = _decimals(lengths[1::-1])
    if (
        dataset.SOPClassUID == uid.SecondaryCaptureImageStorage
        and "ImagePositionPatient" not in dataset
    ):
        return
    dataset.ImageOrientationPatient = _decimals((affine[:3, :2] / lengths[:2]).T.ravel().round(12))
    between = abs(float(affine[:3, 2] @ _normal(affine)))
    if dataset.SOPClassUID == uid.MRImageStorage or "SpacingBetweenSlices" in dataset:
        dataset.SpacingBetweenSlices = _decimal(between)
    if not np.isclose(magnification(image)[2], 1):
        dataset.SliceThickness = _decimal(between)


def _set_position(dataset: Dataset, affine: Array, z: int) -> None:
    position = affine[:3, 3] + z * affine[:3, 2]
    dataset.ImagePositionPatient = _decimals(position.round(8))
    dataset.SliceLocation = _decimal(round(position @ _normal(affine), 8))


def _normal(affine: Array) -> Array:
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    return normal / np.linalg.norm(normal)


def _set_encoding(
    dataset: Dataset, shape: tuple[int, ...], slope: float, intercept: float, dtype: np.dtype
) -> None:
    dataset.Rows, dataset.Columns = shape
    dataset.SamplesPerPixel = 1
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
    dataset.PixelRepresentation = int(dtype.kind == "i")
    if (slope, intercept) != (1, 0) or "RescaleSlope" in dataset:
        dataset.RescaleSlope, dataset.RescaleIntercept = _decimal(slope), _decimal(intercept)
        if dataset.SOPClassUID != uid.CTImageStorage and not dataset.get("RescaleType"):
            dataset.RescaleType = "US"
