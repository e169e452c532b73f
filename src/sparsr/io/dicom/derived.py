"""The headers of a derived series: what it is, where it lies and what it came from."""

import uuid
from collections.abc import Iterable, Iterator
from copy import deepcopy
from importlib.metadata import version
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from sparsr._core.types import Array
from sparsr.image import Image
from sparsr.io.dicom.attributes import Attributes
from sparsr.io.dicom.template import Origin
from sparsr.io.geometry import LPS_TO_RAS, arranged, grid_change, magnification, xyz_affine

IMPLEMENTATION = "SPARSR"
_OF_THE_ACQUIRED_AXES = ("InPlanePhaseEncodingDirection", "AcquisitionMatrix", "GantryDetectorTilt")
# Clear of the numbers that scanners give, with the source's number still in sight.
_SERIES_NUMBER_OFFSET = 1000
# The attributes that must be present, even if empty, in each class that is written.
_EVERY_CLASS = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber
    ReferringPhysicianName Manufacturer
"""
_PLACED = " PositionReferenceIndicator SliceThickness "
REQUIRED = {
    uid.MRImageStorage: _PLACED
    + "PatientPosition ScanOptions MRAcquisitionType RepetitionTime EchoTime EchoTrainLength",
    uid.CTImageStorage: _PLACED + "PatientPosition KVP AcquisitionNumber",
    uid.RTDoseStorage: _PLACED + "OperatorsName",
    uid.ComputedRadiographyImageStorage: "BodyPartExamined ViewPosition PatientOrientation",
    uid.SecondaryCaptureImageStorage: "",
}
_DECIMAL_BYTES, _DESCRIPTION_LENGTH = 16, 64


class Derivation:
    """Makes the headers of an image's series. `contents` is a digest of its grid and pixels.

    A fusion lists its other series in `metadata["fused_with"]`: each one's `Origin`, and the matrix
    that leads to its indices from those of the first.
    """

    def __init__(self, image: Image, contents: str) -> None:
        self.image = image
        self.origin: Origin = image.metadata["dicom"]
        source = self.origin.templates[0]
        self._series_uid = derived_uid(source.get("SeriesInstanceUID"), contents)
        self._affine = LPS_TO_RAS @ xyz_affine(image)
        normal = np.cross(self._affine[:3, 0], self._affine[:3, 1])
        self._normal = normal / np.linalg.norm(normal)
        self._others: list[tuple[Origin, Array]] = image.metadata.get("fused_with", [])
        self._sources = [(self.origin, np.eye(4)), *self._others]
        self._to_source = grid_change(image)
        self._centre = (np.array(arranged(image, "XYZT", "DICOM").shape[:2]) - 1) / 2

    def header(self, volume: int) -> Dataset:
        """Return what the slices of one volume share."""
        dataset = _complete(self.origin.templates[volume])
        self._set_identity(dataset)
        self._set_grid(dataset)
        if self.image.gradients is not None:
            _set_gradient(dataset, self.image.gradients[volume])
        if self.image.meaning == "phase" and "P" not in dataset.ImageType:
            dataset.ImageType = [*dataset.ImageType, "P"]
        if self.image.metadata.get("record", {}).get("content") == "uncertainty":
            _mark_as_uncertainty(dataset, float(self.image.metadata["record"]["uncertainty_rms"]))
        return dataset

    def _set_identity(self, dataset: Dataset) -> None:
        own = Attributes(dataset, 0)
        sources = [dataset, *(origin.templates[0] for origin, _ in self._others)]
        if related := _related_series(sources):
            dataset.RelatedSeriesSequence = related
        number = int(sum(own.numbers("SeriesNumber")))
        factors = " x ".join(f"{factor:.4g}" for factor in magnification(self.image))
        is_fused = "fused_with" in self.image.metadata
        mark = " sparsr fused" if is_fused else " sparsr"
        text = own.text("SeriesDescription")[: _DESCRIPTION_LENGTH - len(mark)]
        dataset.SeriesDescription = (text + mark).strip()
        dataset.SeriesInstanceUID = self._series_uid
        dataset.SeriesNumber = (number + _SERIES_NUMBER_OFFSET) % 2**31
        made = "Fused from several stacks" if is_fused else f"Resampled by {factors}"
        dataset.DerivationDescription = (
            f"{made} with sparsr {version('sparsr')} (super-resolution). Detail "
            "finer than the source's samples is estimated, not acquired."
        )

    def _set_grid(self, dataset: Dataset) -> None:
        lengths = np.linalg.norm(self._affine[:3, :3], axis=0)
        if self.image.unit:
            dataset.PixelSpacing = decimals(lengths[1::-1])
        if _is_placed(dataset):
            directions = (self._affine[:3, :2] / lengths[:2]).T
            dataset.ImageOrientationPatient = decimals(directions.ravel().round(12))
        between = decimal(abs(float(self._affine[:3, 2] @ self._normal)))
        is_mr = dataset.SOPClassUID == uid.MRImageStorage
        if (is_mr and _is_placed(dataset)) or "SpacingBetweenSlices" in dataset:
            dataset.SpacingBetweenSlices = between
        grid = self.image.metadata.get("new_grid")
        if grid or self.origin.is_uneven or not np.isclose(magnification(self.image)[2], 1):
            dataset.SliceThickness = between
        for keyword in _OF_THE_ACQUIRED_AXES if grid else ():
            dataset.pop(keyword, None)
        if grid and grid.is_carried:
            dataset.FrameOfReferenceUID = grid.uid or derived_uid(self._series_uid, "world")

    def _position(self, z: int) -> Array:
        return self._affine[:3] @ [0, 0, self._place(z), 1]

    def _place(self, z: int) -> float:
        return z if self.image.uneven_slices is None else self.image.uneven_slices[z, 0]

    def height(self, z: int) -> float:
        """Return a slice's position along its normal."""
        return round(float(self._position(z) @ self._normal), 8)

    def place(self, dataset: Dataset, z: int) -> None:
        """Give a header the position of one slice. A picture that had none gets none."""
        if _is_placed(dataset):
            dataset.ImagePositionPatient = decimals(self._position(z).round(8))
        if _is_placed(dataset) or len(self.origin.places) > 1:
            dataset.SliceLocation = decimal(self.height(z))
        if self.image.uneven_slices is not None:
            dataset.SliceThickness = decimal(self.image.uneven_slices[z, 1])

    def refer(self, dataset: Dataset, volume: int, slices: Iterable[int]) -> None:
        """Make a header refer to each source's images that are nearest to these slices."""
        images = dict.fromkeys(row[volume] for z in slices for row in self._nearest(z))
        references = [_reference(*image) for image in images if all(image[:2])]
        if references:
            dataset.SourceImageSequence = references

    def _nearest(self, z: int) -> Iterator[list[tuple[str, str, int | None]]]:
        """For each source, the images at the place that is nearest to a slice's centre."""
        centre = self._to_source @ [*self._centre, self._place(z), 1]
        for origin, onward in self._sources:
            yield origin.images[np.abs(origin.places - onward[2] @ centre).argmin()]


