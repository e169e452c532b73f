"""Writing a derived, uncompressed series: classic files, or one file for a dose."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.base import Refusal
from sparsr.io.dicom import DICOM_SUFFIXES
from sparsr.io.dicom.derived import IMPLEMENTATION, REQUIRED, Derivation, decimals, derived_uid
from sparsr.io.dicom.encoding import dose_encoding, encoding_for
from sparsr.io.geometry import arranged


def check(image: Image) -> None:
    if "dicom" not in image.metadata:
        raise Refusal("DICOM is written only from DICOM, which names the patient; write .nii.gz")
    templates = image.metadata["dicom"].templates
    if templates[0].get("SOPClassUID") not in REQUIRED:
        raise Refusal(
            "DICOM is written only for MR, CT, CR, RT dose and secondary capture; write .nii.gz"
        )
    shape = arranged(image, "XYZT", "DICOM").shape
    if shape[3] != len(templates):
        raise Refusal("the number of time points has changed since reading; write .nii.gz")
    if max(shape[:2]) >= 2**16 or shape[0] * shape[1] >= 2**31:
        raise Refusal("the slices are too large for DICOM; write .nii.gz")
    # One attribute holds all of a dose's samples, of 4 bytes each, and its length has 32 bits.
    if templates[0].SOPClassUID == uid.RTDoseStorage and np.prod(shape[:3]) >= 2**30:
        raise Refusal("the dose grid is too large for DICOM; write .nii.gz")


def is_own_file(file: Path) -> bool:
    """Tell whether sparsr wrote a file, so that it may go when its folder is replaced."""
    with suppress(Exception):
        return read_file_meta_info(file).ImplementationVersionName == IMPLEMENTATION
    return False


def write(image: Image, path: Path) -> None:
    planes = arranged(image, "TZYX", "DICOM")
    if not np.isfinite([planes.min(), planes.max()]).all():
        raise Refusal("DICOM cannot hold NaN or infinite values; write .nii.gz")
    derivation = Derivation(image, _digest(planes, image.affine))
    is_dose = derivation.origin.templates[0].SOPClassUID == uid.RTDoseStorage
    count = len(planes) * (1 if is_dose else planes.shape[1])
    alone = count == 1 and path.suffix.lower() in DICOM_SUFFIXES
    if not alone:
        path.mkdir()
    for number, dataset in enumerate((_doses if is_dose else _slices)(derivation, planes), 1):
        dataset.InstanceNumber = number
        dataset.SOPInstanceUID = derived_uid(dataset.SeriesInstanceUID, number)
        name = f"{number:0{max(4, len(str(count)))}}.dcm"
        dataset.save_as(path if alone else path / name, enforce_file_format=True)


def _slices(derivation: Derivation, planes: Array) -> Iterator[Dataset]:
    encoding = encoding_for(derivation.image, planes, derivation.origin.templates[0])
    for volume, slices in enumerate(planes):
        dataset = derivation.header(volume)
        encoding.describe(dataset, slices.shape)
        for z, plane in enumerate(slices):
            derivation.place(dataset, z)
            derivation.refer(dataset, volume, [z])
            dataset.add_new("PixelData", "OW", encoding.stored(plane).tobytes())
            yield dataset


def _doses(derivation: Derivation, planes: Array) -> Iterator[Dataset]:
    """A dose is one file, whose frames lie at offsets from the first along their normal."""
    encoding = dose_encoding(planes, derivation.origin.templates[0])
    for volume, slices in enumerate(planes):
        dataset = derivation.header(volume)
        encoding.describe(dataset, slices.shape)
        derivation.place(dataset, 0)
        derivation.refer(dataset, volume, range(len(slices)))
        heights = np.array([derivation.height(z) for z in range(len(slices))])
        dataset.NumberOfFrames = len(slices)
        dataset.GridFrameOffsetVector = decimals(heights - heights[0])
        dataset.FrameIncrementPointer = dataset["GridFrameOffsetVector"].tag
        dataset.add_new("PixelData", "OW", b"".join(encoding.stored(p).tobytes() for p in slices))
        yield dataset


def _digest(planes: Array, affine: Array) -> str:
    digest = hashlib.sha256(affine.tobytes())
    for index in np.ndindex(planes.shape[:2]):
        digest.update(planes[index].tobytes())
    return digest.hexdigest()
