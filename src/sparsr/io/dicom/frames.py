"""What sorting needs to know of each frame, and finding it in a file's header."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset, uid

from sparsr._core.types import Array
from sparsr.io.base import Refusal
from sparsr.io.dicom.attributes import Attributes, frame_count
from sparsr.io.dicom.marks import Marks, marks_of, may_be_diffusion
from sparsr.io.dicom.placement import AXIAL, Placement, placement_of
from sparsr.io.dicom.storage import Storage
from sparsr.io.dicom.values import Scale, component_of

# Far above any scanner's files, and low enough that a damaged count cannot fill memory.
MOST_FRAMES = 1_000_000
_SLICE_CLASSES = (
    uid.CTImageStorage,
    uid.MRImageStorage,
    uid.PositronEmissionTomographyImageStorage,
)


class Header(NamedTuple):
    """What a file says of the series that it belongs to."""

    series_uid: str
    study_uid: str
    number: int
    patient: str
    modality: str
    description: str
    protocol: str
    started: str


class Kind(NamedTuple):
    """What the frames of one volume have in common, beside their series and their orientation.

    `file` is set for a picture with no place in space, such as a radiograph, which stands alone.
    """

    echo_number: float
    echo_time: float
    segment: int
    image_type: tuple[str, ...]
    component: str
    size: tuple[int, int]
    file: str


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """One picture of a DICOM file. It has no repr, as its header names the patient.

    Attributes:
        index: Which of its file's frames it is.
        instance: Its file's SOP class and SOP instance UIDs.
        number: Its file's instance number, or 0.
        location: Its `SliceLocation`, which counts along the stack from no fixed origin.
        stack: Its stack's ID in an enhanced file.
    """

    file: Path
    index: int
    header: Header
    kind: Kind
    instance: tuple[str, str]
    number: int
    placement: Placement
    location: float | None
    stack: str
    pixel_spacing: Array | None
    thickness: float | None
    slice_spacing: float | None
    marks: Marks
    storage: Storage
    scale: Scale
    may_be_diffusion: bool
    is_grey: bool

    @property
    def position(self) -> Array:
        return self.placement.position

    @property
    def spot(self) -> tuple[float, ...]:
        """The position as a key that a copy of the frame has too."""
        return tuple(self.position.round(2).tolist())

    @property
    def serial(self) -> int:
        """The frame's rank by instance number, and then within its file."""
        return self.number * MOST_FRAMES + self.index

    @property
    def is_mosaic(self) -> bool:
        return "MOSAIC" in self.kind.image_type


def frames_in(dataset: Dataset, file: Path) -> list[Frame]:
    """Return the frames of a file that has pixels."""
    count = frame_count(dataset)
    if not 0 < count <= min(MOST_FRAMES, file.stat().st_size):
        raise Refusal(f"it claims {count:,} frames")
    first = Attributes(dataset, 0)
    storage = Storage.of(dataset, file, first)
    return [
        _frame(Attributes(dataset, index) if index else first, storage, index, count)
        for index in range(count)
    ]


def _frame(own: Attributes, storage: Storage, index: int, count: int) -> Frame:
    file, image_type = storage.file, own.words("FrameType", "ImageType")
    placement = placement_of(own, index, count)
    if "MOSAIC" in image_type:
        # Its position is that of no slice, and moves with the scanner's motion correction.
        placement = Placement(np.zeros(3), AXIAL, "position")
    is_slice = own.get("SOPClassUID") in _SLICE_CLASSES
    stands_alone = placement.basis in ("nothing", "order") and (count > 1 or not is_slice)
    return Frame(
        file=file,
        index=index,
        header=_header(own),
        kind=_kind(own, image_type, str(file) if stands_alone else ""),
        instance=(own.text("SOPClassUID"), own.text("SOPInstanceUID")),
        number=_whole(own, "InstanceNumber"),
        placement=placement,
        location=next(iter(own.numbers("SliceLocation")), None),
        stack=own.text("StackID"),
        pixel_spacing=_pixel_spacing(own),
        thickness=own.positive("SliceThickness"),
        slice_spacing=abs(sum(own.numbers("SpacingBetweenSlices"))) or None,
        marks=marks_of(own),
        storage=storage,
        scale=Scale.of(own),
        may_be_diffusion=may_be_diffusion(own),
        is_grey=own.text("PhotometricInterpretation").startswith("MONOCHROME"),
    )


def _header(own: Attributes) -> Header:
    return Header(
        series_uid=own.text("SeriesInstanceUID"),
        study_uid=own.text("StudyInstanceUID"),
        number=_whole(own, "SeriesNumber"),
        patient=own.text("PatientID", "PatientName"),
        modality=own.text("Modality"),
        description=own.text("SeriesDescription"),
        protocol=own.text("ProtocolName"),
        started=own.text("SeriesDate", "StudyDate") + own.text("SeriesTime"),
    )


def _kind(own: Attributes, image_type: tuple[str, ...], file: str) -> Kind:
    return Kind(
        echo_number=_whole(own, "EchoNumbers"),
        echo_time=own.positive("EffectiveEchoTime", "EchoTime") or 0,
        segment=_whole(own, "ReferencedSegmentNumber"),
        image_type=image_type,
        component=component_of(own),
        size=(int(own.get("Columns")), int(own.get("Rows"))),
        file=file,
    )


def _whole(own: Attributes, keyword: str) -> int:
    return int(next(iter(own.numbers(keyword)), 0))


def _pixel_spacing(own: Attributes) -> Array | None:
    """Return the distances between rows and between columns. Zeros mean that they are unknown."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "ImagePlanePixelSpacing"):
        spacing = own.vector(2, keyword)
        if spacing is not None and spacing.all():
            return spacing
    return None


def grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    """Group frames that have equal keys, keeping their order."""
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def clustered(frames: list[Frame], values: Array, tolerance: float) -> list[list[Frame]]:
    """Group frames by (frames, n) values that may be rounded, from the lowest to the highest."""
    clusters = [np.arange(len(frames))]
    for column in np.reshape(values, (len(frames), -1)).T:
        ordered = (members[np.argsort(column[members])] for members in clusters)
        clusters = [
            piece
            for members in ordered
            for piece in np.split(members, np.flatnonzero(np.diff(column[members]) > tolerance) + 1)
        ]
    return [[frames[index] for index in np.sort(members)] for members in clusters]


def named(position: Array) -> str:
    return "position ({:.2f}, {:.2f}, {:.2f}) mm".format(*position)