def _related_series(sources: list[Dataset]) -> list[Dataset]:
    """Each once, as one series may hold several stacks."""
    uids = dict.fromkeys((s.get("StudyInstanceUID"), s.get("SeriesInstanceUID")) for s in sources)
    return [
        _item(StudyInstanceUID=study, SeriesInstanceUID=series, PurposeOfReferenceCodeSequence=[])
        for study, series in uids
        if study and series
    ]


def _mark_as_uncertainty(dataset: Dataset, typical: float) -> None:
    """An error map must not pass for its result, nor be shown in that one's window."""
    dataset.SeriesDescription = f"{dataset.SeriesDescription[:52]} uncertainty"
    dataset.SeriesNumber = (dataset.SeriesNumber + _SERIES_NUMBER_OFFSET) % 2**31
    dataset.DerivationDescription = (
        "Not anatomy: the expected error of each voxel of a series that was resampled with "
        f"sparsr {version('sparsr')}, as a standard deviation."
    )
    dataset.WindowCenter, dataset.WindowWidth = decimal(2 * typical), decimal(max(4 * typical, 1))
    dataset.pop("WindowCenterWidthExplanation", None)


def _is_placed(dataset: Dataset) -> bool:
    return bool(dataset.get("ImagePositionPatient") and dataset.get("ImageOrientationPatient"))


def _complete(template: Dataset) -> Dataset:
    """Return a copy of a template that is valid as a file of its class."""
    dataset = deepcopy(template)
    dataset.walk(_shorten_decimals)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.file_meta.ImplementationClassUID = derived_uid(IMPLEMENTATION)
    dataset.file_meta.ImplementationVersionName = IMPLEMENTATION
    for keyword in (_EVERY_CLASS + REQUIRED[dataset.SOPClassUID]).split():
        dataset.setdefault(keyword, None)
    may_be_paired = not dataset.get("BodyPartExamined") and "ImageLaterality" not in dataset
    if may_be_paired and dataset.SOPClassUID != uid.RTDoseStorage:
        dataset.setdefault("Laterality", None)
    return dataset


def _set_gradient(dataset: Dataset, gradient: Array) -> None:
    """State a gradient in the standard's attributes, as the source's private ones are dropped."""
    direction, b_value = LPS_TO_RAS[:3, :3] @ gradient[:3], float(gradient[3])
    dataset.DiffusionBValue = b_value
    if direction.any():
        dataset.DiffusionGradientOrientation = (direction + 0.0).tolist()


def _reference(sop_class: str, instance: str, frame: int | None) -> Dataset:
    purpose = _item(
        CodeValue="121322",
        CodingSchemeDesignator="DCM",
        CodeMeaning="Source image for image processing operation",
    )
    return _item(
        ReferencedSOPClassUID=sop_class,
        ReferencedSOPInstanceUID=instance,
        PurposeOfReferenceCodeSequence=[purpose],
        **({"ReferencedFrameNumber": frame} if frame else {}),
    )


def _item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def derived_uid(*parts: object) -> uid.UID:
    """Derive a UID from the content, so that the same result is the same files."""
    return uid.UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).int}")


def decimal(value: float) -> str:
    """Write a number as a decimal string, which has at most 16 bytes."""
    return format_number_as_ds(float(f"{value + 0.0:.12g}"))


def decimals(values: Iterable[Any]) -> list[str]:
    return [decimal(float(value)) for value in values]


def _shorten_decimals(_: Dataset, element: DataElement) -> None:
    if element.VR == "DS" and not element.is_empty:
        values = element.value if element.VM > 1 else [element.value]
        if any(len(str(value)) > _DECIMAL_BYTES for value in values):
            element.value = decimals(values)
